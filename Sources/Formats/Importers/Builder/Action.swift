import DNSWire
import Filtering
import Primitives

/// Whether an entry blocks or allows.
enum Action {
  case block, allow

  var prefix: String { self == .allow ? "@@" : "" }

  func exactly(_ name: Name) -> String { self == .allow ? "@@|\(name)^" : "=\(name)" }
  func andBelow(_ domain: some CustomStringConvertible) -> String { "\(prefix)||\(domain)^" }
}

/// How a peer reads one line of a list: the rules that mean the same here.
typealias LineReading = (_ line: String, Action) -> [String]

/// Reads a line as Pi-hole and blocky do: bare names and hosts lines are exact, and `*.D` is D and
/// all below it.
func exactReading(_ line: String, _ action: Action) -> [String] {
  let text = line.withoutComment
  guard let first = text.first, !"![".contains(first) else { return [] }
  let words = text.words
  if words.count > 1, IPAddress(ignoringZone: words[0]) != nil {
    let names = words.dropFirst().filter { $0.contains(".") && $0 != "localhost.localdomain" }
    return names.compactMap { Name(listed: $0) }.map(action.exactly)
  }
  if let name = Name(listed: text) { return [action.exactly(name)] }
  if text.hasPrefix("*."), let name = Name(listed: text.dropFirst(2)) {
    return [action.andBelow(name)]
  }
  if IPNetwork(text) != nil { return [action.andBelow(text)] }
  return [text.hasPrefix("@@") ? text : action.prefix + text]
}

extension String {
  /// This adblock rule with more modifiers.
  func adding(modifiers: [String]) -> String {
    guard !modifiers.isEmpty else { return self }
    // An expression may hold a `$` of its own.
    let hasModifiers = reversed().prefix { $0 != "/" }.contains("$")
    return self + (hasModifiers ? "," : "$") + modifiers.joined(separator: ",")
  }
}
