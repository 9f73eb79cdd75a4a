import DNSWire
import Filtering
import Forwarding
import Primitives
import Settings

/// A query's life, from the client's bytes to the reply. Read it from the top:
///
///     access → parse → device → records, rules → route → cache → special-use names → upstream
///                                                                              ↓
///            count, log ← reply ← rules on the answer (CNAME, rebinding) ← cache
///
/// Rules come before the cache and the cache holds only upstreams' answers, so a new list or a pause
/// needs no flush, and all clients share one cache.
///
/// It is a struct, so that the compiler proves that nothing re-enters it while a reply is half built,
/// and a query pays for one exclusivity check, in `Resolver`.
struct Pipeline: ~Copyable {
  /// Where a request stands after one pass.
  enum Step {
    /// The reply is complete.
    case done(Outcome)
    case waiting(PendingQuery, InFlightLimit.Share)
    /// The client's MAC address is being looked for.
    case held
  }

  /// RFC 8767 §4.
  private static var staleTTL: UInt32 { 30 }
  /// RFC 8767 §5: just under the two seconds after which many clients give up.
  private static var staleAfter: Interval { .milliseconds(1800) }
  /// RFC 9520 §3.2 asks for at least a second. This outlasts a client's burst of retries.
  private static var failureLifetime: Interval { .seconds(3) }
  /// The TTL for a route that does not cache: what pinion may not keep, its clients may not either.
  private static var uncachedTTL: UInt32 { 1 }
  /// Clients that may wait for one question. It keeps one name from using up `limits.in_flight`.
  private static var waiterLimit: Int { 512 }

  let hash: SeededHash
  var upstreams: any DNSHandle
  let wake: (Instant) -> Void
  /// Leads back to `complete`, by way of the pipeline's owner.
  var onResponse: (PendingQuery, Response) -> Void = { _, _ in }
  var evaluator: RuleEvaluator
  var recorder: QueryRecorder
  var devices = DeviceDirectory.empty
  private(set) var held = HeldQueries()
  var cache = Cache()
  var pending = PendingQueries()
  var inFlight: InFlightLimit
  private(set) var waiterCount = 0
  private var reply = Reply()
  private var now = Instant(sinceBoot: .zero)
  /// No pending query turns slow before this.
  private var staleDeadline: Instant?
  private var rotations: UInt64 = 0

  init(
    _ evaluator: RuleEvaluator, recorder: consuming QueryRecorder, upstreams: any DNSHandle,
    seed: UInt64, wake: @escaping (Instant) -> Void
  ) {
    self.evaluator = evaluator
    self.recorder = recorder
    self.upstreams = upstreams
    self.wake = wake
    hash = SeededHash(seed: seed)
    inFlight = InFlightLimit(hash: hash)
  }

  // MARK: The way in

  mutating func handle(
    _ message: Span<UInt8>, from client: Client, device: DeviceName?, replyTo sink: any ReplySink,
    at time: Instant
  ) -> Bool {
    now = time
    guard let header = try? Header(reading: message), !header.flags.contains(.response) else {
      recorder.count(.malformed, duration: .zero)
      return false
    }
    let isAllowed = evaluator.policy.access.allows(
      client.peer.address, over: client.channel, as: device)
    let identity = ClientIdentity(address: client.peer.address, device: device)
    var request = Request(client: client, evaluation: Evaluation(client: identity, time: now))
    do { try request.query.fill(from: message) } catch {
      let isQuery = header.flags.isDisjoint(with: .opcode)
      reply.reject(
        message, header, with: !isAllowed ? .refused : isQuery ? .formatError : .notImplemented)
      recorder.count(isAllowed ? .malformed : .refused, duration: .zero)
      sink.deliver(reply, to: client)
      return true
    }
    reply.begin(message.extracting(first: request.query.question.end), to: request.query)
    if evaluator.looksUpDevices { devices.identify(&request.evaluation.client) }
    let step = refuse(&request, isAllowed: isAllowed) ?? hold(request) ?? admit(&request)
    conclude(step, request, sink: sink)
    return true
  }

  /// Starts one of pinion's own look-ups, which the rules do not block.
  mutating func lookUp(_ question: Question, replyTo sink: any ReplySink, at time: Instant) {
    let client = ClientIdentity(address: .loopbackVersion4)
    start(question, Evaluation(client: client, time: time, exemption: .fromRules), replyTo: sink)
  }

