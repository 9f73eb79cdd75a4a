import Primitives

/// How a query ended. Each counts as exactly one of these.
package enum QueryResult: UInt8, CaseIterable, Sendable {
  case forwarded, cached, stale, blocked, local, refused, failed, malformed

  package var name: String {
    ["forwarded", "cached", "stale", "blocked", "local", "refused", "failed", "malformed"][
      Int(rawValue)]
  }
}

/// A bound that turned work away. The raw value is the `limit` label in the metrics.
package enum Limit: String, CaseIterable, Sendable {
  case inFlight = "in_flight"
  case waiters
  case clientRate = "client_rate"
  case tcpConnections = "tcp_connections"
  /// A DoH client was too slow, sent too much or cancelled too often.
  case dohRequests = "doh_requests"
}

package struct Histogram: Sendable {
  /// The buckets' upper bounds in microseconds: from a cache hit to the default timeout and beyond.
  private static let limits: InlineArray<13, Int> = [
    500, 1000, 2500, 5000, 10000, 25000, 50000, 100_000, 250_000, 500_000, 1_000_000, 2_500_000,
    5_000_000,
  ]

  private var counts = InlineArray<14, Int>(repeating: 0)
  /// In seconds.
  package private(set) var sum = 0.0

  package init() {}

  package var count: Int { counts.indices.reduce(0) { $0 + counts[$1] } }
  package var mean: Interval? {
    count == 0 ? nil : Interval(nanoseconds: Int(sum / Double(count) * 1e9))
  }

  /// Each bound with the number of observations up to it, as Prometheus wants them.
  package var buckets: [(limit: Interval, count: Int)] {
    var total = 0
    return Self.limits.indices.map { index in
      total += counts[index]
      return (.microseconds(Self.limits[index]), total)
    }
  }

  package mutating func observe(_ duration: Interval) {
    var index = 0
    while index < Self.limits.count, duration.nanoseconds > Self.limits[index] &* 1000 {
      index &+= 1
    }
    counts[index] &+= 1
    sum += duration.inSeconds
  }

  package mutating func add(_ other: Histogram) {
    for index in counts.indices { counts[index] += other.counts[index] }
    sum += other.sum
  }
}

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
  package var connectDuration = Histogram()
  package var tlsDuration = Histogram()
  package var queryDuration = Histogram()

  package init(name: String) { self.name = name }

  fileprivate mutating func add(_ other: UpstreamMetrics) {
    // A loop that has not met an outage yet must not hide it.
    isUp = isUp && other.isUp
    latency = other.queries > queries ? other.latency ?? latency : latency ?? other.latency
    queries += other.queries
    pinFailures += other.pinFailures
    errors.merge(other.errors, uniquingKeysWith: +)
    lastError = lastError ?? other.lastError
    connectDuration.add(other.connectDuration)
    tlsDuration.add(other.tlsDuration)
    queryDuration.add(other.queryDuration)
  }
}

/// One loop's counters, or the sum of several.
package struct ResolverMetrics: Sendable {
  private var results = InlineArray<8, Int>(repeating: 0)
  package var duration = Histogram()
  package var cacheEntries = 0
  package var cacheBytes = 0
  package var cacheEvictions = 0
  /// Queries that a list's rule decided, by the list's name.
  package var listHits: [String: Int] = [:]
  package var limitHits: [Limit: Int] = [:]
  package var upstreams: [UpstreamMetrics] = []

  package init() {}

  package subscript(result: QueryResult) -> Int {
    get { results[Int(result.rawValue)] }
    set { results[Int(result.rawValue)] = newValue }
  }

  package mutating func add(_ other: ResolverMetrics) {
    for index in results.indices { results[index] += other.results[index] }
    duration.add(other.duration)
    cacheEntries += other.cacheEntries
    cacheBytes += other.cacheBytes
    cacheEvictions += other.cacheEvictions
    listHits.merge(other.listHits, uniquingKeysWith: +)
    limitHits.merge(other.limitHits, uniquingKeysWith: +)
    for upstream in other.upstreams {
      if let index = upstreams.firstIndex(where: { $0.name == upstream.name }) {
        upstreams[index].add(upstream)
      } else {
        upstreams.append(upstream)
      }
    }
  }
}
