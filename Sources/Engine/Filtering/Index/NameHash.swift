import Primitives

/// A name's hash, which is the same in every index, so that a query computes it once for all lists.
///
/// The Bloom filters are blocked: all of a name's bits lie in one word. With 9 bits a name the first
/// lets one absent name in 40 through, and the second stops all but one in 30 of those. A name
/// *clears* its bits.
struct NameHash {
  private(set) var bits: UInt64 = 0

  init() {}

  init(_ name: Span<UInt8>) { bits = SeededHash(seed: 0x7069_6E69_6F6E)(name) }

  /// An independent hash, for the second Bloom filter and the `CombinedBloomFilter`.
  var second: NameHash {
    var other = self
    other.bits = (bits ^ bits >> 29) &* 0x9E37_79B9_7F4A_7C15
    other.bits ^= other.bits >> 32
    return other
  }

  /// What entries are ordered by.
  var rank: UInt32 { UInt32(truncatingIfNeeded: bits >> 32) }

  /// One of `count` places, rising with `rank`.
  func place(among count: Int) -> Int {
    Int(truncatingIfNeeded: ((bits >> 32) &* UInt64(truncatingIfNeeded: count)) >> 32)
  }

  var bloomMask: UInt64 {
    (1 &<< bits) | (1 &<< (bits >> 6)) | (1 &<< (bits >> 12)) | (1 &<< (bits >> 18))
  }

  func passes(_ bloomFilter: Span<UInt8>, mask: UInt64) -> Bool {
    UInt64(littleEndian: bloomFilter.load(at: place(among: bloomFilter.count >> 3) &* 8)) & mask
      == 0
  }

  func add(to bloomFilter: inout ByteBuffer) {
    let offset = place(among: bloomFilter.count >> 3) * 8
    let word = UInt64(littleEndian: bloomFilter.span.load(at: offset)) & ~bloomMask
    bloomFilter.store(bigEndian: word.byteSwapped, at: offset)
  }
}

extension ByteBuffer {
  /// A Bloom filter that holds no name yet.
  init(bloomFilterOfLength length: Int) {
    self.init(capacity: length)
    for _ in 0..<length / 8 { append(bigEndian: UInt64.max) }
  }
}