  /// Sends a question the way that a client's would go, to see what becomes of it.
  mutating func explain(_ trace: Trace, at time: Instant) {
    var evaluation = Evaluation(client: trace.client, time: time)
    devices.identify(&evaluation.client)
    trace.device = devices.device(of: evaluation.client).name
    trace.refusal = evaluator.policy.access.refusal(of: trace.client)
    guard trace.refusal == nil else {
      evaluation.cause = .accessList
      return trace.finish(evaluation, .refused, under: evaluator)
    }
    evaluator.classify(&evaluation)
    evaluation.hasSelfServiceRule = trace.assumesSelfService
    start(trace.question, evaluation, trace: trace, replyTo: trace)
  }

  private mutating func start(
    _ question: Question, _ evaluation: Evaluation, trace: Trace? = nil, replyTo sink: any ReplySink
  ) {
    now = evaluation.time
    var message = ByteBuffer()
    question.appendQuery(id: 0, to: &message)
    let client = Client(Peer(.loopbackVersion4, port: 0), channel: .tcp)
    var request = Request(client: client, evaluation: evaluation, isInternal: true, trace: trace)
    guard (try? request.query.fill(from: message.span)) != nil else {
      return sink.deliver(Span(), to: client)
    }
    reply.begin(message.span.extracting(first: question.end), to: request.query)
    let step = refuseType(&request) ?? resolve(question, for: &request)
    conclude(step, request, sink: sink)
  }

  /// Turns a query away before anything looks at its name, if there is a reason to.
  private mutating func refuse(_ request: inout Request, isAllowed: Bool) -> Step? {
    guard isAllowed else {
      request.evaluation.cause = .accessList
      return finish(request, .refused, .refused, error: ExtendedError(.prohibited))
    }
    if evaluator.policy.rateLimiter?.admits(request.evaluation.client, at: now) == false {
      request.evaluation.cause = .rateLimit
      recorder.count(.clientRate)
      return finish(request, .refused, .refused, error: ExtendedError(.prohibited, "rate limit"))
    }
    if let edns = request.query.edns, edns.version != 0 || edns.hasBrokenOptions {
      return finish(request, .malformed, edns.version != 0 ? .badVersion : .formatError)
    }
    guard request.query.header.flags.isDisjoint(with: .opcode) else {
      return finish(request, .refused, .notImplemented)
    }
    return refuseType(&request)
  }

  private mutating func refuseType(_ request: inout Request) -> Step? {
    let type = request.query.question.type
    if type == .opt { return finish(request, .malformed, .formatError) }
    guard type == .axfr || type == .ixfr else { return nil }
    return finish(request, .refused, .refused, error: ExtendedError(.notSupported))
  }

  /// Sets a query aside if its client's MAC address could change the answer, and is yet to be found.
  private mutating func hold(_ request: @_addressable Request) -> Step? {
    guard evaluator.policy.identifiesDevices, devices.canResolve(request.evaluation.client),
      held.isWorthWaiting(for: request.client.peer.address, at: now)
    else { return nil }
    guard let waiting = held.count(for: request.client.peer.address) else {
      recorder.count(.waiters)
      return fail(request, with: .overloaded)
    }
    if waiting == 0 {
      evaluator.host.solicit(request.client.peer)
    }
    wake(now + HeldQueries.timeout)
    return .held
  }

  /// Lets those held queries go on that need wait no longer.
  mutating func releaseHeldQueries(at time: Instant) {
    now = time
    for var waiter in held.release(knowing: devices, at: now) {
      reply.begin(waiter.replySoFar.span, to: waiter.request.query)
      let step = admit(&waiter.request)
      conclude(step, waiter.request, sink: waiter.sink)
    }
    if let deadline = held.deadline { wake(deadline) }
  }

  private mutating func admit(_ request: inout Request) -> Step {
    evaluator.classify(&request.evaluation)
    // Without its MAC address the answer may be wrong for this device, so it must ask again.
    if evaluator.policy.identifiesDevices, devices.canResolve(request.evaluation.client) {
      request.evaluation.limitTTL(to: now + .seconds(1))
    }
    let question = request.query.question
    return resolve(question, for: &request)
  }

