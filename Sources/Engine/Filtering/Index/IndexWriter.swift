import Primitives
import TextTools

/// Writes an index file from sorted entries.
struct IndexWriter: ~Copyable {
  private let store: any ByteStore
  private let writer: StoreWriter
  private var layout: IndexLayout
  /// The entries of one rank: nearly always one name, perhaps listed several times.
  private var pending = ByteBuffer()
  private var pendingRank: UInt32 = 0

  private static var collision: Failure { .usage("its names were made to collide in the index") }

  init(_ store: any ByteStore, layout: IndexLayout) {
    self.store = store
    self.layout = layout
    writer = StoreWriter(store)
    for byte in IndexLayout.magic { pending.append(byte) }
  }

  mutating func add(_ entry: Entry, rank: UInt32) throws(Failure) {
    if rank != pendingRank || layout.names == 0 {
      try writer.write(pending.span)
      pending.removeAll()
      pendingRank = rank
    }
    layout.forms |= entry.forms
    if let (offset, forms) = Entry.find(entry.name, in: pending.span) {
      layout.rules += (entry.forms & ~forms).nonzeroBitCount
      return pending.store(bigEndian: forms | entry.forms, at: offset + 1)
    }
    guard pending.count < IndexLayout.bucketLimit else { throw Self.collision }
    pending.append(entry.bytes)
    layout.names += 1
    layout.rules += entry.forms.nonzeroBitCount
    layout.entriesLength += entry.bytes.count
  }

  mutating func finish(patterns: borrowing ByteBuffer, examples: borrowing ByteBuffer)
    throws(Failure)
  {
    guard layout.entriesLength <= UInt32.max else { throw .usage("its index exceeds 4 GiB") }
    layout.patternsLength = patterns.count
    layout.examplesLength = examples.count
    try writer.write(pending.span)
    try writer.flush()
    try store.append(patterns)
    try store.append(examples)
    try writeTables()

    var trailer = ByteBuffer()
    layout.appendFields(to: &trailer)
    var checksum = try store.checksum(of: 0..<store.count)
    checksum.add(trailer.span)
    trailer.append(bigEndian: checksum.bits)
    try store.append(trailer.span)
  }

  /// Reads the entries back, because the tables' sizes depend on how many are distinct.
  private mutating func writeTables() throws(Failure) {
    var secondBloomFilter = ByteBuffer(bloomFilterOfLength: layout.secondBloomFilter.count)
    var bloomFilter = ByteBuffer(bloomFilterOfLength: layout.bloomFilter.count)
    var directory = ByteBuffer(capacity: layout.directory.count)
    let buckets = layout.buckets
    var offset = 0
    var bucketStart = 0
    var depths = UInt64(0)
    var prefixLengths = PrefixLengths()
    try EntryReader(store, range: layout.entries).readAll { entry throws(Failure) in
      let hash = NameHash(entry.name)
      hash.add(to: &bloomFilter)
      if !secondBloomFilter.isEmpty { hash.second.add(to: &secondBloomFilter) }
      while directory.count / 4 <= hash.place(among: buckets) {
        directory.append(bigEndian: UInt32(offset))
        bucketStart = offset
      }
      offset += entry.bytes.count
      guard offset - bucketStart <= IndexLayout.bucketLimit else { throw Self.collision }
      if let prefix = NetworkKey.prefix(in: entry.name) {
        prefixLengths.insert(prefix.length, isVersion4: prefix.isVersion4)
      } else {
        depths |= 1 &<< UInt64(entry.name.labelCount)
      }
    }
    while directory.count / 4 <= buckets { directory.append(bigEndian: UInt32(offset)) }
    layout.depths = depths
    layout.prefixLengths = prefixLengths
    try store.append(secondBloomFilter.span)
    try store.append(directory.span)
    try store.append(bloomFilter.span)
  }
}

extension ByteStore {
  package func checksum(of range: Range<Int>) throws(Failure) -> Checksum {
    var checksum = Checksum()
    try readPieces(range) { checksum.add($0) }
    return checksum
  }
}

extension Span<UInt8> {
  /// Of a name in wire format without the root.
  var labelCount: Int {
    var offset = 0
    var labels = 0
    while offset < count {
      offset &+= Int(self[offset]) &+ 1
      labels &+= 1
    }
    return labels
  }
}
