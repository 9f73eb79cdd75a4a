import Primitives

extension Filter {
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
