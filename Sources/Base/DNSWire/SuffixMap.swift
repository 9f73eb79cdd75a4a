import Primitives

/// A fixed table from domains to values that finds a name's closest domain without allocating.
public struct SuffixMap<Value> {
  @usableFromInline struct Slot: Sendable {
    @usableFromInline var keyStart: Int32 = 0
    @usableFromInline var keyLength: Int32 = 0
    @usableFromInline var value: Int32 = 0
  }

  @usableFromInline let hash = SeededHash(seed: 0)
  @usableFromInline var keys: [UInt8] = []
  @usableFromInline var slots: [Slot]
  @usableFromInline var values: [Value] = []
  /// Bit `length % 64` is set for each key, so that most suffixes are passed over unhashed.
  @usableFromInline var lengths: UInt64 = 0

  public init(_ entries: [Name: Value] = [:]) {
    var capacity = 2
    while capacity < entries.count * 4 { capacity *= 2 }
    slots = Array(repeating: Slot(), count: capacity)
    for (name, value) in entries {
      let index = position(of: name.span)
      slots[index] = Slot(
        keyStart: Int32(keys.count), keyLength: Int32(name.count), value: Int32(values.count))
      keys += Array(name.span)
      values.append(value)
      lengths |= 1 &<< UInt64(name.count)
    }
  }

  @inlinable public var isEmpty: Bool { values.isEmpty }

  public subscript(exactly name: Name) -> Value? { value(for: name.span) }

  /// The value of the longest domain that is `name` or lies above it, among those it accepts.
  @inlinable @inline(always) public func closest(
    to name: @_addressable Name,
    where accepts: (_ value: Value, _ isExact: Bool) -> Bool = { _, _ in true }
  ) -> Value? {
    guard lengths != 0 else { return nil }
    let bytes = name.span
    var offset = 0
    while offset < bytes.count {
      if let value = value(for: bytes.extracting(droppingFirst: offset)),
        accepts(value, offset == 0)
      {
        return value
      }
      offset &+= Int(bytes[offset]) &+ 1
    }
    return nil
  }

  @inlinable func value(for key: Span<UInt8>) -> Value? {
    guard lengths &>> UInt64(truncatingIfNeeded: key.count) & 1 == 1 else { return nil }
    let slot = slots[position(of: key)]
    return slot.keyLength == 0 ? nil : values[Int(slot.value)]
  }

  /// The slot that holds `key`, or the empty one where it belongs.
  @inlinable func position(of key: Span<UInt8>) -> Int {
    var index = Int(truncatingIfNeeded: hash(key)) & (slots.count &- 1)
    while slots[index].keyLength != 0 {
      let start = Int(slots[index].keyStart)
      if keys.span.extracting(start..<start &+ Int(slots[index].keyLength)).equals(key) { break }
      index = (index &+ 1) & (slots.count &- 1)
    }
    return index
  }
}

extension SuffixMap: Sendable where Value: Sendable {}
