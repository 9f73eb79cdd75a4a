import Primitives

/// One Bloom filter over the names of many lists. Each probe misses the processor's cache, so
/// without this an unlisted name would cost a miss for each of its labels in each list.
struct CombinedBloomFilter: Sendable {
  /// Making it reads every name, which for larger lists would slow each start and each update.
  private static let listLimit = 500_000
  private static let totalLimit = 2_000_000
  /// Lets one absent name in 100 through to the lists' own Bloom filters.
  private static let bitsPerName = 12

  /// The lists whose names it holds.
  let lists: Set<Int>
  private let words: SharedBytes

  init() {
    lists = []
    words = SharedBytes(copying: Span())
  }

  init(_ all: [CompiledList]) throws(Failure) {
    var chosen = Set<Int>()
    var names = 0
    for (number, count) in all.map(\.layout.names).enumerated().sorted(by: { $0.1 < $1.1 })
    where count > 0 && count <= Self.listLimit && names + count <= Self.totalLimit {
      chosen.insert(number)
      names += count
    }
    guard chosen.count > 2 else {
      self.init()
      return
    }
    var bloomFilter = ByteBuffer(bloomFilterOfLength: (names * Self.bitsPerName / 64 + 1) * 8)
    for list in chosen.map({ all[$0] }) {
      try EntryReader(list.store, range: list.layout.entries).readAll {
        NameHash($0.name).second.add(to: &bloomFilter)
      }
    }
    self.init(lists: chosen, words: SharedBytes(copying: bloomFilter.span))
  }

  private init(lists: Set<Int>, words: SharedBytes) {
    self.lists = lists
    self.words = words
  }

  var size: Int { words.count }

  /// Tests the second hash, so that its mistakes are not also those of the lists' own filters.
  @inline(always)
  func mayHold(_ hash: NameHash) -> Bool {
    size > 0 && hash.second.passes(words.span, mask: hash.second.bloomMask)
  }
}
