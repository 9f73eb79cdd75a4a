import Primitives

/// An external merge sort: puts any number of entries in order of hash, in a fixed amount of memory.
struct EntrySorter: ~Copyable {
  /// A run is read in random order, so it should stay near the size of the processor's cache. Ten
  /// million names make some 120 runs.
  static let usualRunLength = 2 << 20

  private let scratch: any ByteStore
  private let runLength: Int
  private var entries = ByteBuffer()
  /// Each entry's rank, then its offset in `entries`.
  private var keys: [UInt64] = []
  private var runs: [Range<Int>] = []

  init(scratch: any ByteStore, runLength: Int) {
    self.scratch = scratch
    self.runLength = runLength
  }

  mutating func add(name: Span<UInt8>, forms: UInt16) throws(Failure) {
    keys.append(UInt64(NameHash(name).rank) << 32 | UInt64(entries.count))
    entries.append(UInt8(name.count))
    entries.append(bigEndian: forms)
    entries.append(name)
    if entries.count + Entry.longest > runLength || keys.count >= runLength / 16 { try spill() }
  }

  /// Gives every entry with its rank, and frees the memory.
  mutating func finish(_ emit: (Entry, UInt32) throws(Failure) -> Void) throws(Failure) {
    if runs.isEmpty { try drain(emit) } else { try spill() }
    entries = ByteBuffer()
    keys = []
    try Self.merge(runs.map { EntryReader(scratch, range: $0) }) { entry, rank, _ throws(Failure) in
      try emit(entry, rank)
    }
  }

  private mutating func spill() throws(Failure) {
    let start = scratch.count
    let writer = StoreWriter(scratch)
    try drain { entry, _ throws(Failure) in try writer.write(entry.bytes) }
    try writer.flush()
    runs.append(start..<scratch.count)
  }

  private mutating func drain(_ emit: (Entry, UInt32) throws(Failure) -> Void) throws(Failure) {
    Self.sortByRank(&keys)
    for key in keys {
      if let entry = Entry(in: entries.span, at: Int(key & 0xFFFF_FFFF)) {
        try emit(entry, UInt32(key >> 32))
      }
    }
    entries.removeAll()
    keys.removeAll(keepingCapacity: true)
  }

  /// A stable radix sort, a byte at a time. It is several times faster than comparing.
  private static func sortByRank(_ keys: inout [UInt64]) {
    var sorted = keys
    for shift in stride(from: UInt64(32), to: 64, by: 8) {
      var starts = InlineArray<257, Int>(repeating: 0)
      for key in keys { starts[Int(key &>> shift & 0xFF) + 1] += 1 }
      for digit in 1..<starts.count { starts[digit] += starts[digit - 1] }
      for key in keys {
        let digit = Int(key &>> shift & 0xFF)
        sorted[starts[digit]] = key
        starts[digit] += 1
      }
      swap(&keys, &sorted)
    }
  }

  /// Gives the entries of sorted runs in one order, each with its rank and the number of its run.
  static func merge(_ readers: [EntryReader], _ emit: (Entry, UInt32, Int) throws(Failure) -> Void)
    throws(Failure)
  {
    func key(of run: Int) throws(Failure) -> UInt64 {
      try readers[run].peek { UInt64(NameHash($0.name).rank) << 32 | UInt64(run) } ?? .max
    }
    // A sorted array is a heap. A run that has ended sinks to the bottom.
    var heap = try readers.indices.map(key).sorted()
    while let least = heap.first, least != .max {
      let run = Int(least & 0xFFFF_FFFF)
      try readers[run].peek { entry throws(Failure) in try emit(entry, UInt32(least >> 32), run) }
      readers[run].advance()
      Self.replaceLeast(in: &heap, with: try key(of: run))
    }
  }

  private static func replaceLeast(in heap: inout [UInt64], with key: UInt64) {
    var position = 0
    while case var child = position * 2 + 1, child < heap.count {
      // Adding, because a branch on random keys is mispredicted half the time.
      child += heap[min(child + 1, heap.count - 1)] < heap[child] ? 1 : 0
      guard heap[child] < key else { break }
      heap[position] = heap[child]
      position = child
    }
    heap[position] = key
  }
}
