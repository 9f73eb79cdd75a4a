import DNSWire
import Primitives
import Settings
import Synchronization
import Testing
import TextTools

@testable import Filtering

@Suite struct NameIndexTests {
  /// Behaves like a file, whose entries need not be in memory, and counts its use.
  private final class StandInFile: ByteStore {
    let content: MemoryStore
    let reads = Atomic(0)
    let shared = Atomic(0)

    init(_ bytes: [UInt8]) { content = MemoryStore(bytes) }

    var count: Int { content.count }
    func append(_ bytes: Span<UInt8>) { content.append(bytes) }
    func releasePages(of bytes: SharedBytes) {}

    func read(_ range: Range<Int>, into buffer: inout ByteBuffer) throws(Failure) {
      reads.add(1, ordering: .relaxed)
      try content.read(range, into: &buffer)
    }

    func share(_ range: Range<Int>) throws(Failure) -> SharedBytes {
      shared.add(range.count, ordering: .relaxed)
      return try content.share(range)
    }
  }

  private static func index(of names: [String], runLength: Int? = nil) throws -> [UInt8] {
    let index = MemoryStore()
    try ListCompiler.compile(
      MemoryStore(Array(names.joined(separator: "\n").utf8)), options: ListSource(source: ""),
      into: index, scratch: MemoryStore(), runLength: runLength)
    var bytes = ByteBuffer()
    try index.read(0..<index.count, into: &bytes)
    return Array(bytes.span)
  }

  private func blocked(_ names: [String], by filter: Filter) -> [String] {
    let matcher = Matcher(filter)
    let client = ClientIdentity(address: .loopbackVersion4)
    return names.filter { text in
      Name(text).map { matcher.verdict(for: $0, type: .a, groups: GroupSet(), client: client) }
        != .unmatched
    }
  }

  @Test(arguments: [0, 1 << 20])
  func lookupsAreExactWhereverTheEntriesAre(budget: Int) throws {
    var random = SeededRandom(seed: 2)
    let universe = (0..<2000).map { "n\($0).z\($0 % 7).test" }
    let listed = (0..<1500).compactMap { _ in universe.randomElement(using: &random) }
    let merged = try Self.index(of: listed, runLength: 2000)
    #expect(try merged == Self.index(of: listed), "many runs give the same file as one")
    let list = try CompiledList(opening: StandInFile(merged))
    #expect(list.rules == Set(listed).count)
    #expect(
      Set(blocked(universe, by: try SampleFilter([list], budget: budget).filter)) == Set(listed))
  }

  @Test func manyListsShareASieveAndEachKeepsItsNames() throws {
    let universe = (0..<1200).map { "n\($0).z\($0 % 7).test" }
    let parts = [universe[0..<1], universe[1..<300], universe[200..<600], []].map(Array.init)
    let lists = try parts.map { try CompiledList(opening: StandInFile(Self.index(of: $0))) }
    let all = try SampleFilter(lists).filter
    #expect(
      all.bloomFilter.lists == [0, 1, 2] && blocked(universe, by: all) == Array(universe[..<600]))
    let one = try SampleFilter(lists, selections: [ListSelection(lists: [2])]).filter
    #expect(blocked(universe, by: one) == parts[2])
  }

  @Test func theLongestNamesFit() throws {
    let deepest = Array(repeating: "a", count: 127).joined(separator: ".")
    let sample = try SampleFilter("=\(deepest)\n||b*.a^")
    #expect(try sample.outcome(deepest) == "blocked" && sample.outcome(".") == "unmatched")
    #expect(try sample.outcome(String(deepest.dropFirst(2))) == "unmatched")
  }

  @Test func listsShareOneBudgetAndAbsentNamesRarelyReachTheDisk() throws {
    let index = try Self.index(of: (0..<1000).map { "n\($0).test" })
    let files = (0..<4).map { _ in StandInFile(index) }
    let filter = try SampleFilter(files.map { try CompiledList(opening: $0) }, budget: 12_000)
      .filter
    #expect(files.reduce(0) { $0 + $1.shared.load(ordering: .relaxed) } <= 12_000)
    files[0].reads.store(0, ordering: .relaxed)
    #expect(blocked((0..<1000).map { "m\($0).test" }, by: filter) == [])
    let reads = files[0].reads.load(ordering: .relaxed)
    #expect(reads < 6)
  }

  @Test func anyDamageIsNoticed() throws {
    let index = try Self.index(of: ["a.test", "||b*.test^", "not a rule"])
    for offset in index.indices {
      var flipped = index
      flipped[offset] ^= 0x10
      for damaged in [flipped, Array(index[..<offset]), index + index[...offset].dropLast() + [1]] {
        #expect(throws: Failure.self) { try CompiledList(opening: MemoryStore(damaged)) }
      }
    }
  }

  @Test func aForgedIndexCannotTrap() throws {
    let names = (0..<40).map { "n\($0).test" }
    let index = try Self.index(of: names + ["||b*.test^", "not a rule"])
    var random = SeededRandom(seed: 3)
    var opened = 0
    for round in 0..<300 {
      var forged = Array(index.dropLast(8))
      // The tables and the trailer are at the end.
      for _ in 0..<3 {
        let offset = Int.random(
          in: (round % 2 == 0 ? 0 : forged.count - 200)..<forged.count, using: &random)
        forged[offset] = [0, 1, 0x80, 0xFF].randomElement(using: &random) ?? 0
      }
      var checksum = Checksum()
      checksum.add(forged.span)
      forged += (0..<8).map { UInt8(truncatingIfNeeded: checksum.bits >> (56 - 8 * $0)) }
      guard let list = try? CompiledList(opening: StandInFile(forged)) else { continue }
      opened += 1
      let filter = try SampleFilter([list, list], budget: round % 3 == 0 ? 0 : 1 << 20).filter
      #expect(!blocked(["other.example"] + names.prefix(8), by: filter).contains("other.example"))
      if round % 10 == 0 { #expect(try filter.uniqueRules()[0] < 1000) }
    }
    #expect(opened > 100)
  }
}
