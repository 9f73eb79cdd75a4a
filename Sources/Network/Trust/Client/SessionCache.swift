import COpenSSL
import Primitives

/// TLS sessions that may be resumed without checking the server again.
struct SessionCache {
  final class Session {
    let pointer: OpaquePointer
    /// Set by the full handshake that the session descends from; resuming never extends it.
    let trusted: ClosedRange<Timestamp>

    /// OpenSSL spoils a connection's session if it ends without a goodbye, which is how most idle
    /// connections end. So the cache and a connection never hold the same object.
    init?(copying original: OpaquePointer?, trusted: ClosedRange<Timestamp>) {
      guard let copy = SSL_SESSION_dup(original) else { return nil }
      pointer = copy
      self.trusted = trusted
    }

    deinit { SSL_SESSION_free(pointer) }
  }

  /// The longest that a revocation, which only a full handshake can show, goes unseen.
  static let lifetime = Interval.hours(1)
  /// Servers give two tickets for each handshake, and an upstream has a few connections at most.
  private static let limit = 4

  private var sessions: [Session] = []

  mutating func add(_ session: Session) { sessions = sessions.suffix(Self.limit - 1) + [session] }

  mutating func take(at now: Timestamp) -> Session? {
    sessions.removeAll { !$0.trusted.contains(now) }
    guard let newest = sessions.last else { return nil }
    // A TLS 1.3 ticket is used once (RFC 8446, C.4). TLS 1.2 gives no new one on resumption.
    if SSL_SESSION_get_protocol_version(newest.pointer) >= TLS1_3_VERSION {
      return sessions.removeLast()
    }
    return Session(copying: newest.pointer, trusted: newest.trusted)
  }
}
