import Primitives

/// One name and its rules, as indexes and the sorter store them: length, `RuleForm` bits, name.
struct Entry: ~Escapable {
  static var longest: Int { IndexLayout.entryHeaderLength + 255 }

  let bytes: Span<UInt8>

  /// The entry at an offset. Fails where the bytes end, even in the middle of one.
  @_lifetime(copy entries)
  init?(in entries: Span<UInt8>, at offset: Int) {
    guard offset < entries.count else { return nil }
    let end = offset &+ IndexLayout.entryHeaderLength &+ Int(entries[offset])
    guard end <= entries.count else { return nil }
    bytes = entries.extracting(offset..<end)
  }

  static func find(_ name: Span<UInt8>, in entries: Span<UInt8>) -> (offset: Int, forms: UInt16)? {
    var offset = 0
    while let entry = Entry(in: entries, at: offset) {
      if entry.name.count == name.count, entry.name.equals(name) { return (offset, entry.forms) }
      offset &+= entry.bytes.count
    }
    return nil
  }

  var forms: UInt16 { bytes.uint16(at: 1) }

  var name: Span<UInt8> {
    @_lifetime(copy self) get { bytes.extracting(droppingFirst: IndexLayout.entryHeaderLength) }
  }
}

/// Reads the entries in part of a store, one after another.
final class EntryReader {
  private let store: any ByteStore
  private var unread: Range<Int>
  private var buffer = ByteBuffer()
  private var offset = 0

  init(_ store: any ByteStore, range: Range<Int>) {
    self.store = store
    unread = range
  }

  /// Shows the current entry to `body`. Nil at the end.
  func peek<Value>(_ body: (Entry) throws(Failure) -> Value) throws(Failure) -> Value? {
    if buffer.count - offset < Entry.longest && !unread.isEmpty {
      buffer.removeFirst(offset)
      offset = 0
      // Small, because a merge has one reader for each of up to a thousand runs.
      let piece = unread.prefix(16384 - Entry.longest)
      try store.read(piece, into: &buffer)
      unread = piece.upperBound..<unread.upperBound
    }
    return try Self.show(buffer, at: offset, to: body)
  }

  private static func show<Value>(
    _ buffer: borrowing ByteBuffer, at offset: Int, to body: (Entry) throws(Failure) -> Value
  ) throws(Failure) -> Value? {
    guard let entry = Entry(in: buffer.span, at: offset) else { return nil }
    return try body(entry)
  }

  /// Only after `peek` has shown an entry.
  func advance() { offset += IndexLayout.entryHeaderLength + Int(buffer[offset]) }

  func readAll(_ body: (Entry) throws(Failure) -> Void) throws(Failure) {
    while try peek(body) != nil { advance() }
  }
}

/// Appends to a store in large pieces.
final class StoreWriter {
  private let store: any ByteStore
  private var buffer = ByteBuffer()

  init(_ store: any ByteStore) { self.store = store }

  func write(_ bytes: Span<UInt8>) throws(Failure) {
    buffer.append(bytes)
    if buffer.count >= 65536 { try flush() }
  }

  func flush() throws(Failure) {
    try store.append(buffer)
    buffer.removeAll()
  }
}
