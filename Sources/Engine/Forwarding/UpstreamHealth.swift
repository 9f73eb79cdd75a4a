import Primitives

/// How well an upstream has been doing, and so how much to expect of it.
struct UpstreamHealth {
  /// Failed queries in a row that take an upstream down. One 429 or one dead name is not an outage.
  private static var maxFailures: Int { 3 }
  /// After this long a measurement says little, and a failure counts half.
  private static var memory: Interval { .seconds(30) }

  /// Smoothed as TCP smooths its round trip (RFC 6298).
  private(set) var latency: Interval?
  private(set) var consecutiveFailures = 0
  private var deviation = Interval.zero
  private var measuredAt: Instant?
  private var failureRate = 0.0
  private var failedAt = Instant(sinceBoot: .zero)
  private var probeDue = Instant(sinceBoot: .zero)
  private var probeSpacing = Interval.zero

  var isDown: Bool { consecutiveFailures >= Self.maxFailures }

  /// How long to wait before also asking another upstream. A name that the upstream has to look up
  /// itself often takes 200 ms, however near it is.
  var hedgeDelay: Interval {
    guard let latency else { return .milliseconds(500) }
    return min(max(latency * 2 + deviation * 4, .milliseconds(200)), .seconds(1))
  }

  /// The time that a query can be expected to take. Zero before the first, so each upstream gets one.
  func cost(at now: Instant) -> Interval {
    (latency ?? .zero) + .microseconds(Int(failureRate(at: now) * 500_000))
  }

  func isMeasurementOld(at now: Instant) -> Bool {
    measuredAt.map { now - $0 > Self.memory } ?? false
  }

  mutating func answered(after elapsed: Interval, at now: Instant) {
    measure(elapsed, at: now)
    failureRate *= 15 / 16
    consecutiveFailures = 0
    probeSpacing = .zero
  }

  /// An upstream that was asked later answered first.
  mutating func wasOvertaken(after elapsed: Interval, at now: Instant) {
    if elapsed > latency ?? .zero { measure(elapsed, at: now) }
    failed(isDecisive: false, at: now)
  }

  mutating func failed(isDecisive: Bool, at now: Instant) {
    failureRate = failureRate(at: now) * 15 / 16 + 1 / 16
    failedAt = now
    let wasDown = isDown
    consecutiveFailures =
      isDecisive ? max(consecutiveFailures + 1, Self.maxFailures) : consecutiveFailures + 1
    if isDown, !wasDown { postponeProbe(from: now) }
  }

  mutating func answeredProbe() { consecutiveFailures = 0 }

  /// Whether a probe should go out now. They come ever more slowly, up to two seconds apart.
  mutating func claimProbe(at now: Instant) -> Bool {
    guard isDown, now >= probeDue else { return false }
    postponeProbe(from: now)
    return true
  }

  private mutating func postponeProbe(from now: Instant) {
    probeSpacing = min(max(probeSpacing * 2, .milliseconds(250)), .seconds(2))
    probeDue = now + probeSpacing
  }

  private func failureRate(at now: Instant) -> Double {
    guard failureRate > 0 else { return 0 }
    return failureRate
      / Double(1 << min(max((now - failedAt).nanoseconds, 0) / Self.memory.nanoseconds, 30))
  }

  private mutating func measure(_ elapsed: Interval, at now: Instant) {
    defer { measuredAt = now }
    guard let known = latency else {
      latency = elapsed
      deviation = elapsed / 2
      return
    }
    // One slow name says little about the upstream, so no sample counts for more than this.
    let error = min(elapsed, known * 4 + .milliseconds(20)) - known
    deviation += (max(error, .zero - error) - deviation) / 4
    latency = known + (isMeasurementOld(at: now) ? error / 2 : error / 8)
  }
}
