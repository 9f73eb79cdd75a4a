import DNSSEC
import Forwarding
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
  /// A connection was closed to keep a loop within its `MemoryBudget`.
  case memory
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
  package var dnssec = ValidationMetrics()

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
    dnssec.add(other.dnssec)
    for upstream in other.upstreams {
      if let index = upstreams.firstIndex(where: { $0.name == upstream.name }) {
        upstreams[index].add(upstream)
      } else {
        upstreams.append(upstream)
      }
    }
  }
}
