import DNSWire
import Primitives
import TextTools

extension Name {
  /// Reads a name as people paste it: perhaps as a web address, in Unicode, or behind `*.`. A byte
  /// written as `\DDD` is always part of the name.
  package init?(typed text: String) {
    var host = Substring(text.trimmed)
    let start = host.prefix { $0.isLetter || $0.isNumber || ".-_".contains($0) }
    if host[start.endIndex...].hasPrefix("://") {
      host = host[start.endIndex...].dropFirst(3).prefix { !"/?#".contains($0) }
      host = (host.fields("@").last ?? host).prefix { $0 != ":" }
      guard !host.hasPrefix("[") else { return nil }
    } else if start.contains("."), host[start.endIndex...].first.map("/:?#".contains) == true {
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
