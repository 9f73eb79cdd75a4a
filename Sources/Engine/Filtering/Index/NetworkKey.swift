import Primitives

/// A network as the name index holds it: a mark, the prefix length, and the address.
///
/// The mark is no label's length, so no query's name can equal a key.
struct NetworkKey {
  private static var mark: UInt8 { 0xFF }

  private var storage = InlineArray<18, UInt8>(repeating: 0)
  private let count: Int

  init(_ network: IPNetwork) {
    let address = network.address
    let length = address.isVersion4 ? 4 : 16
    count = 2 + length
    storage[0] = Self.mark
    storage[1] = UInt8(truncatingIfNeeded: network.prefixLength)
    for offset in 0..<length {
      let half = offset < 8 ? address.low : address.high
      storage[2 + offset] = UInt8(truncatingIfNeeded: half &>> UInt64(offset * 8))
    }
  }

  var span: Span<UInt8> {
    @_lifetime(borrow self) borrowing get { storage.span.extracting(first: count) }
  }

  /// The prefix length in an entry's key, unless the key is a name.
  static func prefix(in key: Span<UInt8>) -> (length: Int, isVersion4: Bool)? {
    key.count > 2 && key[0] == mark ? (Int(key[1]), key.count == 6) : nil
  }
}

/// The prefix lengths that some address rules use. An address is looked up once for each.
struct PrefixLengths: Sendable {
  /// One bit for each length.
  var version4: UInt64 = 0
  var version6Short: UInt64 = 0
  /// From /64 to /127.
  var version6Long: UInt64 = 0
  /// /128 has the top bit of `version4`, which no IPv4 length needs.
  private static var version6Host: UInt64 { 1 << 63 }

  var isEmpty: Bool { version4 | version6Short | version6Long == 0 }

  mutating func insert(_ length: Int, isVersion4: Bool) {
    switch length {
    case _ where isVersion4: version4 |= 1 << length
    case ..<64: version6Short |= 1 << length
    case ..<128: version6Long |= 1 << (length - 64)
    default: version4 |= Self.version6Host
    }
  }

  /// Gives the networks of these lengths that hold `address`, narrowest first.
  @inline(always)
  func forEachNetwork(around address: IPAddress, _ body: (IPNetwork) -> Void) {
    func visit(_ lengths: UInt64, from base: Int) {
      var rest = lengths
      while rest != 0 {
        let bit = 63 - rest.leadingZeroBitCount
        rest &= ~(1 << bit)
        if let network = IPNetwork(address, prefixLength: base + bit) { body(network) }
      }
    }
    guard !address.isVersion4 else { return visit(version4 & ~Self.version6Host, from: 0) }
    visit(version4 >> 63, from: 128)
    visit(version6Long, from: 64)
    visit(version6Short, from: 0)
  }
}
