import Primitives

/// A table from domains to values that finds a name's closest domain without allocating.
///
/// An entry takes its domain's bytes, its value, and 20 to 36 bytes more.
public struct SuffixMap<Value> {
  @usableFromInline let hash = SeededHash(seed: 0)
  @usableFromInline var keys = PackedNames()
  /// In the order of `keys`.
  @usableFromInline var values: [Value] = []
  /// Each an index into `keys`, or -1. At most a quarter are taken, so most misses read one.
  @usableFromInline var slots: [Int32] = [-1]
  /// Bit `length % 64` is set for each key, so that most suffixes are passed over unhashed.
  @usableFromInline var lengths: UInt64 = 0

  public init() {}

  @inlinable public var isEmpty: Bool { values.isEmpty }

  @inlinable public subscript(exactly name: @_addressable Name) -> Value? { value(for: name.span) }

  /// Gives a domain a value, unless it has one. Returns whether it is new.
  @discardableResult public mutating func insert(_ value: Value, for name: Name) -> Bool {
    guard slots[position(of: name.span)] < 0 else { return false }
    if (values.count + 1) * 4 > slots.count { grow() }
    slots[position(of: name.span)] = Int32(values.count)
    keys.append(name)
    values.append(value)
    lengths |= 1 &<< UInt64(name.count)
    return true
  }

  /// Changes a domain's value, which starts as `initial`.
  public mutating func update(_ name: Name, from initial: Value, _ change: (inout Value) -> Void) {
    insert(initial, for: name)
    change(&values[Int(slots[position(of: name.span)])])
  }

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
    let entry = slots[position(of: key)]
    return entry < 0 ? nil : values[Int(entry)]
  }

  /// The slot that holds `key`, or the empty one where it belongs.
  @inlinable func position(of key: Span<UInt8>) -> Int {
    var index = Int(truncatingIfNeeded: hash(key)) & (slots.count &- 1)
    while slots[index] >= 0 {
      if keys.bytes.span.extracting(keys.range(of: slots[index])).equals(key) { break }
      index = (index &+ 1) & (slots.count &- 1)
    }
    return index
  }

  private mutating func grow() {
    slots = Array(repeating: -1, count: max(slots.count * 2, 4))
    for entry in keys.indices {
      let index = position(of: keys.bytes.span.extracting(keys.range(of: entry)))
      slots[index] = entry
    }
  }
}

extension SuffixMap: Sendable where Value: Sendable {}

/// Finds whether a `SuffixMap` has any domain at or below a name, with four bytes for each domain.
/// A table of their ancestors would have up to 32 entries for the reverse name of an IPv6 address.
public struct SubtreeIndex: Sendable {
  private let keys: PackedNames
  /// The keys in the order of their bytes from the end, so that those with one suffix lie together.
  private let order: [Int32]

  public init<Value>(_ map: SuffixMap<Value>) {
    let keys = map.keys
    let bytes = keys.bytes.span
    self.keys = keys
    order = keys.indices.sorted {
      bytes.extracting(keys.range(of: $0)).precedesFromEnd(bytes.extracting(keys.range(of: $1)))
    }
  }

  public func hasDomain(within ancestor: Name) -> Bool {
    let bytes = keys.bytes.span
    var low = 0
    var high = order.count
    while low < high {
      let middle = (low + high) / 2
      if bytes.extracting(keys.range(of: order[middle])).precedesFromEnd(ancestor.span) {
        low = middle + 1
      } else {
        high = middle
      }
    }
    for entry in order[low...] {
      let key = bytes.extracting(keys.range(of: entry))
      guard key.extracting(last: ancestor.count).equals(ancestor.span) else { break }
      // The same bytes may also start in the middle of a label.
      if Name(wire: key)?.isWithin(ancestor) == true { return true }
    }
    return false
  }
}

/// Names in wire format, one after another.
@usableFromInline struct PackedNames: Sendable {
  @usableFromInline var bytes: [UInt8] = []
  /// Where each name starts, then where the last one ends.
  @usableFromInline var offsets: [Int32] = [0]

  var indices: Range<Int32> { 0..<Int32(offsets.count - 1) }

  @inlinable func range(of index: Int32) -> Range<Int> {
    Int(offsets[Int(index)])..<Int(offsets[Int(index) &+ 1])
  }

  mutating func append(_ name: Name) {
    bytes.append(name.span)
    offsets.append(Int32(bytes.count))
  }
}

extension Span<UInt8> {
  fileprivate func precedesFromEnd(_ other: Span<UInt8>) -> Bool {
    var mine = count - 1
    var theirs = other.count - 1
    while mine >= 0, theirs >= 0 {
      if self[mine] != other[theirs] { return self[mine] < other[theirs] }
      mine -= 1
      theirs -= 1
    }
    return count < other.count
  }
}
