import Primitives

/// How many streams a QUIC connection may have open at once.
///
/// Some servers fail below the limit that they state: Knot 3.4 allows 1,024, and falls silent with
/// more than ten, counted from the oldest that is open. So the window narrows when a busy connection
/// dies. An outage looks the same, so it widens again after a while, or when queries have to wait for it.
struct StreamWindow {
  static var widest: Int { 1024 }
  static var narrowest: Int { 8 }
  /// A query that has waited longer is for a slow name, and must not hold the others up.
  static var promptAnswer: Interval { .milliseconds(200) }
  private static var memory: Interval { .minutes(5) }

  private var narrowed = widest
  private var narrowUntil = Instant(sinceBoot: .zero)

  /// How much of the narrowest window some open streams take: all from the oldest that should be
  /// answered soon. Streams are numbered from 0.
  static func span(
    of open: some Sequence<(number: Int, started: Instant)>, next: Int, at now: Instant
  ) -> Int {
    let recent = open.lazy.filter { now - $0.started < promptAnswer }
    return next - (recent.map(\.number).min() ?? next)
  }

  func size(at now: Instant) -> Int { now < narrowUntil ? narrowed : Self.widest }

  mutating func connectionDied(withOpenStreams count: Int, at now: Instant) {
    guard count > Self.narrowest else { return }
    narrowed = Self.narrowest
    narrowUntil = now + Self.memory
  }

  mutating func widen() { narrowed = min(narrowed * 2, Self.widest) }
}
