import Primitives

/// When one subscription is next downloaded.
struct RefreshPlan {
  /// Short, because at boot the network often comes up just after pinion.
  private static let firstRetry = Interval.seconds(2)
  private static let longestRetry = Interval.hours(1)

  /// Since the process started.
  private(set) var failures = 0
  private var failuresInARow = 0
  /// When it was last checked, if ever.
  private var lastAttempt: Instant?
  /// Shortens each wait by up to a tenth, so that machines started together drift apart.
  private var jitterPerMille: Int

  /// `age` is the time since the last successful check, by the wall clock. A negative one means
  /// that the clock was wrong then or is wrong now.
  init(age: Interval?, now: Instant, using random: inout some RandomNumberGenerator) {
    lastAttempt = age.flatMap { $0 < .zero ? nil : now - min($0, .longest) }
    jitterPerMille = .random(in: 0...100, using: &random)
  }

  mutating func finished(
    isSuccess: Bool, at now: Instant, using random: inout some RandomNumberGenerator
  ) {
    lastAttempt = now
    failures += isSuccess ? 0 : 1
    failuresInARow = isSuccess ? 0 : failuresInARow + 1
    jitterPerMille = .random(in: 0...100, using: &random)
  }

  /// The next download, if any: with a `refresh` of zero, a list at hand is updated only on request.
  func due(refresh: Interval, now: Instant) -> Instant? {
    guard let lastAttempt else { return now }
    var wait = refresh > .zero ? refresh : nil
    if failuresInARow > 0 {
      let backOff = min(Self.firstRetry * (1 << min(failuresInARow - 1, 20)), Self.longestRetry)
      wait = min(wait ?? backOff, backOff)
    }
    return wait.map { lastAttempt + ($0 - $0 / 1000 * jitterPerMille) }
  }
}
