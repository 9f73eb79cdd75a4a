import Primitives

/// Tells a dead connection from a slow name.
///
/// A connection is dead only when nothing at all arrives. So that one slow name on an otherwise
/// quiet connection cannot look like that, an easy question is sent halfway through the wait.
struct StallWatch {
  enum Verdict { case healthy, probe, replaceConnection }

  /// Under glibc's 5 s retry, with room for a new handshake and a second attempt.
  static var patience: Interval { .seconds(2) }

  private var silentSince: Instant?
  private var hasProbed = false

  var deadline: Instant? {
    silentSince.map { $0 + (hasProbed ? Self.patience : Self.patience / 2) }
  }

  mutating func sent(at now: Instant) { silentSince = silentSince ?? now }

  mutating func heard(at now: Instant, isStillWaiting: Bool) {
    (silentSince, hasProbed) = (isStillWaiting ? now : nil, false)
  }

  mutating func verdict(at now: Instant) -> Verdict {
    guard let silentSince, let deadline, now >= deadline else { return .healthy }
    guard now - silentSince < Self.patience else {
      self = StallWatch()
      return .replaceConnection
    }
    hasProbed = true
    return .probe
  }
}
