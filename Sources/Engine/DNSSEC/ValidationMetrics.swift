/// What one loop's validator has found, or the sum of several.
package struct ValidationMetrics: Sendable {
  package var secure = 0
  package var insecure = 0
  package var bogus = 0
  /// Why a trust anchor's own keys last failed, unless they have held since. Every name below fails.
  package var anchorFailure: ValidationFailure?

  package init() {}

  package mutating func add(_ other: ValidationMetrics) {
    secure += other.secure
    insecure += other.insecure
    bogus += other.bogus
    anchorFailure = anchorFailure ?? other.anchorFailure
  }
}
