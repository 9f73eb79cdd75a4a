import OpenSSL
import Primitives

/// TLS sessions that may be resumed without checking the server again.
struct SessionCache {
  struct Session {
    let ticket: any SessionTicket
    /// When it may be used. The full handshake that it descends from sets this, and resuming never
    /// extends it.
    let trusted: ClosedRange<Timestamp>
  }

  /// The longest that a revocation, which only a full handshake can show, goes unseen.
  static let lifetime = Interval.hours(1)
  /// Servers give two tickets for each handshake, and an upstream has a few connections at most.
  private static let limit = 4

  private var sessions: [Session] = []

  mutating func add(_ session: Session) { sessions = sessions.suffix(Self.limit - 1) + [session] }

  mutating func take(at now: Timestamp) -> Session? {
    sessions.removeAll { !$0.trusted.contains(now) }
    return sessions.last?.ticket.isSingleUse == true ? sessions.removeLast() : sessions.last
  }
}
