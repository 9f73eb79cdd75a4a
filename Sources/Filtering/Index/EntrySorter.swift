import Primitives

/// An external merge sort: puts any number of entries in order of hash, in a fixed amount of memory.
struct EntrySorter: ~Copyable {
  /// With its keys, a run takes about 10 MB. Ten million names make some 30 runs.
  static let usualRunLength = 7 << 20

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
    // Grows once, because doubling would hold two large copies at a time.
    if entries.count >= 65536 && entries.capacity < runLength {
      entries.reserve(runLength + Entry.longest - entries.count)
      keys.reserveCapacity(runLength / 16)
    }
    keys.append(UInt64(NameHash(name).rank) << 32 | UInt64(entries.count))
    entries.append(UInt8(name.count))
    entries.append(bigEndian: forms)
    entries.append(name)
    if entries.count >= runLength || keys.count >= runLength / 16 { try spill() }
  }

  /// Gives every entry with its rank, and frees the memory.
  mutating func finish(_ emit: (Entry, UInt32) throws(Failure) -> Void) throws(Failure) {
    if runs.isEmpty { try drain(emit) } else { try spill() }
    entries = ByteBuffer()
    keys = []
    try merge(emit)
  }

  private mutating func spill() throws(Failure) {
    let start = scratch.count
    let writer = StoreWriter(scratch)
    try drain { entry, _ throws(Failure) in try writer.write(entry.bytes) }
    try writer.flush()
    runs.append(start..<scratch.count)
  }

  private mutating func drain(_ emit: (Entry, UInt32) throws(Failure) -> Void) throws(Failure) {
    keys.sort()
    for key in keys {
      if let entry = Entry(in: entries.span, at: Int(key & 0xFFFF_FFFF)) {
        try emit(entry, UInt32(key >> 32))
      }
    }
    entries.removeAll()
    keys.removeAll(keepingCapacity: true)
  }

  private func merge(_ emit: (Entry, UInt32) throws(Failure) -> Void) throws(Failure) {
    let readers = runs.map { EntryReader(scratch, range: $0) }
    func key(of run: Int) throws(Failure) -> UInt64 {
      try readers[run].peek { UInt64(NameHash($0.name).rank) << 32 | UInt64(run) } ?? .max
    }
    // A sorted array is a heap. A run that has ended sinks to the bottom.
    var heap = try readers.indices.map(key).sorted()
    while let least = heap.first, least != .max {
      let run = Int(least & 0xFFFF_FFFF)
      try readers[run].peek { entry throws(Failure) in try emit(entry, UInt32(least >> 32)) }
      readers[run].advance()
      Self.replaceLeast(in: &heap, with: try key(of: run))
    }
  }

  private static func replaceLeast(in heap: inout [UInt64], with key: UInt64) {
    var position = 0
    while case var child = position * 2 + 1, child < heap.count {
      if child + 1 < heap.count && heap[child + 1] < heap[child] { child += 1 }
      guard heap[child] < key else { break }
      heap[position] = heap[child]
      position = child
    }
    heap[position] = key
  }
}
