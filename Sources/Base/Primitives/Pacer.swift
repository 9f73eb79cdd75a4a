/// Lets a burst of events through at once, and after that one each `spacing`: a token bucket, kept as
/// the time at which it would be full again.
package struct Pacer: Sendable {
  private let burst: Int
  private let spacing: Interval
  private var fullAt = Instant(sinceBoot: .zero)

  package init(burst: Int, spacing: Interval) {
    self.burst = burst
    self.spacing = spacing
  }

  /// The first moment at or after `time` for another event.
  package func next(from time: Instant) -> Instant { max(time, fullAt - spacing * (burst - 1)) }

  package mutating func record(at now: Instant) { fullAt = max(fullAt, now) + spacing }
}
