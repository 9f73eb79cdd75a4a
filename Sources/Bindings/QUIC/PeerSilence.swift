import Primitives

/// Finds that a server has dropped a connection without a word.
///
/// A live one acknowledges a packet at once, however slow the answer in it is. So this need not wait as
/// long as the stall detector, and a query has time for several new connections.
package struct PeerSilence {
  /// Fewer unanswered probes (RFC 9002 §6.2) may just be loss.
  private static var probeLimit: Int { 3 }
  /// On a quick path those take a moment, for which a live server may pause.
  private static var shortest: Interval { .seconds(1) }

  private var timedSends = 0
  private var since: Instant?
  /// When the connection counts as dead, unless a packet comes first.
  package private(set) var deadline: Instant?

  package init() {}

  /// Notes that a timer has sent packets. The first time, they may only acknowledge, and need no reply.
  package mutating func timerSent(at now: Instant) {
    timedSends += 1
    if timedSends == 2 { since = now }
    guard timedSends == Self.probeLimit + 1, let since else { return }
    // The waits double, so a sixth of them is the first: time enough for the last probe's reply.
    deadline = max(since + Self.shortest, now + (now - since) / 6)
  }
}
