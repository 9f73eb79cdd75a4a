import DNSWire
import Primitives
import Settings

/// Where a rule stands in its list. The text is untrusted.
package struct RuleOrigin: Equatable, Sendable {
  package var line: Int
  package var text: String
}

extension Filter {
  /// Reads a list's text again to find the first line that gives each of these rules, which all
  /// matched `name`, or the address whose reverse name it is.
  package func origins(
    of matches: [RuleMatch], for name: Name, in text: any ByteStore, options: ListSource
  ) throws(Failure) -> [RuleMatch: RuleOrigin] {
    let finder = LineFinder(name: name, wanted: matches.map { ($0, pattern(of: $0)?.text) })
    try ListReader.read(text, options: options, into: finder)
    var origins = finder.found
    for match in matches where concealed.contains(match.list) {
      origins[match]?.text = self.text(of: match, for: name) ?? ""
    }
    return origins
  }
}

private final class LineFinder: LineSink {
  private let name: Name
  private let wanted: [(match: RuleMatch, pattern: String?)]
  private var networks: [RuleMatch: IPNetwork] = [:]
  private var onThisLine: [RuleMatch] = []
  private(set) var found: [RuleMatch: RuleOrigin] = [:]

  init(name: Name, wanted: [(RuleMatch, String?)]) {
    self.name = name
    self.wanted = wanted
    for (match, _) in wanted { networks[match] = match.network(for: name) }
  }

  func add(name listed: Span<UInt8>, form: RuleForm) {
    guard name.span.extracting(droppingLast: 1).extracting(last: listed.count).equals(listed) else {
      return
    }
    let length = listed.count
    onThisLine += wanted.map(\.match).filter {
      $0.form == form && $0.detail == length && !$0.isNetwork
    }
  }

  func add(_ network: IPNetwork, kind: RuleForm.Kind) {
    onThisLine += networks.filter { $0.value == network && $0.key.form?.kind == kind }.keys
  }

  func add(_ rule: PatternRule) {
    onThisLine += wanted.filter { $0.pattern == rule.text }.map(\.match)
  }

  func finish(line: Span<UInt8>, number: Int, outcome: Result<ListFormat?, SkipReason>) {
    while let match = onThisLine.popLast() {
      if found[match] == nil { found[match] = RuleOrigin(line: number, text: line.trimmed().text) }
    }
  }
}