  /// Applies records and rules to the question asked, or to the target of a local CNAME that is
  /// already in the reply.
  private mutating func resolve(_ question: @_addressable Question, for request: inout Request)
    -> Step
  {
    let key = CacheKey(question, request.query.options, hash: hash)
    cache.expect(key)
    let decision =
      reply.answerCount == 0
      ? evaluator.decide(question, &request.evaluation)
      : evaluator.decide(target: question, &request.evaluation)
    if case .proceed = decision { return route(question, key, for: &request) }
    return apply(decision, to: question, for: &request)
  }

  /// Answers as a record or a rule says, and follows a CNAME that this gives.
  private mutating func apply(
    _ decision: RuleEvaluator.Decision, to question: @_addressable Question,
    for request: inout Request
  ) -> Step {
    if request.evaluation.isFromOutside, decision.hasPrivateAddress {
      request.evaluation.noteRebinding()
      return block(request)
    }
    request.trace?.note(decision, on: question)
    limitTTLs(for: request)
    let answer: Reply.LocalAnswer
    switch decision {
    case .proceed, .block: return block(request)
    case .rewrite(let rewrite) where rewrite.records.isEmpty:
      return block(request, with: rewrite.responseCode)
    case .rewrite(let rewrite):
      let ttl = evaluator.policy.settings.blocking.ttl.asTTL
      answer = reply.answer(question, with: rewrite.records.lazy.map { ($0, ttl) })
    case .records(let records):
      answer = reply.answer(question, with: records.lazy.map { ($0.data, $0.ttl) })
    }
    switch answer {
    case .complete: return finish(request, .local, .noError)
    case .alias(let target): return resolve(Question(target, question.type), for: &request)
    case .aliasLoop:
      request.trace?.isCircular = true
      reply.removeRecords()
      let error = ExtendedError(.other, "local CNAME records form a circle")
      return finish(request, .failed, .serverFailure, error: error)
    }
  }

  /// Answers from the cache of the name's route, or else from wherever the name leads.
  private mutating func route(
    _ question: @_addressable Question, _ key: CacheKey, for request: inout Request
  ) -> Step {
    request.trace?.routed = question
    var key = key
    let match = evaluator.policy.routing.route(
      matching: question.name, for: request.evaluation.groups, at: now)
    key.scope = evaluator.policy.routing.cacheScope(of: match)
    if let match, let hit = serveFresh(question, key, route: match, for: &request) { return hit }
    switch evaluator.policy.routing.destination(of: question, matching: match) {
    case .route(let route): return forward(question, key, route: route, for: &request)
    case .special(let zone):
      request.evaluation.cause = zone.use == .singleLabel ? .singleLabel : .specialUse
      let code = reply.answer(question, within: zone, local: evaluator.policy.zone)
      let exists = request.evaluation.typeDependence == .hasRecords
      return finish(request, .local, exists ? .noError : code)
    case .notInForce:
      request.evaluation.cause = .routeNotInForce
      return fail(request, with: .notInForce)
    case .nowhere:
      request.evaluation.cause = .noRoute
      return finish(request, .refused, .refused, error: UpstreamError.noRoute.extendedError)
    }
  }

  private mutating func serveFresh(
    _ question: @_addressable Question, _ key: CacheKey, route: Int, for request: inout Request
  ) -> Step? {
    guard let index = cache.use(question, key) else { return nil }
    let answer = cache.answer(at: index)
    let age = now - cache[index].storedAt
    let lifetime = Interval.seconds(Int(answer.lifetime))
    guard age < lifetime else { return nil }
    if lifetime - age <= lifetime / 10, !cache[index].isBeingRefreshed,
      evaluator.policy.settings.cache.prefetch
    {
      cache.markAsBeingRefreshed(index)
      let share = inFlight.share(of: request.client.peer.address, on: route)
      if inFlight.hasRoom(for: share), pending.find(question, key, route: route) == nil {
        _ = try? ask(question, key, route: route, share: share)
      }
    }
    let outcome = Outcome(result: .cached, code: answer.responseCode)
    return serve(
      answer, to: question, route: route, .by(seconds: age.asTTL), outcome, for: &request)
  }

