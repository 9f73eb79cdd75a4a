// Checked, allocation-free reading of bytes. Each traps when out of bounds, so a parser compares
// offsets with `count` first.
extension Span<UInt8> {
  package func uint16(at offset: Int) -> UInt16 { UInt16(bigEndian: load(at: offset)) }
  package func uint32(at offset: Int) -> UInt32 { UInt32(bigEndian: load(at: offset)) }
  package func uint64(at offset: Int) -> UInt64 { UInt64(bigEndian: load(at: offset)) }

  /// Reads a number in this machine's byte order.
  package func load<Number: FixedWidthInteger & BitwiseCopyable>(at offset: Int) -> Number {
    bytes.unsafeLoadUnaligned(fromByteOffset: offset, as: Number.self)
  }

  package func equals(_ other: Span<UInt8>) -> Bool {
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

extension [UInt8] {
  package init(_ bytes: Span<UInt8>) { self = bytes.withUnsafeBufferPointer { Array($0) } }
}

extension String {
  /// Decodes UTF-8, with a replacement character for each invalid sequence.
  package init(decoding bytes: Span<UInt8>) {
    self = bytes.withUnsafeBufferPointer { String(decoding: $0, as: UTF8.self) }
  }
}

extension UInt8 {
  /// DNS folds the case of ASCII letters only (RFC 4343).
  package var lowercased: UInt8 { self &- 0x41 < 26 ? self | 0x20 : self }
  package var isDigit: Bool { self &- 0x30 < 10 }
  package var isLetter: Bool { (self | 0x20) &- 0x61 < 26 }
}
