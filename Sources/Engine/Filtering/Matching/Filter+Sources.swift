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

  /// For each list, how many of its rules no other list has. Two rules for the same name count as
  /// the same if both block or both allow, whatever their syntax.
  package func uniqueRules() throws(Failure) -> [Int] {
    guard lists.count > 1 else { return lists.map(\.rules) }
    var holders: [String: Int] = [:]
    for rule in lists.lazy.flatMap(\.patterns) { holders[rule.text, default: 0] += 1 }
    var tally = UniqueTally(counts: lists.map { $0.patterns.count { holders[$0.text] == 1 } })
    let readers = lists.map { EntryReader($0.store, range: $0.layout.entries) }
    try EntrySorter.merge(readers) { tally.add($0, rank: $1, from: $2) }
    tally.flush()
    return tally.counts
  }
}

/// Counts the name rules that only one list has, from the entries of all lists in order of rank.
private struct UniqueTally {
  private(set) var counts: [Int]
  /// The entries of one rank. For a count, a name's 64-bit hash can stand for the name.
  private var pending: [(hash: UInt64, forms: UInt16, list: Int)] = []
  private var pendingRank: UInt32 = 0

  init(counts: [Int]) { self.counts = counts }

  mutating func add(_ entry: Entry, rank: UInt32, from list: Int) {
    if rank != pendingRank { flush() }
    pendingRank = rank
    pending.append((NameHash(entry.name).bits, entry.forms, list))
  }

  mutating func flush() {
    if pending.count > 1 { pending.sort { $0.hash < $1.hash } }
    var start = 0
    while start < pending.count {
      let end = pending[start...].firstIndex { $0.hash != pending[start].hash } ?? pending.count
      count(RuleForm.exceptions, among: start..<end)
      count(~RuleForm.exceptions, among: start..<end)
      start = end
    }
    pending.removeAll(keepingCapacity: true)
  }

  /// Counts one name's rules of these forms, if only one list has any.
  private mutating func count(_ forms: UInt16, among entries: Range<Int>) {
    guard entries.count(where: { pending[$0].forms & forms != 0 }) == 1 else { return }
    for index in entries {
      counts[pending[index].list] += (pending[index].forms & forms).nonzeroBitCount
    }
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
