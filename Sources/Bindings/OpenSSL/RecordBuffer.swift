import COpenSSL
import Platform

/// Gathers the TLS records that libcurl writes to one socket. It writes two for each query, and
/// this way a whole batch of queries shares one system call.
///
/// It also rations what is read between two flushes. libcurl would otherwise take in every response
/// that has arrived before it hands over the first.
package final class RecordBuffer {
  /// Holds 500 of the longest queries, because libcurl 7.88 forgets to send what it could not write.
  /// Pages that are never written cost nothing.
  private static let size = 256 << 10

  private static let readQuota: UInt64 = 128 << 10

  package let socket: Socket
  /// The socket had no room for all of the last flush.
  package private(set) var isBlocked = false
  private var buffer: OpaquePointer?
  private var source: OpaquePointer?

  package init(for socket: Socket) { self.socket = socket }

  deinit {
    BIO_free_all(buffer)
    BIO_free(source)
  }

  /// A broken socket shows when it is next read.
  package func flush() {
    renewQuota()
    guard let buffer else { return }
    isBlocked = flushOutput(buffer) == .wouldBlock
  }

  /// Call once the handshake has ended. Short of memory, the connection writes as it did before.
  func takeOutput(of connection: OpaquePointer?) {
    guard buffer == nil else { return }
    buffer = bufferOutput(of: connection, to: socket, size: Self.size)
    guard buffer != nil else { return }
    BIO_up_ref(buffer)
    takeInput(of: connection)
  }

  /// A read beyond the quota is told to try again. The socket stays readable, so the loop comes back.
  private func takeInput(of connection: OpaquePointer?) {
    source = BIO_new_socket(socket.number, BIO_NOCLOSE)
    guard let source else { return }
    renewQuota()
    BIO_set_callback_ex(source) { source, operation, _, _, _, _, result, _ in
      guard operation == BIO_CB_READ,
        BIO_number_read(source) >= UInt(bitPattern: BIO_get_callback_arg(source))
      else { return Int(result) }
      BIO_set_flags(source, BIO_FLAGS_READ | BIO_FLAGS_SHOULD_RETRY)
      return -1
    }
    BIO_up_ref(source)
    SSL_set0_rbio(connection, source)
  }

  /// The callback's argument is no pointer, but the count of bytes at which reading stops.
  private func renewQuota() {
    guard let source else { return }
    BIO_set_callback_arg(
      source, UnsafeMutablePointer(bitPattern: UInt(BIO_number_read(source) + Self.readQuota)))
  }
}
