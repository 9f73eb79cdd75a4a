import DNSWire
import Filtering
import Primitives
import Settings

/// The pipeline of one loop:
///
///     access → parse → records, rules → cache → special-use names, route → upstream
///                                                                             ↓
///              reply ← rules on the answer (CNAME, rebinding) ← cache ← validate
///
/// It does no I/O: time is a parameter, and bytes leave through a `ReplySink` or an `UpstreamLink`.
/// Rules come before the cache and the cache holds only upstreams' answers, so a new list or a pause
/// needs no flush, and all clients share one cache.
package final class Resolver {
  /// Asks for `advance` to be called no later than this.
  package var wake: (Instant) -> Void = { _ in }

  let hash: SeededHash
  let host: any HostState
  var evaluator: RuleEvaluator
  var cache = Cache()
  var reply = Reply()
  var journal: QueryLogBuffer
  var counters = ResolverMetrics()
  /// By index into the filter's lists.
  var listHits: [Int] = []
  var waiterCount = 0
  /// How many loops share the cache's size and the limit on queries in flight.
  let loopCount: Int
  private(set) lazy var forwarder = Forwarder(for: self)

  /// `seed` must be secret: it keeps clients from aiming names at one bucket of the cache.
  package init(
    _ policy: Policy, upstreams: [Upstream], host: any HostState, seed: UInt64,
    feed: QueryFeed? = nil, loopCount: Int = 1, at now: Instant
  ) {
    hash = SeededHash(seed: seed)
    self.host = host
    self.loopCount = loopCount
    evaluator = RuleEvaluator(policy, host: host)
    journal = QueryLogBuffer(feed: feed, context: .init(filter: policy.filter, upstreams: []))
    adopt(policy, upstreams: upstreams, at: now)
  }

  deinit { for upstream in forwarder.upstreams { upstream.forwarder = nil } }

  package var policy: Policy { evaluator.policy }

  /// Takes one message from a client. True if `sink` has had its reply or will get one; a response,
  /// or something shorter than a header, gets none.
  @discardableResult
  package func handle(
    _ message: Span<UInt8>, from client: Client, device: DeviceName? = nil,
    replyTo sink: any ReplySink, at now: Instant
  ) -> Bool {
    guard let header = try? Header(reading: message), !header.flags.contains(.response) else {
      count(.malformed, duration: .zero)
      return false
    }
    let isAllowed = evaluator.policy.allows(client.peer.address)
    let identity = ClientIdentity(address: client.peer.address, device: device)
    var request = Request(client: client, evaluation: .init(client: identity), arrival: now)
    do { try request.query.fill(from: message) } catch {
      let isQuery = header.flags.isDisjoint(with: .opcode)
      reply.reject(
        message, header, with: !isAllowed ? .refused : isQuery ? .formatError : .notImplemented)
      count(isAllowed ? .malformed : .refused, duration: .zero)
      sink.deliver(reply, to: client)
      return true
    }
    reply.begin(message.extracting(first: request.query.question.end), to: request.query)
    if let (outcome, error) = objection(to: &request, isAllowed: isAllowed) {
      finish(request, outcome, error: error, sink: sink, at: now)
    } else {
      evaluator.identify(&request.evaluation)
      let question = request.query.question
      resolve(question, for: &request, sink: sink, at: now)
    }
    return true
  }

  /// Why a query is turned away before anything looks at its name.
  private func objection(to request: inout Request, isAllowed: Bool) -> (Outcome, ExtendedError?)? {
    guard isAllowed else {
      request.evaluation.cause = .accessList
      return (Outcome(result: .refused, code: .refused), ExtendedError(.prohibited))
    }
    if evaluator.policy.rateLimiter?.admits(request.client.peer.address, at: request.arrival)
      == false
    {
      request.evaluation.cause = .rateLimit
      count(.clientRate)
      return (Outcome(result: .refused, code: .refused), ExtendedError(.prohibited, "rate limit"))
    }
    let type = request.query.question.type
    if let edns = request.query.edns, edns.version != 0 || edns.hasBrokenOptions {
      return (
        Outcome(result: .malformed, code: edns.version != 0 ? .badVersion : .formatError), nil
      )
    }
    if !request.query.header.flags.isDisjoint(with: .opcode) {
      return (Outcome(result: .refused, code: .notImplemented), nil)
    }
    if type == .opt { return (Outcome(result: .malformed, code: .formatError), nil) }
    if type == .axfr || type == .ixfr {
      return (Outcome(result: .refused, code: .refused), ExtendedError(.notSupported))
    }
    return nil
  }

  /// `question` is the one asked, or the target of a local CNAME that is already in the reply.
  func resolve(
    _ question: @_addressable Question, for request: inout Request, sink: any ReplySink,
    at now: Instant
  ) {
    let key = CacheKey(question, request.query.options, hash: hash)
    cache.expect(key)
    switch evaluator.decide(question, &request.evaluation) {
    case .proceed:
      answerFromUpstream(question, key, for: &request, sink: sink, at: now)
    case .block:
      if reply.answerCount > 0 { request.matchedAlias = Array(question.name.span) }
      block(request, sink: sink, at: now)
    case .records(let records):
      answer(
        question, with: records.lazy.map { ($0.data, $0.ttl) }, for: &request, sink: sink, at: now)
    case .rewrite(let rewrite) where rewrite.records.isEmpty:
      block(request, with: rewrite.responseCode, sink: sink, at: now)
    case .rewrite(let rewrite):
      let ttl = evaluator.policy.settings.blocking.ttl.asTTL
      answer(
        question, with: rewrite.records.lazy.map { ($0, ttl) }, for: &request, sink: sink, at: now)
    }
  }

  /// Ends a reply that pinion made itself.
  func finish(
    _ request: @_addressable Request, _ outcome: Outcome, error: ExtendedError? = nil,
    sink: any ReplySink,
    at now: Instant
  ) {
    reply.finish(outcome.code, to: request.query, over: request.client.channel, error: error)
    deliver(request, outcome, sink: sink, at: now)
  }

  /// Every request ends here, once.
  func deliver(
    _ request: @_addressable Request, _ outcome: Outcome, sink: any ReplySink, at now: Instant
  ) {
    sink.deliver(reply, to: request.client)
    guard !request.isInternal else { return }
    count(outcome.result, duration: now - request.arrival)
    if let match = request.evaluation.match { listHits[match.list] &+= 1 }
    guard let privacy = evaluator.policy.logging else { return }
    if journal.deadline == nil { wake(journal.begin(at: now, wallTime: host.wallTime)) }
    journal.add(request, outcome, privacy: privacy, at: now)
  }

  package func count(_ limit: Limit) { counters.limitHits[limit, default: 0] += 1 }

  private func count(_ result: QueryResult, duration: Interval) {
    counters[result] &+= 1
    counters.duration.observe(duration)
  }
}
