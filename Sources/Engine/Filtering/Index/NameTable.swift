import Primitives

/// The names of a compiled list, ready for lookups. Most absent names stop at the Bloom filter. Any other
/// is compared with the entries of one bucket, so the answer is exact.
struct NameTable: Sendable {
  /// What is read in place, beyond the Bloom filter and the directory.
  struct Residency {
    var secondBloomFilter = false
    var entries = false
  }

  let depths: UInt64
  private let bloomFilter: SharedBytes
  private let secondBloomFilter: SharedBytes
  private let directory: SharedBytes
  /// The mapped entries. With none mapped, they are read from the store, a bucket at a time.
  private let entries: SharedBytes
  private let storedEntries: Range<Int>
  private let store: any ByteStore

  init(_ list: CompiledList, residency: Residency) throws(Failure) {
    let layout = list.layout
    store = list.store
    depths = layout.depths
    storedEntries = layout.entries
    bloomFilter = try store.share(layout.bloomFilter)
    directory = try store.share(layout.directory)
    secondBloomFilter = try store.share(
      residency.secondBloomFilter ? layout.secondBloomFilter : 0..<0)
    entries = try store.share(residency.entries ? layout.entries : 0..<0)
  }

  /// Every list needs its Bloom filter and directory in memory, one or two bytes a name. Second
  /// Bloom filters and then entries join them, smallest first, while all lists together stay within
  /// `budget` bytes.
  static func residencies(of lists: [CompiledList], budget: Int) -> [Residency] {
    var left = lists.reduce(budget) { $0 - $1.layout.bloomFilter.count - $1.layout.directory.count }
    func fits(_ part: Range<Int>) -> Bool {
      guard part.count <= left else { return false }
      left -= part.count
      return true
    }
    var result = lists.map { _ in Residency() }
    let order = lists.indices.sorted { lists[$0].layout.names < lists[$1].layout.names }
    for index in order {
      result[index].secondBloomFilter = fits(lists[index].layout.secondBloomFilter)
    }
    for index in order {
      // Reading a store in memory would take its lock.
      result[index].entries = lists[index].store is MemoryStore || fits(lists[index].layout.entries)
    }
    return result
  }

  @inline(always)
  func mayHold(_ hash: NameHash, mask: UInt64) -> Bool { hash.passes(bloomFilter.span, mask: mask) }

  /// The `RuleForm` bits of a name. A disk that cannot be read counts as no match.
  @_addressableSelf
  func forms(of name: Span<UInt8>, hash: NameHash, scratch: inout ByteBuffer) -> UInt16 {
    let second = hash.second
    guard
      secondBloomFilter.count == 0 || second.passes(secondBloomFilter.span, mask: second.bloomMask)
    else {
      return 0
    }
    let bucket = hash.place(among: directory.count / 4 - 1)
    let start = Int(directory.span.uint32(at: bucket * 4))
    let end = Int(directory.span.uint32(at: bucket * 4 + 4))
    guard start < end, end <= storedEntries.count, end - start <= IndexLayout.bucketLimit else {
      return 0
    }
    if entries.count > 0 {
      return Entry.find(name, in: entries.span.extracting(start..<end))?.forms ?? 0
    }
    scratch.removeAll()
    let base = storedEntries.lowerBound
    guard (try? store.read(base + start..<base + end, into: &scratch)) != nil else { return 0 }
    return Entry.find(name, in: scratch.span)?.forms ?? 0
  }

  func releasePages() {
    for part in [bloomFilter, secondBloomFilter, directory, entries] {
      store.releasePages(of: part)
    }
  }
}
