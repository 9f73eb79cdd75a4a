import DNSWire
import Filtering
import Primitives
import Settings

/// Counts one loop's queries for the metrics, and gathers them for the query log.
struct QueryRecorder: ~Copyable {
  /// Entries from clients in `allow_clients` that earn one for a client outside it. With at most this
  /// many in hand, outsiders can be seen in the log but cannot push the others out of it.
  private static var outsiderRatio: Int { 20 }

  private var outsiderCredit = outsiderRatio * outsiderRatio
  private var counters = ResolverMetrics()
  /// Hits since the filter was adopted, by index into its lists.
  private var listHits: [Int] = []
  private var listNames: [String] = []
  private var privacy: LogPrivacy?
  private var ignored = SuffixMap<Void>()
  private var buffer: QueryLogBuffer
  private let host: any HostState
  private let wake: (Instant) -> Void

  init(feed: QueryFeed?, host: any HostState, wake: @escaping (Instant) -> Void) {
    buffer = QueryLogBuffer(feed: feed, context: .init(filter: .empty, upstreams: []))
    self.host = host
    self.wake = wake
  }

  var metrics: ResolverMetrics {
    var metrics = counters
    metrics.listHits.merge(zip(listNames, listHits), uniquingKeysWith: +)
    return metrics
  }

  mutating func adopt(_ policy: Policy, upstreams: [String]) {
    buffer.flush()
    ignored = SuffixMap()
    for domain in policy.settings.queryLog.ignored { ignored.insert((), for: domain.name) }
    buffer.context = QueryBatch.Context(
      filter: policy.filter, upstreams: upstreams, ignoresNames: !ignored.isEmpty)
    counters = metrics
    listNames = policy.filter.listNames
    listHits = Array(repeating: 0, count: listNames.count)
    privacy = policy.logging
  }

  mutating func record(_ request: @_addressable Request, _ outcome: Outcome, at now: Instant) {
    count(outcome.result, duration: now - request.evaluation.time)
    if let match = request.evaluation.match { listHits[match.list] &+= 1 }
    guard let privacy else { return }
    if request.evaluation.cause == .accessList {
      guard outsiderCredit >= Self.outsiderRatio else { return }
      outsiderCredit -= Self.outsiderRatio
    } else {
      outsiderCredit = min(outsiderCredit + 1, Self.outsiderRatio * Self.outsiderRatio)
    }
    if buffer.deadline == nil { wake(buffer.begin(at: now, wallTime: host.wallTime)) }
    let isIgnored = !ignored.isEmpty && ignored.closest(to: request.query.question.name) != nil
    buffer.add(request, outcome, privacy: isIgnored ? .ignored : privacy, at: now)
  }

  mutating func count(_ result: QueryResult, duration: Interval) {
    counters[result] &+= 1
    counters.duration.observe(duration)
  }

  mutating func count(_ limit: Limit) { counters.limitHits[limit, default: 0] += 1 }

  mutating func advance(to now: Instant) {
    guard let due = buffer.deadline else { return }
    if due <= now { flush() } else { wake(due) }
  }

  mutating func flush() { buffer.flush() }
}
