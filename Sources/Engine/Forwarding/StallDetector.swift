import Primitives

/// Tells a dead connection from a slow name.
///
/// A connection is dead only when nothing at all arrives. So that one slow name on an otherwise
/// quiet connection cannot look like that, an easy question is sent halfway through the wait.
struct StallDetector {
  enum Verdict { case healthy, probe, replaceConnection }

  /// Under glibc's 5 s retry, with room for a new handshake and a second attempt.
  static var timeout: Interval { .seconds(2) }

  private var silentSince: Instant?
  private var hasProbed = false

  var deadline: Instant? {
    silentSince.map { $0 + (hasProbed ? Self.timeout : Self.timeout / 2) }
  }

  mutating func sent(at now: Instant) { silentSince = silentSince ?? now }

  mutating func heard(at now: Instant, isStillWaiting: Bool) {
    silentSince = isStillWaiting ? now : nil
    hasProbed = false
  }

  mutating func verdict(at now: Instant) -> Verdict {
    guard let silentSince, let deadline, now >= deadline else { return .healthy }
    guard now - silentSince < Self.timeout else {
      self = StallDetector()
      return .replaceConnection
    }
    hasProbed = true
    return .probe
  }
}
