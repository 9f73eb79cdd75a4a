import Primitives
import Synchronization

/// A file, or memory that stands in for one. It keeps this target free of I/O.
package protocol ByteStore: AnyObject, Sendable {
  var count: Int { get }

  func append(_ bytes: Span<UInt8>) throws(Failure)

  /// Appends all of `range` to `buffer`. Any number of threads may do so at once.
  func read(_ range: Range<Int>, into buffer: inout ByteBuffer) throws(Failure)

  /// Makes a range readable in place. What is read there counts as resident memory.
  func share(_ range: Range<Int>) throws(Failure) -> SharedBytes

  /// Gives the memory behind shared bytes back to the system. It returns if they are read again.
  func releasePages(of bytes: SharedBytes)
}

extension ByteStore {
  func append(_ buffer: borrowing ByteBuffer) throws(Failure) { try append(buffer.span) }

  package func readPieces(_ range: Range<Int>, _ body: (Span<UInt8>) throws(Failure) -> Void)
    throws(Failure)
  {
    let size = 65536
    var buffer = ByteBuffer(capacity: min(size, range.count))
    for start in stride(from: range.lowerBound, to: range.upperBound, by: size) {
      buffer.removeAll()
      try read(start..<min(start + size, range.upperBound), into: &buffer)
      try body(buffer.span)
    }
  }
}

/// For inline rules and the embedded lists.
package final class MemoryStore: ByteStore {
  private let content: Mutex<[UInt8]>

  package init(_ bytes: [UInt8] = []) { content = Mutex(bytes) }

  package var count: Int { content.withLock { $0.count } }

  package func append(_ bytes: Span<UInt8>) {
    let copy = Array(bytes)
    content.withLock { $0 += copy }
  }

  package func read(_ range: Range<Int>, into buffer: inout ByteBuffer) throws(Failure) {
    let bytes = content.withLock { $0 }
    guard range.upperBound <= bytes.count else { throw Failure("it is cut off") }
    buffer.append(bytes.span.extracting(range))
  }

  package func share(_ range: Range<Int>) throws(Failure) -> SharedBytes {
    var buffer = ByteBuffer()
    try read(range, into: &buffer)
    return SharedBytes(copying: buffer.span)
  }

  package func releasePages(of bytes: SharedBytes) {}
}
