import DNSWire
import Primitives
import Settings

/// Every group and list in force. It never changes, so all event loops share one.
package final class Filter: Sendable {
  struct PatternPlace {
    var list: Int
    var number: Int
  }

  /// What lists may keep in memory for speed alone: enough for all of 250,000 names.
  package static let usualBudget = 6 << 20

  package static let empty = Filter(
    names: [], lists: [], tables: [], bloomFilter: CombinedBloomFilter(),
    selections: [ListSelection()])

  package let listNames: [String]
  /// Whether any group or rule names a MAC address or a device.
  package let needsLookUp: Bool
  /// Whether any rule has a name in `$client`.
  package let namesClients: Bool
  package let groups: Groups
  /// Whether any rule is about the addresses in answers.
  package let hasAddressRules: Bool

  let lists: [CompiledList]
  /// The lists whose text is never shown.
  let concealed: Set<Int>
  let tables: [NameTable]
  let bloomFilter: CombinedBloomFilter
  /// The default, then the groups in order.
  let selections: [PreparedSelection]
  /// The patterns of all lists, as `patternIndex` numbers them.
  let patterns: [PatternPlace]
  let patternIndex: PatternIndex
  let networkIndex: NetworkIndex

  /// The first selection is for the clients in no group.
  package convenience init(
    lists named: [(name: String, list: CompiledList)], selections: [ListSelection],
    concealing concealed: Set<Int> = [], budget: Int = usualBudget
  ) throws(Failure) {
    let lists = named.map(\.list)
    let bloomFilter = try CombinedBloomFilter(lists)
    var tables: [NameTable] = []
    for (list, residency) in zip(
      lists, NameTable.residencies(of: lists, budget: budget - bloomFilter.size))
    {
      tables.append(try NameTable(list, residency: residency))
    }
    self.init(
      names: named.map(\.name), lists: lists, tables: tables, bloomFilter: bloomFilter,
      selections: selections, concealed: concealed)
  }

  private init(
    names: [String], lists: [CompiledList], tables: [NameTable], bloomFilter: CombinedBloomFilter,
    selections: [ListSelection], concealed: Set<Int> = []
  ) {
    self.concealed = concealed
    let patterns = lists.indices.flatMap { list in
      lists[list].patterns.indices.map { PatternPlace(list: list, number: $0) }
    }
    let rules = patterns.lazy.map { lists[$0.list].patterns[$0.number] }
    groups = Groups(selections)
    listNames = names
    self.lists = lists
    self.tables = tables
    self.bloomFilter = bloomFilter
    self.patterns = patterns
    self.selections = PreparedSelection.all(
      selections, lists: lists, patterns: patterns, combined: bloomFilter.lists)
    patternIndex = PatternIndex(rules)
    networkIndex = NetworkIndex(rules)
    hasAddressRules = !networkIndex.isEmpty || lists.contains { !$0.layout.prefixLengths.isEmpty }
    namesClients = rules.contains { $0.conditions?.namesClients == true }
    needsLookUp = groups.needsLookUp || rules.contains { $0.conditions?.needsLookUp == true }
  }

  /// The rule in its usual spelling, given the name that it matched, or the reverse name of the
  /// address. The text is untrusted.
  package func text(of match: RuleMatch, for name: borrowing Name) -> String? {
    guard let form = match.form else {
      return concealed.contains(match.list)
        ? "(a pattern that is not shown)" : pattern(of: match)?.text
    }
    if match.isNetwork { return match.network(for: name).map { form.text(name: $0.listedText) } }
    return Name(wire: name.span.extracting(last: match.detail + 1)).map { form.text(name: "\($0)") }
  }

  func pattern(of match: RuleMatch) -> PatternRule? {
    guard match.form == nil, match.list < lists.count,
      match.detail < lists[match.list].patterns.count
    else { return nil }
    return lists[match.list].patterns[match.detail]
  }

  /// The verdict that a query would get, with the rules that lost.
  package func explain(
    _ name: borrowing Name, type: RecordType, groups: GroupSet, client: ClientIdentity
  ) -> ExplainedVerdict {
    var search = Search(self, isExplaining: true)
    let verdict = search.verdict(in: self, for: name, type: type, groups: groups, client: client)
    return ExplainedVerdict(verdict: verdict, beaten: search.beaten)
  }

  /// Gives the mapped pages back to the system. Each loop calls this as it takes up another filter,
  /// so that the two do not fill memory together. A loop that still reads them gets them again.
  package func releasePages() {
    for table in tables { table.releasePages() }
  }
}
