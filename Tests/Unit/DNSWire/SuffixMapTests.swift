import DNSWire
import Primitives
import Testing

@Suite struct SuffixMapTests {
  @Test func lookUpsAgreeWithAScanOfAllDomains() throws {
    var random = SeededRandom(seed: 3)
    // The last label ends in the bytes of a label "a", so a suffix of bytes is not always a domain.
    let labels = ["a", "b", "ab", "c", "d", #"x\001a"#]
    func someName() throws -> Name {
      let depth = Int.random(in: 1...4, using: &random)
      let chosen = (0..<depth).compactMap { _ in labels.randomElement(using: &random) }
      return try #require(Name(chosen.joined(separator: ".")))
    }
    for size in [0, 1, 5, 40, 300] {
      let domains = try (0..<size).map { _ in try someName() }
      var map = SuffixMap<Name>()
      #expect(domains.count { map.insert($0, for: $0) } == Set(domains).count)
      let subtrees = SubtreeIndex(map)
      for name in try (0..<200).map({ _ in try someName() }) + [.root] {
        #expect(map.closest(to: name) == domains.filter(name.isWithin).max { $0.count < $1.count })
        #expect(subtrees.hasDomain(within: name) == domains.contains { $0.isWithin(name) })
      }
    }
  }
}