  /// Has the request wait for the upstreams, unless a recent failure, a limit or an outage says not to.
  private mutating func forward(
    _ question: @_addressable Question, _ key: CacheKey, route: Int, for request: inout Request
  ) -> Step {
    if request.evaluation.cause == .none {
      request.evaluation.cause = evaluator.policy.routing.cause(of: route)
    }
    if let index = cache.use(question, key.forFailure),
      now - cache[index].storedAt < Self.failureLifetime
    {
      let failure = cache[index].answer
      if let stale = serveStale(question, key, route: route, for: &request) { return stale }
      let outcome = Outcome(result: .failed, code: .serverFailure)
      return serve(
        failure, to: question, route: route, .fixed(ttl: 0), outcome,
        error: ExtendedError(.cachedError), for: &request)
    }
    let share = inFlight.share(of: request.client.peer.address, on: route)
    let query: PendingQuery
    do { query = try join(question, key, route: route, share: share) } catch {
      return serveStale(question, key, route: route, for: &request) ?? fail(request, with: error)
    }
    // In a known outage nobody should wait to learn of it again. The query refreshes the entry.
    if query.isSlow || evaluator.policy.settings.cache.optimistic
      || upstreams.isDown(route: evaluator.policy.routing.routes[route].id),
      let stale = serveStale(question, key, route: route, for: &request)
    {
      return stale
    }
    return .waiting(query, share)
  }

  /// The pending query for a question, which identical questions share.
  private mutating func join(
    _ question: @_addressable Question, _ key: CacheKey, route: Int, share: InFlightLimit.Share
  ) throws(UpstreamError) -> PendingQuery {
    let existing = pending.find(question, key, route: route)
    let isCrowded = existing?.waiters.count ?? 0 >= Self.waiterLimit
    guard !isCrowded, inFlight.hasRoom(for: share) else {
      recorder.count(isCrowded ? .waiters : .inFlight)
      throw .overloaded
    }
    if let existing { return existing }
    return try ask(question, key, route: route, share: share)
  }

  private mutating func ask(
    _ question: @_addressable Question, _ key: CacheKey, route: Int, share: InFlightLimit.Share
  ) throws(UpstreamError) -> PendingQuery {
    let query = pending.add(question, key, route: route, at: now)
    let id = evaluator.policy.routing.routes[route].id
    do {
      try upstreams.ask(
        question, options: key.options, route: id,
        priority: inFlight.isLight(share) ? .normal : .bulk, at: now
      ) { [onResponse] in
        onResponse(query, $0)
      }
    } catch {
      pending.close(query)
      pending.recycle(query)
      throw error
    }
    inFlight.take(share)
    query.share = share
    if staleDeadline == nil { wakeForStaleData(at: now + Self.staleAfter) }
    return query
  }

  // MARK: The way out

  /// Caches what the upstreams said, and passes it on to everyone who waits.
  mutating func complete(_ query: PendingQuery, with response: Response) {
    now = response.time
    if let share = query.share.take() { inFlight.release(share) }
    // A CNAME in the answer may lead a client back to this very question.
    pending.close(query)
    defer { pending.recycle(query) }
    guard let route = query.route else { return reroute(query) }
    switch response.result {
    case .failure(let error): fail(query, with: error, from: response.upstream)
    case .success(let answer):
      let isFailure = answer.responseCode == .serverFailure
      // Stale data would hide a forgery, and get around an upstream's filter.
      if response.isBogus { cache.remove(query.question, query.key) }
      // RFC 8767 §4: a failure leaves earlier data in place, and that is better than nothing.
      if isFailure { serveStale(toWaitersOf: query) }
      let isCached = evaluator.policy.routing.routes[route].cacheScope != nil
      if isCached { store(answer, for: query) }
      let ageing = isCached ? Reply.Ageing.by(seconds: 0) : .fixed(ttl: Self.uncachedTTL)
      let outcome = Outcome(
        result: isFailure ? .failed : .forwarded, code: answer.responseCode,
        upstream: response.upstream)
      resumeWaiters(of: query) {
        $0.serve(answer, to: query.question, route: route, ageing, outcome, for: &$1)
      }
    }
  }

