/// A fast keyed hash for tables whose keys come from the network.
///
/// Both factors of every multiplication contain the secret seed, so a client cannot aim keys at one
/// bucket. It is not cryptographic: a table still compares whole keys.
public struct SeededHash: Sendable {
  @usableFromInline let first: UInt64
  @usableFromInline let second: UInt64

  @inlinable public init(seed: UInt64) {
    first = Self.fold(seed ^ 0x9E37_79B9_7F4A_7C15, 0xBF58_476D_1CE4_E5B9)
    second = Self.fold(first ^ 0x94D0_49BB_1331_11EB, 0xD6E8_FEB8_6659_FD93)
  }

  @inlinable public func callAsFunction(_ bytes: Span<UInt8>, salt: UInt64 = 0) -> UInt64 {
    var state = self(salt, UInt64(truncatingIfNeeded: bytes.count))
    var offset = 0
    while bytes.count &- offset > 16 {
      state = self(bytes.load(at: offset), bytes.load(at: offset &+ 8) ^ state)
      offset &+= 16
    }
    if bytes.count >= 8 {
      let start = max(bytes.count &- 16, 0)
      state = self(bytes.load(at: start), bytes.load(at: bytes.count &- 8) ^ state)
    } else {
      var tail: UInt64 = 0
      for index in bytes.indices { tail = tail << 8 | UInt64(bytes[index]) }
      state = self(tail, state)
    }
    return self(state, 0)
  }

  @inlinable public func callAsFunction(_ left: UInt64, _ right: UInt64) -> UInt64 {
    Self.fold(left ^ first, right ^ second)
  }

  @inlinable static func fold(_ left: UInt64, _ right: UInt64) -> UInt64 {
    let product = left.multipliedFullWidth(by: right)
    return product.high ^ product.low
  }
}
