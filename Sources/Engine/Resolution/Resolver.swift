import DNSSEC
import DNSWire
import Forwarding
import Primitives
import Settings

/// One loop's `Pipeline` and `Forwarder`, and what the rest of the program asks of them.
///
/// It does no I/O: time is a parameter, and bytes leave through a `ReplySink` or an `UpstreamLink`.
package final class Resolver {
  /// Validated keys get an eighth of `cache.size`.
  private static var keyCacheDivisor: Int { 8 }

  package let forwarder: Forwarder
  private var pipeline: Pipeline
  /// What the pipeline asks while nothing is validated.
  private let unvalidated: any DNSHandle
  /// Made when a policy first asks for validation.
  private var validator: Validator?
  private let host: any HostState
  private let wake: (Instant) -> Void
  /// How many loops share the cache's size and the limit on queries in flight.
  private let loopCount: Int
  /// What listeners count. It is apart from the pipeline, since they may count while it delivers.
  private var listenerLimitHits: [Limit: Int] = [:]
  private var finishedLookUps: [() -> Void] = []

  /// Makes a resolver, which refuses every name until it adopts a policy.
  ///
  /// - Parameters:
  ///   - seed: a secret, which keeps clients from aiming names at one bucket of the cache.
  ///   - wrap: gives a handle to ask in the forwarder's place.
  ///   - wake: asks for `advance` to be called no later than the time that it gets.
  package init(
    host: any HostState, seed: UInt64, feed: QueryFeed? = nil, loopCount: Int = 1,
    wrap: (Forwarder) -> any DNSHandle = { $0 }, wake: @escaping (Instant) -> Void
  ) {
    var settings = Settings()
    settings.upstreams = []
    self.host = host
    self.wake = wake
    self.loopCount = loopCount
    forwarder = Forwarder(wake: wake)
    unvalidated = wrap(forwarder)
    pipeline = Pipeline(
      RuleEvaluator(Policy(settings), host: host),
      recorder: QueryRecorder(feed: feed, host: host, wake: wake),
      upstreams: unvalidated, seed: seed, wake: wake)
    pipeline.onResponse = { [unowned self] in pipeline.complete($0, with: $1) }
  }

  deinit { forwarder.close() }

  package var policy: Policy { pipeline.evaluator.policy }

  /// Takes one message from a client. True if `sink` has had its reply or will get one; a response,
  /// or something shorter than a header, gets none.
  @discardableResult
  package func handle(
    _ message: Span<UInt8>, from client: Client, device: DeviceName? = nil,
    replyTo sink: any ReplySink, at now: Instant
  ) -> Bool {
    pipeline.handle(message, from: client, device: device, replyTo: sink, at: now)
  }

  /// Resolves a name for pinion itself, past the rules. `completion` runs from `advance`, and may
  /// look up another.
  package func lookUp(
    _ question: Question, at now: Instant, completion: @escaping (Message?) -> Void
  ) {
    pipeline.lookUp(question, replyTo: MessageSink(deferring(completion, at: now)), at: now)
  }

  /// Resolves a question as if a client had asked it, without counting or logging it, and says what
  /// happened. `completion` runs from `advance`.
  package func explain(
    _ question: Question, from client: ClientIdentity, assumingSelfService: Bool = false,
    at now: Instant,
    completion: @escaping (Explanation) -> Void
  ) {
    let trace = Trace(
      question, from: client, assumingSelfService: assumingSelfService,
      completion: deferring(completion, at: now))
    pipeline.explain(trace, at: now)
  }

  /// Switches to a new policy without losing a query. An upstream that is passed again keeps its
  /// connections, and the cache keeps every name whose route has the same servers.
  package func adopt(_ next: Policy, upstreams: [Upstream], at now: Instant) {
    let previous = policy
    pipeline.recorder.adopt(next, upstreams: upstreams.map(\.name))
    pipeline.evaluator = RuleEvaluator(next, host: host, after: pipeline.evaluator)
    pipeline.inFlight.limit = max(next.settings.limits.inFlight / loopCount, 1)
    let cacheSize = next.settings.cache.size / loopCount
    let keyCacheSize = next.settings.dnssec.validates ? cacheSize / Self.keyCacheDivisor : 0
    pipeline.cache.resize(to: cacheSize - keyCacheSize)
    pipeline.upstreams = handle(under: next, keyCacheSize: keyCacheSize)
    if next.routing !== previous.routing {
      pipeline.cache.removeAll { !next.routing.caches($0, under: $1) }
    }
    for query in pipeline.pending.active {
      let asked = query.route.map { previous.routing.routes[$0].id }
      if next.filter !== previous.filter { identifyWaitersAgain(of: query) }
      query.route = route(continuing: asked, of: query, at: now)
    }
    forwarder.adopt(
      routes: next.routing.routes, upstreams: upstreams, settings: next.settings,
      loopProbe: next.loopProbe, at: now)
    pipeline.reroute(at: now)
  }

  /// Takes up what is now known about the clients, for which some queries may be waiting.
  package func adopt(_ devices: DeviceDirectory, at now: Instant) {
    pipeline.devices = devices
    pipeline.releaseHeldQueries(at: now)
  }

  /// Does what has fallen due, and asks to be woken for what comes next.
  package func advance(to now: Instant) {
    forwarder.advance(to: now)
    validator?.advance(to: now)
    pipeline.advance(to: now)
    let finished = exchange(&finishedLookUps, with: [])
    for completion in finished { completion() }
  }

  package var hasWaitingClients: Bool { pipeline.waiterCount > 0 || !pipeline.held.isEmpty }

  /// Gives every waiting client stale data or SERVFAIL, because the process is about to end.
  package func abandonClients(at now: Instant) { pipeline.abandonClients(at: now) }

  /// Forgets the answers for a name and those below it, or all. Returns how many.
  package func flushCache(_ domain: Name? = nil) -> Int {
    validator?.flush(domain ?? .root)
    return pipeline.cache.removeAll { question, _ in question.name.isWithin(domain ?? .root) }
  }

  /// Writes this loop's part of a `CacheSnapshot`.
  package func saveCache(at now: Instant, to write: (Span<UInt8>) -> Void) {
    CacheSnapshot.entries(of: pipeline.cache, at: now, to: write)
  }

  /// Fills the cache from a snapshot. False if the file is damaged or of another version.
  package func restoreCache(from file: Span<UInt8>, at now: Instant) -> Bool {
    CacheSnapshot.read(file, under: policy, at: host.wallTime) {
      answer, question, options, scope, age in
      var key = CacheKey(question, options, hash: pipeline.hash)
      key.scope = scope
      pipeline.cache.store(answer, for: question, key, at: now - age)
    }
  }

  /// Hands the entries gathered so far to the query log's feed.
  package func flushQueryLog() { pipeline.recorder.flush() }

  package func count(_ limit: Limit) { listenerLimitHits[limit, default: 0] += 1 }

  package var metrics: ResolverMetrics {
    var metrics = pipeline.recorder.metrics
    metrics.limitHits.merge(listenerLimitHits, uniquingKeysWith: +)
    metrics.cacheEntries = pipeline.cache.count
    metrics.cacheBytes = pipeline.cache.byteCount + (validator?.cacheBytes ?? 0)
    metrics.dnssec = validator?.metrics ?? ValidationMetrics()
    metrics.cacheEvictions = pipeline.cache.evictions
    metrics.upstreams = forwarder.upstreams.map(\.currentMetrics)
    return metrics
  }

  /// The handle that the pipeline asks. While validation is off, no query passes the validator.
  private func handle(under policy: Policy, keyCacheSize: Int) -> any DNSHandle {
    let validates = policy.settings.dnssec.validates
    if validates, validator == nil {
      validator = Validator(
        wrapping: unvalidated, wallTime: { [host] in host.wallTime }, wake: wake)
    }
    validator?.adopt(policy.settings, routes: policy.routes, cacheSize: keyCacheSize)
    guard validates, let validator else { return unvalidated }
    return validator
  }

  /// Puts a completion off until the pipeline may be entered again.
  private func deferring<Value>(_ completion: @escaping (Value) -> Void, at now: Instant) -> (Value)
    -> Void
  {
    { [unowned self] value in
      finishedLookUps.append { completion(value) }
      wake(now)
    }
  }

  /// The route in force that is the same as the one asked, if every waiting client still takes it.
  private func route(continuing asked: Route.ID?, of query: PendingQuery, at now: Instant) -> Int? {
    let routing = policy.routing
    guard let route = routing.route(of: query.question, at: now, where: { $0.id == asked }) else {
      return nil
    }
    for waiter in query.waiters {
      let groups = waiter.request.evaluation.groups
      guard routing.destination(of: query.question, for: groups, at: now).route == route else {
        return nil
      }
    }
    return route
  }

  /// Group numbers and rule matches mean something only to the filter that gave them.
  private func identifyWaitersAgain(of query: PendingQuery) {
    for index in query.waiters.indices
    where query.waiters[index].request.evaluation.exemption != .fromRules {
      var evaluation = query.waiters[index].request.evaluation
      if evaluation.cause == .listRule { evaluation.cause = .none }
      pipeline.evaluator.classify(&evaluation)
      query.waiters[index].request.evaluation = evaluation
    }
  }
}

private final class MessageSink: ReplySink {
  private let receive: (Message?) -> Void

  init(_ receive: @escaping (Message?) -> Void) { self.receive = receive }

  func deliver(_ reply: Span<UInt8>, to client: Client) { receive(try? Message(reading: reply)) }
}