  /// Sends on their way again the clients whose names a new policy has given another route.
  mutating func reroute(at time: Instant) {
    now = time
    for query in pending.active where query.route == nil { reroute(query) }
  }

  /// Gives stale data to the clients of each query that has turned slow, and flushes the query log
  /// when that is due.
  mutating func advance(to time: Instant) {
    now = time
    if let due = staleDeadline, due <= now {
      staleDeadline = nil
      for query in pending.active where !query.isSlow {
        let slowAt = query.started + Self.staleAfter
        query.isSlow = slowAt <= now
        if query.isSlow {
          serveStale(toWaitersOf: query)
        } else {
          // Looking at every query is cheap, but not a thousand times a second.
          staleDeadline = min(staleDeadline ?? .distantFuture, max(slowAt, now + .milliseconds(5)))
        }
      }
    }
    if let staleDeadline { wake(staleDeadline) }
    if !held.isEmpty { releaseHeldQueries(at: now) }
    recorder.advance(to: now)
  }

  /// Gives every waiting client stale data or SERVFAIL.
  mutating func abandonClients(at time: Instant) {
    now = time
    // A stale answer's CNAME may lead to another query.
    while waiterCount > 0 {
      for query in pending.active { fail(query, with: .timeout, from: nil) }
    }
  }

  private mutating func reroute(_ query: PendingQuery) {
    if let share = query.share.take() { inFlight.release(share) }
    resumeWaiters(of: query) { $0.route(query.question, query.key, for: &$1) }
  }

  private mutating func wakeForStaleData(at deadline: Instant) {
    staleDeadline = deadline
    wake(deadline)
  }

  private mutating func store(_ answer: Answer, for query: PendingQuery) {
    if answer.responseCode == .serverFailure {
      cache.store(answer, for: query.question, query.key.forFailure, at: now)
    } else if answer.lifetime > 0 {
      cache.store(answer, for: query.question, query.key, at: now)
    } else {
      cache.remove(query.question, query.key)
    }
  }

  private mutating func fail(_ query: PendingQuery, with error: UpstreamError, from upstream: Int?)
  {
    serveStale(toWaitersOf: query)
    resumeWaiters(of: query) { $0.fail($1, with: error, from: upstream) }
  }

  private mutating func serveStale(toWaitersOf query: PendingQuery) {
    guard let route = query.route else { return }
    resumeWaiters(of: query) { $0.serveStale(query.question, query.key, route: route, for: &$1) }
  }

  /// Restores each waiter's reply for `proceed`. Those for which it gives no step go on waiting.
  private mutating func resumeWaiters(
    of query: PendingQuery, _ proceed: (inout Pipeline, inout Request) -> Step?
  ) {
    var waiters = exchange(&query.waiters, with: [])
    var kept = 0
    for index in waiters.indices {
      if resume(&waiters[index], proceed) {
        waiterCount -= 1
      } else {
        waiters.swapAt(kept, index)
        kept += 1
      }
    }
    waiters.removeLast(waiters.count - kept)
    waiters += query.waiters
    query.waiters = waiters
  }

  private mutating func resume(
    _ waiter: inout Waiter, _ proceed: (inout Pipeline, inout Request) -> Step?
  ) -> Bool {
    let start = waiter.replySoFar
    reply.begin(start.span, to: waiter.request.query, answers: waiter.answerCount)
    guard let step = proceed(&self, &waiter.request) else { return false }
    if let share = waiter.share { inFlight.release(share) }
    conclude(step, waiter.request, sink: waiter.sink)
    return true
  }

  private mutating func serveStale(
    _ question: @_addressable Question, _ key: CacheKey, route: Int, for request: inout Request
  ) -> Step? {
    guard evaluator.policy.routing.routes[route].servesStale, let index = cache.use(question, key)
    else { return nil }
    let entry = cache[index]
    let usableFor =
      .seconds(Int(entry.answer.lifetime)) + evaluator.policy.settings.cache.serveStale
    guard now - entry.storedAt < usableFor else { return nil }
    let code = entry.answer.responseCode
    return serve(
      entry.answer, to: question, route: route, .fixed(ttl: Self.staleTTL),
      Outcome(result: .stale, code: code),
      error: ExtendedError(code == .nameError ? .staleNameError : .staleAnswer), for: &request)
  }

