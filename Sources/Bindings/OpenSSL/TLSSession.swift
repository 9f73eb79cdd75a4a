import COpenSSL

/// OpenSSL's `SessionTicket`.
///
/// OpenSSL spoils a connection's session if it ends without a goodbye, which is how most idle
/// connections end. So this is always a copy, and a connection gets another.
package final class TLSSession: SessionTicket {
  let pointer: OpaquePointer

  init?(copying original: OpaquePointer?) {
    guard let copy = SSL_SESSION_dup(original) else { return nil }
    pointer = copy
  }

  deinit { SSL_SESSION_free(pointer) }

  /// A TLS 1.3 ticket is used once (RFC 8446 §C.4). TLS 1.2 gives no new one on resumption.
  package var isSingleUse: Bool { SSL_SESSION_get_protocol_version(pointer) >= TLS1_3_VERSION }
}
