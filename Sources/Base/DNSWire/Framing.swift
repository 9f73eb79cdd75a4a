import Primitives

extension Span<UInt8> {
  /// Passes each whole message of a stream, where two bytes of length precede it (RFC 1035 §4.2.2),
  /// to `take` until that returns false. Returns how many bytes that used.
  @inlinable public func takeFrames(_ take: (Span<UInt8>) -> Bool) -> Int {
    var used = 0
    while count - used >= 2, case let end = used + 2 + Int(uint16(at: used)), end <= count {
      let wantsMore = take(extracting(used + 2..<end))
      used = end
      guard wantsMore else { break }
    }
    return used
  }
}
