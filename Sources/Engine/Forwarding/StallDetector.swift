import Primitives

/// Tells a dead connection from a slow name and from a slow path.
///
/// A connection is dead only when nothing at all arrives. So that one slow name on an otherwise
/// quiet connection cannot look like that, an easy question is sent halfway through the wait.
///
/// The wait doubles each time it runs out, as TCP's does (RFC 6298 §5.5), and halves again while
/// things are quick. Connecting has a wait of its own, which may outlast the queries that began it.
struct StallDetector {
  enum Verdict {
    case healthy, probe
    case replaceConnection(silentFor: Interval)
  }

  private struct Timeout {
    /// Under glibc's 5 s retry, with room for a new handshake and a second attempt.
    private static var shortest: Interval { .seconds(2) }

    var length = shortest

    mutating func ranOut(limit: Interval) { length = max(min(length * 2, limit), Self.shortest) }

    mutating func finished(after elapsed: Interval) {
      if elapsed * 4 < length { length = max(length / 2, Self.shortest) }
    }
  }

  /// Unless `timeout` is longer. A dead path looks like a slow one, so this also delays a recovery.
  private static var longestConnect: Interval { .seconds(8) }

  private var response = Timeout()
  private var connect = Timeout()
  private var connectingSince: Instant?
  private var silentSince: Instant?
  private var hasProbed = false
  private var hasLostRace = false

  var deadline: Instant? {
    silentSince.map {
      $0
        + (connectingSince != nil
          ? connect.length : hasProbed ? response.length : response.length / 2)
    }
  }

  /// Starts both waits at this length.
  mutating func allow(_ length: Interval) {
    response.length = length
    connect.length = length
  }

  mutating func sent(at now: Instant) { silentSince = silentSince ?? now }

  /// Notes that a query was answered elsewhere. Its link may no longer listen for the answer, so the
  /// silence proves nothing, and the probe gets a whole wait of its own.
  mutating func lostRace() { hasLostRace = true }

  mutating func beganConnecting(at now: Instant, allowing least: Interval) {
    connectingSince = now
    connect.length = max(connect.length, least)
  }

  /// Notes that connecting has ended, in success or in failure.
  mutating func endedConnecting(isConnected: Bool, at now: Instant) {
    if let since = connectingSince.take(), isConnected { connect.finished(after: now - since) }
  }

  mutating func answered(after elapsed: Interval) { response.finished(after: elapsed) }

  mutating func heard(at now: Instant, isStillWaiting: Bool) {
    silentSince = isStillWaiting || connectingSince != nil ? now : nil
    hasLostRace = false
    hasProbed = false
  }

  /// Stops waiting, because the connection has been dropped.
  mutating func disconnected() {
    connectingSince = nil
    silentSince = nil
    hasLostRace = false
    hasProbed = false
  }

  /// `queryTimeout` bounds the wait for a response, since no query could use a longer one.
  mutating func verdict(at now: Instant, queryTimeout: Interval) -> Verdict {
    guard let silentSince, let deadline, now >= deadline else { return .healthy }
    let length = connectingSince == nil ? response.length : connect.length
    guard now - silentSince >= length else {
      hasProbed = true
      if hasLostRace { self.silentSince = now }
      return .probe
    }
    if connectingSince == nil {
      response.ranOut(limit: queryTimeout)
    } else {
      connect.ranOut(limit: max(Self.longestConnect, queryTimeout))
    }
    return .replaceConnection(silentFor: length)
  }
}
