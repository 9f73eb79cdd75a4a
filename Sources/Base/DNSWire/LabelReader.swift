import Primitives

/// Walks the labels of a name in a message, following compression pointers (RFC 1035 §4.1.4).
struct LabelReader {
  /// Where the name ends in the message. Known once `next` has returned nil.
  private(set) var end = 0
  private(set) var position: Int
  /// A pointer must lead before everything read so far, which rules out loops.
  private var earliest: Int
  /// What a pointer leads to must also end before that, so that cutting a message short never
  /// damages a name in the part that stays.
  private var limit = Int.max
  private var length = 1
  private var pointers = 0

  init(at offset: Int) {
    position = offset
    earliest = offset
  }

  /// The bytes of the next label, or nil at the root. `onPointer` gets each pointer's offset.
  @inline(always)
  mutating func next(in message: Span<UInt8>, onPointer: (Int) -> Void = { _ in })
    throws(WireError) -> Range<Int>?
  {
    while true {
      let available = min(limit, message.count)
      guard position < available else { throw .cutOff(at: position) }
      let head = Int(message[position])
      if head == 0 {
        if end == 0 { end = position &+ 1 }
        return nil
      }
      if head <= Name.maximumLabelLength {
        length &+= head &+ 1
        guard length <= Name.maximumLength else { throw .nameTooLong(at: position) }
        position &+= head &+ 1
        guard position < available else { throw .cutOff(at: position) }
        return position &- head..<position
      }
      guard head >= 0xC0 else { throw .unknownLabelType(at: position) }
      guard position &+ 2 <= available else { throw .cutOff(at: position) }
      let target = Int(message.uint16(at: position) & 0x3FFF)
      // No name has more than 127 labels, so none needs more pointers than that.
      pointers &+= 1
      guard target >= Header.length, target < earliest, pointers <= 127 else {
        throw .badPointer(at: position)
      }
      if end == 0 { end = position &+ 2 }
      onPointer(position)
      limit = earliest
      earliest = target
      position = target
    }
  }
}

extension Span<UInt8> {
  /// Checks the name at `offset`, and returns where it ends.
  func endOfName(at offset: Int) throws(WireError) -> Int {
    var labels = LabelReader(at: offset)
    while try labels.next(in: self) != nil {}
    return labels.end
  }

  /// The same, and refuses a name that is made of any bytes for which `isForbidden` holds.
  func endOfName(at offset: Int, avoiding isForbidden: (Range<Int>) -> Bool) throws(WireError)
    -> Int
  {
    var labels = LabelReader(at: offset)
    var isBad = false
    while let label = try labels.next(
      in: self, onPointer: { isBad = isBad || isForbidden($0..<$0 &+ 2) })
    {
      isBad = isBad || isForbidden(label.lowerBound &- 1..<label.upperBound)
    }
    guard !isBad, !isForbidden(labels.position..<labels.position &+ 1) else {
      throw .badPointer(at: offset)
    }
    return labels.end
  }
}

extension ByteBuffer {
  /// Appends the name at `offset` in `message` without compression, and returns where it ended.
  mutating func appendName(from message: Span<UInt8>, at offset: Int) throws(WireError) -> Int {
    var labels = LabelReader(at: offset)
    while let label = try labels.next(in: message) {
      append(message.extracting(label.lowerBound - 1..<label.upperBound))
    }
    append(0)
    return labels.end
  }
}
