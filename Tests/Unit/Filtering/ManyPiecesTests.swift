import DNSWire
import Primitives
import Settings
import Testing

@testable import Filtering

@Suite struct ManyPiecesTests {
  @Test func groupsShareOnlyTheRemovalsOfTheirOwnLists() throws {
    let lists = try [
      "||a.test^\n||ads*.test^", "||a.test^$badfilter\n||ads*.test^$badfilter", "b.test",
    ]
    .map { try SampleFilter.compile(Array($0.utf8)) }
    let selections = [[0], [0, 1], [0, 2], [2, 1, 0], [0, 1], [2]].map { ListSelection(lists: $0) }
    let prepared = try SampleFilter(lists, selections: selections).filter.selections
    #expect(prepared.map(\.removedPatterns.count) == [0, 2, 0, 2, 2, 0])
    #expect(prepared.map(\.removedNames.isEmpty) == [true, false, true, false, false, true])
    #expect(prepared.map(\.hasPatterns) == [true, true, true, true, true, false])
  }

  @Test func uniqueRulesAreCountedAcrossManyLists() throws {
    let lists = try (0..<60).map { list in
      let names = (0..<20).map { "n\(list * 15 + $0).test\n" }.joined()
      return try SampleFilter.compile(Array((names + "@@||n0.test^\nads*.test\np\(list)*").utf8))
    }
    #expect(
      try SampleFilter(lists).filter.uniqueRules() == [16] + Array(repeating: 11, count: 58) + [16])
  }

  @Test func manyRewritesOfOneNameAddUpWithoutRepeats() throws {
    let rules = (0..<200).map {
      "||a.test^$dnsrewrite=10.0.0.\($0)\n|a.test^$dnsrewrite=10.0.0.\($0)"
    }
    let text = (rules + ["@@||a.test^$dnsrewrite=10.0.0.7"]).joined(separator: "\n")
    let words = try SampleFilter(rules: text).outcome("a.test").fields(" ")
    #expect(words.count == 1 + 199 && !words.contains("10.0.0.7"))
  }
}
