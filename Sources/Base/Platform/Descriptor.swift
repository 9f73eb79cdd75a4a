import Glibc
import Primitives

/// Owns a file descriptor, and closes it when released.
package final class Descriptor: Sendable {
  package let number: Int32

  package init(_ number: Int32) { self.number = number }

  deinit { close(number) }

  /// Appends up to `limit` bytes. Returns 0 at the end.
  package func read(into buffer: inout ByteBuffer, limit: Int) throws(SystemError) -> Int {
    try systemCall { buffer.append(upTo: limit) { Glibc.read(number, $0, limit) } }
  }

  /// Writes everything, on a descriptor that blocks.
  package func writeAll(_ bytes: Span<UInt8>) throws(SystemError) {
    try writeFully(bytes, to: number)
  }

  /// For a descriptor that does not block, where it only matters that something came.
  func discardInput(messages: Int = 256) {
    var buffer = ByteBuffer()
    for _ in 0..<messages {
      guard (try? read(into: &buffer, limit: 8192)) != nil else { return }
      buffer.removeAll()
    }
  }
}

func writeFully(_ bytes: Span<UInt8>, to descriptor: Int32) throws(SystemError) {
  var done = 0
  while done < bytes.count {
    done += try systemCall {
      bytes.extracting(droppingFirst: done).withUnsafeBytes {
        write(descriptor, $0.baseAddress, $0.count)
      }
    }
  }
}
