import Primitives
import Resolution

/// A stretch of time, without its end.
package struct Period: Equatable, Sendable {
  package var since: Timestamp
  package var until: Timestamp

  package init(since: Timestamp, until: Timestamp) {
    self.since = since
    self.until = until
  }

  var length: Interval { until - since }
}

package struct QueryCounts: Equatable, Sendable {
  package var queries = 0
  package var blocked = 0

  package init() {}

  init(queries: Int, blocked: Int) {
    self.queries = queries
    self.blocked = blocked
  }

  package mutating func add(_ other: QueryCounts) {
    queries &+= other.queries
    blocked &+= other.blocked
  }
}

/// The queries of a period, slot by slot.
package struct Activity: Sendable {
  package var slotLength: Interval
  /// Oldest first.
  package var slots: [(start: Timestamp, counts: QueryCounts)]
  /// Kept for all clients together, so it is empty for one device.
  package var performance = Performance()
}

/// How queries were answered, as numbers that can be added up.
package struct Performance: Sendable {
  /// Fresh or stale.
  var cached = 0
  /// The queries that had to wait for an upstream, with or without success.
  var missed = 0
  var timed = 0
  var microseconds = 0
  /// How many took no longer than each of a `Histogram`'s bounds.
  var buckets = Histogram().buckets.map(\.count)

  package var cacheHitRate: Double? {
    cached + missed == 0 ? nil : Double(cached) / Double(cached + missed)
  }

  package var meanLatency: Interval? { timed == 0 ? nil : .microseconds(microseconds / timed) }

  /// The bound that 95% of the queries stayed within.
  package var usualLatency: Interval? {
    zip(Histogram().buckets, buckets).first { $1 > 0 && $1 * 100 >= timed * 95 }?.0.limit
  }
}

/// All clients' queries in twenty minutes, while they are being counted.
struct ActivitySlot {
  static var length: Interval { .minutes(20) }

  var start: Timestamp
  var counts = QueryCounts()
  var cached = 0
  var missed = 0
  var duration = Histogram()

  func contains(_ time: Timestamp) -> Bool { time >= start && time < start + Self.length }

  mutating func count(_ result: QueryResult, taking length: Interval) {
    counts.queries &+= 1
    duration.observe(length)
    switch result {
    case .blocked: counts.blocked &+= 1
    case .cached, .stale: cached &+= 1
    case .forwarded, .failed: missed &+= 1
    case .local, .refused, .malformed: break
    }
  }
}

extension Timestamp {
  func roundedDown(to step: Interval) -> Timestamp {
    Timestamp(milliseconds: milliseconds - milliseconds % step.wholeMilliseconds)
  }

  var hour: Int { milliseconds / 3_600_000 }
}
