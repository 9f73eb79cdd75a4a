import Primitives

/// How many streams a QUIC connection may have open at once.
///
/// Some servers fail below the limit that they state: Knot 3.4 allows 1,024, and falls silent with
/// more than ten. So the window narrows when a busy connection dies. An outage looks the same, so it
/// widens again after a while, or when queries have to wait for it.
struct StreamWindow {
  static var widest: Int { 1024 }
  static var narrowest: Int { 8 }
  private static var memory: Interval { .minutes(5) }

  private var narrowed = widest
  private var narrowUntil = Instant(sinceBoot: .zero)

  func size(at now: Instant) -> Int { now < narrowUntil ? narrowed : Self.widest }

  mutating func connectionDied(withOpenStreams count: Int, at now: Instant) {
    guard count > Self.narrowest else { return }
    narrowed = Self.narrowest
    narrowUntil = now + Self.memory
  }

  mutating func widen() { narrowed = min(narrowed * 2, Self.widest) }
}
