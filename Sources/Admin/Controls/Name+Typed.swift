import DNSWire
import Primitives
import TextTools

extension Name {
  /// Reads a name as people paste it: perhaps as a web address, in Unicode, or behind `*.`.
  package init?(typed text: String) {
    var host = Substring(text.trimmed)
    if let colon = host.firstIndex(of: ":"), host[colon...].hasPrefix("://") {
      host = host[colon...].dropFirst(3).prefix { !"/?#".contains($0) }
      host = (host.fields("@").last ?? host).prefix { $0 != ":" }
    } else if case let start = host.prefix(while: { !"/:?#".contains($0) }), start.contains("."),
      start.allSatisfy({ $0.isLetter || $0.isNumber || ".-_".contains($0) })
    {
      host = start
    }
    if host.hasPrefix("||"), host.hasSuffix("^") { host = host.dropFirst(2).dropLast() }
    host = host.dropFirst(host.hasPrefix("*.") ? 2 : host.hasPrefix(".") ? 1 : 0)
    guard let ascii = host.allSatisfy(\.isASCII) ? String(host) : String(host).asciiDomainName,
      let name = Name(ascii), !name.isRoot
    else { return nil }
    self = name
  }
}