  /// Completes the reply with an upstream's answer, unless records or rules cover what is in it.
  private mutating func serve(
    _ answer: Answer, to question: @_addressable Question, route: Int, _ ageing: Reply.Ageing,
    _ outcome: Outcome,
    error: ExtendedError? = nil, for request: inout Request
  ) -> Step {
    let found =
      answer.hasAlias
      ? evaluator.intercept(answer, to: question, route: route, &request.evaluation) : nil
    limitTTLs(for: request)
    if let found {
      request.trace?.isSubjectFromUpstream = true
      reply.addAliases(of: answer, to: question, through: found.record, ageing: ageing)
      return apply(found.decision, to: Question(found.target, question.type), for: &request)
    }
    if answer.hasPrivateAddress || evaluator.hasAddressRules,
      evaluator.blocksAddress(in: answer, to: question, route: route, &request.evaluation)
    {
      return block(request)
    }
    if answer.responseCode == .nameError, request.evaluation.typeDependence == .hasRecords {
      reply.addAuthority(zone: question.name, ttl: LocalRecord.defaultTTL)
      return finish(request, .local, .noError)
    }
    if outcome.result == .failed { request.evaluation.noteDNSSECFailure(in: answer) }
    let rotates = answer.hasSeveralAddresses && outcome.result != .forwarded
    reply.add(answer, ageing: ageing, rotation: rotates ? nextRotation() : 0)
    reply.finish(passingOn: answer, to: request.query, over: request.client.channel, error: error)
    return .done(outcome)
  }

  private mutating func limitTTLs(for request: @_addressable Request) {
    guard request.evaluation.validUntil != .distantFuture else { return }
    reply.longestTTL = max(request.evaluation.validUntil - now, .zero).asTTL
  }

  /// A plain counter would not do: a client that asks for A and AAAA in turn would see one order.
  private mutating func nextRotation() -> Int {
    rotations &+= 1
    return Int(hash(rotations, 0) >> 48)
  }

  private mutating func block(_ request: @_addressable Request, with code: ResponseCode? = nil)
    -> Step
  {
    let isOptOut = evaluator.policy.routing.isOptOut(
      request.query.question.name, request.evaluation.typeDependence)
    let code = reply.block(
      request.query.question, style: evaluator.policy.settings.blocking.response,
      code: isOptOut ? .nameError : code,
      exists: !isOptOut && request.evaluation.typeDependence != .none,
      ttl: evaluator.policy.settings.blocking.ttl.asTTL)
    let error = ExtendedError(
      .blocked, request.evaluation.cause == .rebinding ? "DNS rebinding" : "")
    return finish(request, .blocked, code, error: error)
  }

  private mutating func fail(
    _ request: @_addressable Request, with error: UpstreamError, from upstream: Int? = nil
  ) -> Step {
    reply.removeRecords()
    return finish(request, .failed, .serverFailure, error: error.extendedError, upstream: upstream)
  }

  /// Completes a reply that pinion made itself.
  private mutating func finish(
    _ request: @_addressable Request, _ result: QueryResult, _ code: ResponseCode,
    error: ExtendedError? = nil, upstream: Int? = nil
  ) -> Step {
    reply.finish(code, to: request.query, over: request.client.channel, error: error)
    return .done(Outcome(result: result, code: code, upstream: upstream))
  }

  /// Sends, counts and logs a complete reply, or sets the request aside to wait.
  private mutating func conclude(
    _ step: Step, _ request: @_addressable Request, sink: any ReplySink
  ) {
    switch step {
    case .done(let outcome):
      sink.deliver(reply, to: request.client)
      if request.isInternal {
        request.trace?.finish(request.evaluation, outcome.result, under: evaluator)
      } else {
        recorder.record(request, outcome, at: now)
      }
    case .held:
      held.add(Waiter(request: request, sink: sink, replySoFar: reply.copy, answerCount: 0))
    case .waiting(let query, let share):
      let ownShare = query.waiters.isEmpty ? nil : share
      if let ownShare { inFlight.take(ownShare) }
      waiterCount += 1
      query.waiters.append(
        Waiter(
          request: request, sink: sink, replySoFar: reply.copy, answerCount: reply.answerCount,
          share: ownShare)
      )
    }
  }
}
