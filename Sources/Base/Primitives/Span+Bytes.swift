// Checked, allocation-free reading of bytes. Each traps when out of bounds, so a parser compares
// offsets with `count` first.
extension Span<UInt8> {
  @inlinable public func uint16(at offset: Int) -> UInt16 { UInt16(bigEndian: load(at: offset)) }
  @inlinable public func uint32(at offset: Int) -> UInt32 { UInt32(bigEndian: load(at: offset)) }
  @inlinable public func uint64(at offset: Int) -> UInt64 { UInt64(bigEndian: load(at: offset)) }

  /// Reads a number in this machine's byte order.
  @inlinable public func load<Number: FixedWidthInteger & BitwiseCopyable>(at offset: Int) -> Number
  {
    bytes.unsafeLoadUnaligned(fromByteOffset: offset, as: Number.self)
  }

  @inlinable public func equals(_ other: Span<UInt8>) -> Bool {
    guard count == other.count else { return false }
    guard count >= 8 else {
      for offset in indices where self[offset] != other[offset] { return false }
      return true
    }
    var offset = 0
    while offset < count &- 8 {
      if load(at: offset) as UInt64 != other.load(at: offset) as UInt64 { return false }
      offset &+= 8
    }
    return load(at: count &- 8) as UInt64 == other.load(at: count &- 8) as UInt64
  }
}

extension MutableSpan<UInt8> {
  /// Overwrites bytes with `source` in lower case, eight bytes at a time.
  @_lifetime(self: copy self)
  @inlinable public mutating func store(lowercasing source: Span<UInt8>, at position: Int) {
    guard source.count >= 8 else {
      for offset in source.indices { self[position &+ offset] = source[offset].lowercased }
      return
    }
    var target = mutableBytes
    var offset = 0
    while offset < source.count {
      let start = min(offset, source.count &- 8)
      let word: UInt64 = source.load(at: start)
      target.storeBytes(of: word.lowercasedBytes, toByteOffset: position &+ start, as: UInt64.self)
      offset &+= 8
    }
  }
}

extension [UInt8] {
  public init(_ bytes: Span<UInt8>) { self = bytes.withUnsafeBufferPointer { Array($0) } }

  public mutating func append(_ bytes: Span<UInt8>) {
    bytes.withUnsafeBufferPointer { append(contentsOf: $0) }
  }

  public mutating func append(bigEndian number: UInt64) {
    Swift.withUnsafeBytes(of: number.bigEndian) { append(contentsOf: $0) }
  }
}

extension String {
  /// Decodes UTF-8, with a replacement character for each invalid sequence.
  public init(decoding bytes: Span<UInt8>) {
    self = bytes.withUnsafeBufferPointer { String(decoding: $0, as: UTF8.self) }
  }
}

extension UInt8 {
  /// DNS folds the case of ASCII letters only (RFC 4343).
  @inlinable public var lowercased: UInt8 { self &- 0x41 < 26 ? self | 0x20 : self }
  @inlinable public var isDigit: Bool { self &- 0x30 < 10 }
  @inlinable public var isLetter: Bool { (self | 0x20) &- 0x61 < 26 }
}

extension UInt64 {
  /// Adding to a byte's lower seven bits carries into its top bit, and never into the next byte.
  @inlinable public var lowercasedBytes: UInt64 {
    let ones: UInt64 = 0x0101_0101_0101_0101
    let low = self & (ones &* 0x7F)
    let isFromA = low &+ ones &* (0x80 - 0x41)
    let isPastZ = low &+ ones &* (0x80 - 0x5B)
    return self | (isFromA & ~isPastZ & ~self & (ones &* 0x80)) >> 2
  }
}
