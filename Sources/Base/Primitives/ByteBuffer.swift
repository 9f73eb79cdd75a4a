/// A growable run of bytes with one owner.
///
/// `Array` checks for sharing on every write and cannot append a `Span`. This does neither, so a
/// buffer that is emptied and reused costs no allocation. Every access is bounds-checked.
public struct ByteBuffer: ~Copyable, @unchecked Sendable {
  @usableFromInline var storage: UnsafeMutablePointer<UInt8>
  @usableFromInline var capacity: Int
  @usableFromInline var used = 0

  public init(capacity: Int = 0) {
    storage = .allocate(capacity: capacity)
    self.capacity = capacity
  }

  deinit { storage.deallocate() }

  /// The bytes that it has allocated.
  @inlinable public var footprint: Int { capacity }
  @inlinable public var count: Int { used }
  @inlinable public var isEmpty: Bool { count == 0 }

  @inlinable public var span: Span<UInt8> {
    @_lifetime(borrow self) borrowing get {
      _overrideLifetime(Span(_unsafeStart: storage, count: count), borrowing: self)
    }
  }

  /// For a buffer in a class, whose `span` the compiler often cannot keep alive for long enough.
  @inlinable public borrowing func lend<Result>(_ use: (Span<UInt8>) -> Result) -> Result {
    use(span)
  }

  @inlinable public subscript(offset: Int) -> UInt8 {
    get {
      precondition(offset >= 0 && offset < count)
      return storage[offset]
    }
    set {
      precondition(offset >= 0 && offset < count)
      storage[offset] = newValue
    }
  }

  @inlinable public mutating func append(_ byte: UInt8) {
    reserve(1)
    storage[count] = byte
    used &+= 1
  }

  @inlinable public mutating func append(_ bytes: Span<UInt8>) {
    reserve(bytes.count)
    used &+= bytes.count
    store(bytes, at: count &- bytes.count)
  }

  public mutating func append(_ text: String) {
    let bytes = Array(text.utf8)
    append(bytes.span)
  }

  public mutating func append(literal text: StaticString) {
    text.withUTF8Buffer { append($0.span) }
  }

  @inlinable public mutating func append<Number: FixedWidthInteger & BitwiseCopyable>(
    bigEndian value: Number
  ) {
    reserve(MemoryLayout<Number>.size)
    UnsafeMutableRawPointer(storage + count).storeBytes(of: value.bigEndian, as: Number.self)
    used &+= MemoryLayout<Number>.size
  }

  public mutating func append(zeros: Int) {
    reserve(zeros)
    (storage + count).initialize(repeating: 0, count: zeros)
    used &+= zeros
  }

  /// Lends `room` bytes at the end to a C function, and keeps as many as `fill` says it wrote.
  public mutating func append(upTo room: Int, _ fill: (UnsafeMutableRawPointer) -> Int) -> Int {
    reserve(room)
    let written = fill(storage + count)
    precondition(written <= room)
    used += max(written, 0)
    return written
  }

  /// Overwrites bytes that are already in the buffer.
  @inlinable public mutating func store(_ bytes: Span<UInt8>, at offset: Int) {
    precondition(offset >= 0 && bytes.count <= count &- offset)
    let target = storage + offset
    bytes.withUnsafeBufferPointer { source in
      if let start = source.baseAddress { target.update(from: start, count: source.count) }
    }
  }

  @inlinable public mutating func store<Number: FixedWidthInteger & BitwiseCopyable>(
    bigEndian value: Number, at offset: Int
  ) {
    precondition(offset >= 0 && MemoryLayout<Number>.size <= count &- offset)
    UnsafeMutableRawPointer(storage + offset).storeBytes(of: value.bigEndian, as: Number.self)
  }

  @inlinable public mutating func truncate(to length: Int) {
    precondition(length >= 0 && length <= count)
    used = length
  }

  @inlinable public mutating func removeAll() { used = 0 }

  /// Empties the buffer, and gives its memory back if a burst grew it beyond `limit`.
  public mutating func removeAll(keepingUpTo limit: Int) {
    if capacity > limit { self = ByteBuffer() } else { used = 0 }
  }

  public mutating func removeFirst(_ length: Int) {
    precondition(length >= 0 && length <= count)
    used -= length
    storage.update(from: storage + length, count: count)
  }

  /// Makes room for `extra` more bytes.
  @inlinable public mutating func reserve(_ extra: Int) {
    precondition(extra >= 0)
    if extra > capacity &- count { grow(to: count + extra) }
  }

  @inline(never)
  @usableFromInline mutating func grow(to needed: Int) {
    capacity = max(needed, capacity * 2, 64)
    let larger = UnsafeMutablePointer<UInt8>.allocate(capacity: capacity)
    larger.update(from: storage, count: count)
    storage.deallocate()
    storage = larger
  }
}
