import CText

/// The length and CRC-32 of a stream of bytes. It detects damage and edits, but not forgery.
package struct Checksum: Hashable, Sendable {
  /// The low half of the length, then the CRC.
  package private(set) var bits: UInt64

  package init(bits: UInt64 = 0) { self.bits = bits }

  package mutating func add(_ bytes: Span<UInt8>) {
    guard !bytes.isEmpty else { return }
    let crc = bytes.withUnsafeBufferPointer {
      crc32_z(uLong(bits & 0xFFFF_FFFF), $0.baseAddress, $0.count)
    }
    bits = (bits >> 32 &+ UInt64(bytes.count)) << 32 | UInt64(crc)
  }
}
