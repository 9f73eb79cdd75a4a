import Primitives
import Settings
import TextTools

/// Where everything lies in an index file. Numbers are big-endian, except in the Bloom filters.
///
///     magic        "pinion index" and the format's version
///     entries      for each name: its length, its `RuleForm` bits, the name; in order of hash.
///                  An address rule has a `NetworkKey` for a name.
///     patterns     the text of each `PatternRule`, and a line feed
///     examples     of skipped lines: line number, reason, length, text
///     second Bloom 8 bits a name; left out of a list too large to keep it in memory
///     directory    where each bucket of entries starts, and where the last one ends
///     first Bloom  9 bits a name, or 7 in the largest lists
///     trailer      the fields below, then a checksum of all that precedes it
///
/// Ordering by hash, not by name, doubles the size on disk, because neighbours share no prefix. In
/// return a lookup needs no search, and no table of first names has to stay in memory.
struct IndexLayout {
  /// Raise the version also when a line of a list comes to mean something else.
  static let magic = Array("pinion index\0\0\0\u{2}".utf8)
  static let trailerLength = 14 * 8
  /// Sixty-four of the longest names. Only names made to collide can reach it.
  static let bucketLimit = 16384
  static let entryHeaderLength = 3
  /// Keeps the sort's scratch file and the number of its runs within reason.
  static let nameLimit = 100_000_000

  var names = 0
  var entriesLength = 0
  var patternsLength = 0
  var examplesLength = 0
  /// Bit `labels % 64` is set for each name, so that most lookups of a top-level domain are saved.
  var depths: UInt64 = 0
  var prefixLengths = PrefixLengths()
  /// Every `RuleForm` in the list.
  var forms: UInt16 = 0
  var rules = 0
  var skipped = 0
  var format = ListFormat.auto
  var source = Checksum()

  /// The larger a list, the more speed it trades for memory. One that may fit in memory has buckets
  /// of two cache lines. For one that is read from disk, longer buckets are almost as quick.
  private var density: (namesPerBucket: Int, bloomBits: Int) {
    names <= 250_000 ? (4, 9) : names <= 5_000_000 ? (16, 9) : (32, 7)
  }

  var buckets: Int { names / density.namesPerBucket + 1 }

  var entries: Range<Int> { Self.magic.count..<Self.magic.count + entriesLength }
  var patterns: Range<Int> { entries.followed(by: patternsLength) }
  var examples: Range<Int> { patterns.followed(by: examplesLength) }
  var secondBloomFilter: Range<Int> {
    examples.followed(by: names > 2_000_000 ? 0 : (names / 8 + 1) * 8)
  }
  var directory: Range<Int> { secondBloomFilter.followed(by: (buckets + 1) * 4) }
  var bloomFilter: Range<Int> { directory.followed(by: (names * density.bloomBits / 64 + 1) * 8) }
  var trailer: Range<Int> { bloomFilter.followed(by: Self.trailerLength) }

  init() {}

  init?(trailer: Span<UInt8>) {
    var numbers: [Int] = []
    for field in 0..<8 {
      guard let number = UInt32(exactly: trailer.uint64(at: field * 8)) else { return nil }
      numbers.append(Int(number))
    }
    guard numbers[7] < ListFormat.allCases.count else { return nil }
    names = numbers[0]
    entriesLength = numbers[1]
    patternsLength = numbers[2]
    examplesLength = numbers[3]
    rules = numbers[5]
    skipped = numbers[6]
    forms = UInt16(truncatingIfNeeded: numbers[4])
    format = ListFormat.allCases[numbers[7]]
    depths = trailer.uint64(at: 64)
    source = Checksum(bits: trailer.uint64(at: 72))
    prefixLengths = PrefixLengths(
      version4: trailer.uint64(at: 80), version6Short: trailer.uint64(at: 88),
      version6Long: trailer.uint64(at: 96))
  }

  /// All of the trailer but its checksum.
  func appendFields(to buffer: inout ByteBuffer) {
    let formatNumber = ListFormat.allCases.firstIndex(of: format) ?? 0
    for number in [
      names, entriesLength, patternsLength, examplesLength, Int(forms), rules, skipped,
      formatNumber,
    ] { buffer.append(bigEndian: UInt64(number)) }
    buffer.append(bigEndian: depths)
    buffer.append(bigEndian: source.bits)
    buffer.append(bigEndian: prefixLengths.version4)
    buffer.append(bigEndian: prefixLengths.version6Short)
    buffer.append(bigEndian: prefixLengths.version6Long)
  }
}

extension Range<Int> {
  fileprivate func followed(by length: Int) -> Range<Int> { upperBound..<upperBound + length }
}
