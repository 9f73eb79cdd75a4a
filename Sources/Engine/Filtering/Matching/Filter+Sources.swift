import DNSWire
import Primitives
import Settings

/// Where a rule stands in its list. The text is untrusted.
package struct RuleOrigin: Equatable, Sendable {
  package var line: Int
  package var text: String
}

// Questions about lists that are too slow for a query, and too rare to store the answers.
extension Filter {
  /// Reads a list's text again to find the first line that gives each of these rules, which all
  /// matched `name`.
  package func origins(
    of matches: [RuleMatch], for name: Name, in text: any ByteStore, options: ListSource
  ) throws(Failure) -> [RuleMatch: RuleOrigin] {
    let finder = LineFinder(name: name, wanted: matches.map { ($0, pattern(of: $0)?.text) })
    try ListReader.read(text, options: options, into: finder)
    return finder.found
  }

  /// How many of a list's rules no other list has. Two rules for the same name count as the same
  /// if both block or both allow, whatever their syntax.
  package func uniqueRules(in list: Int) throws(Failure) -> Int {
    let others = lists.indices.filter { $0 != list }
    guard !others.isEmpty else { return lists[list].rules }
    let known = Set(others.flatMap { lists[$0].patterns.map(\.text) })
    var unique = lists[list].patterns.count { !known.contains($0.text) }
    var scratch = ByteBuffer()
    try EntryReader(lists[list].store, range: lists[list].layout.entries).readAll { entry in
      let hash = NameHash(entry.name)
      var forms = entry.forms
      for other in others where forms != 0 && tables[other].mayHold(hash, mask: hash.bloomMask) {
        let theirs = tables[other].forms(of: entry.name, hash: hash, scratch: &scratch)
        if theirs & RuleForm.exceptions != 0 { forms &= ~RuleForm.exceptions }
        if theirs & ~RuleForm.exceptions != 0 { forms &= RuleForm.exceptions }
      }
      unique += forms.nonzeroBitCount
    }
    return unique
  }
}

private final class LineFinder: LineSink {
  private let name: Name
  private let wanted: [(match: RuleMatch, pattern: String?)]
  private var onThisLine: [RuleMatch] = []
  private(set) var found: [RuleMatch: RuleOrigin] = [:]

  init(name: Name, wanted: [(RuleMatch, String?)]) {
    self.name = name
    self.wanted = wanted
  }

  func add(name listed: Span<UInt8>, form: RuleForm) {
    guard name.span.extracting(droppingLast: 1).extracting(last: listed.count).equals(listed) else {
      return
    }
    let length = listed.count
    onThisLine += wanted.map(\.match).filter { $0.form == form && $0.detail == length }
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
