import DNSWire
import Filtering
import Primitives
import Settings

// What the rest of the program asks of a loop's resolver, beside answering clients.
extension Resolver {
  /// Switches to a new policy without losing a query. An upstream that is passed again keeps its
  /// connections, and the cache keeps every name whose route is unchanged.
  package func adopt(_ next: Policy, upstreams: [Upstream], at now: Instant) {
    let previous = policy
    journal.flush()
    journal.context = .init(filter: next.filter, upstreams: upstreams.map(\.name))
    counters.listHits = totalListHits
    listHits = Array(repeating: 0, count: next.filter.listNames.count)
    evaluator = RuleEvaluator(next, host: host, after: evaluator)
    cache.resize(to: next.settings.cache.size / loopCount)
    if next.routing.routes != previous.routing.routes
      || next.settings.blocking.privateRelay != previous.settings.blocking.privateRelay
    {
      cache.removeAll { next.routing.fingerprint(for: $0) != previous.routing.fingerprint(for: $0) }
    }
    if next.filter !== previous.filter { judgeWaitersAgain() }
    forwarder.adopt(next, upstreams: upstreams, at: now)
  }

  /// Does what has fallen due, and asks to be woken for what comes next.
  package func advance(to now: Instant) {
    forwarder.advance(to: now)
    if let due = journal.deadline, due <= now { journal.flush() }
    if let next = forwarder.deadline { wake(next) }
    if let next = journal.deadline { wake(next) }
  }

  /// After a change of network or a resume from sleep, connections and penalties mean nothing.
  /// `isAffected` picks the upstreams.
  package func resetConnections(
    at now: Instant, where isAffected: (Upstream) -> Bool = { _ in true }
  ) {
    for upstream in forwarder.upstreams where isAffected(upstream) {
      upstream.health = UpstreamHealth()
      upstream.isLooping = false
      forwarder.reset(upstream, because: .interrupted, at: now)
    }
  }

  /// Resolves a name for pinion itself, past the rules. `completion` must not call the resolver.
  package func lookUp(
    _ question: Question, at now: Instant, completion: @escaping (Message?) -> Void
  ) {
    var message = ByteBuffer()
    question.appendQuery(id: 0, to: &message)
    guard let query = try? Query(reading: message.span) else { return completion(nil) }
    let client = Client(Endpoint(.loopbackVersion4, port: 0), channel: .tcp)
    let evaluation = Evaluation(
      client: ClientIdentity(address: client.peer.address), isExempt: true)
    var request = Request(
      query: query, client: client, evaluation: evaluation, arrival: now, isInternal: true)
    reply.begin(message.span.extracting(first: question.end), to: query)
    resolve(question, for: &request, sink: MessageSink(completion), at: now)
  }

  /// Forgets the answers for a name and those below it, or all. Returns how many.
  package func flushCache(_ name: Name? = nil) -> Int {
    cache.removeAll { $0.isWithin(name ?? .root) }
  }

  /// Hands the entries gathered so far to the query log's feed.
  package func flushQueryLog() { journal.flush() }

  package var hasWaitingClients: Bool { waiterCount > 0 }

  /// Gives every waiting client stale data or SERVFAIL, because the process is about to end.
  package func abandonClients(at now: Instant) {
    for flight in forwarder.flights.all { fail(flight, with: .timeout, from: nil, at: now) }
  }

  package var metrics: ResolverMetrics {
    var metrics = counters
    metrics.cacheEntries = cache.count
    metrics.cacheBytes = cache.byteCount
    metrics.cacheEvictions = cache.evictions
    metrics.listHits = totalListHits
    metrics.upstreams = forwarder.upstreams.map { upstream in
      var metrics = upstream.metrics
      metrics.isUp = !upstream.health.isDown
      metrics.latency = upstream.health.latency
      return metrics
    }
    return metrics
  }

  /// This loop's part of a `CacheSnapshot`.
  package func cacheEntries(at now: Instant) -> [UInt8] {
    CacheSnapshot.entries(of: cache, routing: policy.routing, at: now)
  }

  /// False if the file is damaged or of another version.
  package func restoreCache(from file: Span<UInt8>, at now: Instant) -> Bool {
    CacheSnapshot.read(file, under: policy, at: host.wallTime) {
      answer, question, options, age in
      cache.store(answer, for: question, CacheKey(question, options, hash: hash), at: now - age)
    }
  }

  private var totalListHits: [String: Int] {
    counters.listHits.merging(zip(policy.filter.listNames, listHits), uniquingKeysWith: +)
  }

  /// Group numbers and rule matches mean something only to the filter that gave them.
  private func judgeWaitersAgain() {
    for flight in forwarder.flights.all {
      for index in flight.waiters.indices where !flight.waiters[index].request.isInternal {
        var evaluation = flight.waiters[index].request.evaluation
        if evaluation.cause == .listRule { evaluation.cause = .none }
        evaluator.identify(&evaluation)
        flight.waiters[index].request.evaluation = evaluation
      }
    }
  }
}

private final class MessageSink: ReplySink {
  private let completion: (Message?) -> Void

  init(_ completion: @escaping (Message?) -> Void) { self.completion = completion }

  func deliver(_ reply: Span<UInt8>, to client: Client) { completion(try? Message(reading: reply)) }
}
