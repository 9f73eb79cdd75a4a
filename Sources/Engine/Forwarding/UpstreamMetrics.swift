import Primitives

/// One upstream's counters on one loop, or the sum of several.
package struct UpstreamMetrics: Sendable {
  package var name: String
  package var isUp = true
  /// Smoothed. Nil before the first answer.
  package var latency: Interval?
  package var queries = 0
  package var pinFailures = 0
  /// By `reason`.
  package var errors: [String: Int] = [:]
  /// What went wrong last, if nothing has gone right since.
  package var lastError: String?
  /// Whether a captive portal could be the cause of that.
  package var suggestsPortal = false
  package var connectDuration = Histogram()
  package var tlsDuration = Histogram()
  package var queryDuration = Histogram()

  package init(name: String) { self.name = name }

  package mutating func add(_ other: UpstreamMetrics) {
    // A loop that has not met an outage yet must not hide it.
    isUp = isUp && other.isUp
    latency = other.queries > queries ? other.latency ?? latency : latency ?? other.latency
    queries += other.queries
    pinFailures += other.pinFailures
    errors.merge(other.errors, uniquingKeysWith: +)
    lastError = lastError ?? other.lastError
    suggestsPortal = suggestsPortal || other.suggestsPortal
    connectDuration.add(other.connectDuration)
    tlsDuration.add(other.tlsDuration)
    queryDuration.add(other.queryDuration)
  }
}
