import Curl
import DNSWire
import Primitives
import Settings

// The replies that come from an upstream, now or by way of the cache.
extension Resolver {
  /// RFC 8767 §4.
  private static var staleTTL: UInt32 { 30 }
  /// RFC 9520 §3.2 asks for at least a second. This outlasts a client's burst of retries.
  private static var failureMemory: Interval { .seconds(3) }
  /// A portal's answers point at its login page, and must not outlive the login in a client's cache.
  private static var portalTTL: UInt32 { 1 }
  /// Clients that may wait for one question. It keeps one name from using up `limits.in_flight`.
  private static var waiterLimit: Int { 512 }

  func answerFromUpstream(
    _ question: @_addressable Question, _ key: CacheKey, for request: inout Request,
    sink: any ReplySink, at now: Instant
  ) {
    let isPortalOpen = evaluator.policy.routing.isPortalOpen(at: now)
    // Only forwarded names are ever in the cache, so a hit needs no look at the routes.
    if !isPortalOpen, serveFresh(question, key, for: &request, sink: sink, at: now) { return }
    switch evaluator.policy.routing.destination(of: question.name, isPortalOpen: isPortalOpen) {
    case .special(let zone):
      answer(question, within: zone, for: &request, sink: sink, at: now)
    case .nowhere:
      request.evaluation.cause = .noRoute
      let error = ExtendedError(.notAuthoritative, "no upstream matches this name")
      finish(request, Outcome(result: .refused, code: .refused), error: error, sink: sink, at: now)
    case .route(let index):
      let group = forwarder.groups[index]
      if isPortalOpen, !group.isPortal,
        serveFresh(question, key, for: &request, sink: sink, at: now)
      {
        return
      }
      forward(question, key, to: group, for: &request, sink: sink, at: now)
    }
  }

  private func serveFresh(
    _ question: @_addressable Question, _ key: CacheKey, for request: inout Request,
    sink: any ReplySink,
    at now: Instant
  ) -> Bool {
    guard let index = cache.use(question, key) else { return false }
    let entry = cache[index]
    let age = now - entry.storedAt
    let lifetime = Interval.seconds(Int(entry.answer.lifetime))
    guard age < lifetime else { return false }
    if lifetime - age <= lifetime / 10, !entry.isBeingRefreshed,
      evaluator.policy.settings.cache.prefetch
    {
      cache.markAsBeingRefreshed(index)
      prefetch(question, key, at: now)
    }
    let outcome = Outcome(result: .cached, code: entry.answer.responseCode)
    serve(
      entry.answer, to: question, .by(seconds: age.asTTL), &request, outcome, sink: sink, at: now)
    return true
  }

  private func prefetch(_ question: Question, _ key: CacheKey, at now: Instant) {
    guard hasRoomForFlight,
      case .route(let index) = evaluator.policy.routing.destination(of: question.name),
      case let group = forwarder.groups[index],
      forwarder.flights.find(question, key, in: group) == nil
    else { return }
    _ = forwarder.start(question, key, in: group, at: now)
  }

  private var inFlightLimit: Int { max(evaluator.policy.settings.limits.inFlight / loopCount, 1) }
  private var hasRoomForFlight: Bool { forwarder.flights.count < inFlightLimit }

  private func forward(
    _ question: @_addressable Question, _ key: CacheKey, to group: UpstreamGroup,
    for request: inout Request,
    sink: any ReplySink, at now: Instant
  ) {
    if group.isPortal {
      if request.evaluation.cause == .none { request.evaluation.cause = .portal }
    } else if let index = cache.use(question, key.forFailure), case let failure = cache[index],
      now - failure.storedAt < Self.failureMemory
    {
      if serveStale(question, key, for: &request, sink: sink, at: now) { return }
      let outcome = Outcome(result: .failed, code: .serverFailure)
      return serve(
        failure.answer, to: question, .fixed(ttl: 0), &request, outcome,
        error: ExtendedError(.cachedError), sink: sink, at: now)
    }

    let existing = forwarder.flights.find(question, key, in: group)
    let isCrowded = existing?.waiters.count ?? 0 >= Self.waiterLimit
    guard !isCrowded, waiterCount < inFlightLimit, existing != nil || hasRoomForFlight else {
      count(isCrowded ? .waiters : .inFlight)
      return fail(question, key, .overloaded, from: nil, for: &request, sink: sink, at: now)
    }
    guard let flight = existing ?? forwarder.start(question, key, in: group, at: now) else {
      return fail(question, key, .loop, from: nil, for: &request, sink: sink, at: now)
    }
    // In a known outage nobody should wait to learn of it again. The flight refreshes the entry.
    if flight.isSlow || group.isDown, !group.isPortal,
      serveStale(question, key, for: &request, sink: sink, at: now)
    {
      return
    }
    waiterCount += 1
    flight.waiters.append(
      Waiter(request: request, sink: sink, replySoFar: reply.copy, answerCount: reply.answerCount))
  }

  /// An upstream has answered.
  func land(_ flight: Flight, with answer: Answer, from upstream: Upstream, at now: Instant) {
    let isFailure = answer.responseCode == .serverFailure
    let isPortal = flight.group?.isPortal == true
    if isFailure {
      // RFC 8767 §4: a failure leaves earlier data in place, and that is better than nothing.
      serveStale(toWaitersOf: flight, at: now)
      if !isPortal { cache.store(answer, for: flight.question, flight.key.forFailure, at: now) }
    } else if !isPortal, answer.lifetime > 0 {
      cache.store(answer, for: flight.question, flight.key, at: now)
    } else if !isPortal {
      cache.remove(flight.question, flight.key)
    }
    let outcome = Outcome(
      result: isFailure ? .failed : .forwarded, code: answer.responseCode, upstream: upstream.index)
    let ageing = isPortal ? Reply.Ageing.fixed(ttl: Self.portalTTL) : .by(seconds: 0)
    resume(waitersOf: flight) { request, sink in
      serve(answer, to: flight.question, ageing, &request, outcome, sink: sink, at: now)
      return true
    }
  }

  /// No upstream has.
  func fail(_ flight: Flight, with error: UpstreamError, from upstream: Upstream?, at now: Instant)
  {
    resume(waitersOf: flight) { request, sink in
      fail(flight.question, flight.key, error, from: upstream, for: &request, sink: sink, at: now)
      return true
    }
  }

  func serveStale(toWaitersOf flight: Flight, at now: Instant) {
    resume(waitersOf: flight) {
      serveStale(flight.question, flight.key, for: &$0, sink: $1, at: now)
    }
  }

  /// For a flight whose name is no longer forwarded.
  func resolveAgain(waitersOf flight: Flight, at now: Instant) {
    resume(waitersOf: flight) { request, sink in
      answerFromUpstream(flight.question, flight.key, for: &request, sink: sink, at: now)
      return true
    }
  }

  /// Restores each waiter's reply for `end`, and lets go of those for which it returns true.
  private func resume(waitersOf flight: Flight, _ end: (inout Request, any ReplySink) -> Bool) {
    var waiters = exchange(&flight.waiters, with: [])
    var kept = 0
    for index in waiters.indices {
      let start = waiters[index].replySoFar
      let sink = waiters[index].sink
      reply.begin(start.span, to: waiters[index].request.query, answers: waiters[index].answerCount)
      if end(&waiters[index].request, sink) { continue }
      waiters.swapAt(kept, index)
      kept += 1
    }
    waiterCount -= waiters.count - kept
    waiters.removeLast(waiters.count - kept)
    flight.waiters = waiters
  }

  private func fail(
    _ question: Question, _ key: CacheKey, _ error: UpstreamError, from upstream: Upstream?,
    for request: inout Request, sink: any ReplySink, at now: Instant
  ) {
    if serveStale(question, key, for: &request, sink: sink, at: now) { return }
    reply.removeRecords()
    let outcome = Outcome(result: .failed, code: .serverFailure, upstream: upstream?.index)
    finish(request, outcome, error: error.extendedError, sink: sink, at: now)
  }

  private func serveStale(
    _ question: Question, _ key: CacheKey, for request: inout Request, sink: any ReplySink,
    at now: Instant
  ) -> Bool {
    guard let index = cache.use(question, key), case let entry = cache[index],
      now - entry.storedAt < .seconds(Int(entry.answer.lifetime))
        + evaluator.policy.settings.cache.serveStale
    else { return false }
    let code = entry.answer.responseCode
    serve(
      entry.answer, to: question, .fixed(ttl: Self.staleTTL), &request,
      Outcome(result: .stale, code: code),
      error: ExtendedError(code == .nameError ? .staleNameError : .staleAnswer), sink: sink, at: now
    )
    return true
  }

  private func serve(
    _ answer: Answer, to question: @_addressable Question, _ ageing: Reply.Ageing,
    _ request: inout Request,
    _ outcome: Outcome, error: ExtendedError? = nil, sink: any ReplySink, at now: Instant
  ) {
    if answer.hasAlias || answer.hasPrivateAddress,
      let blockedName = evaluator.blockedName(in: answer, to: question, &request.evaluation)
    {
      if blockedName != request.query.question.name {
        request.matchedAlias = Array(blockedName.span)
      }
      return block(request, sink: sink, at: now)
    }
    reply.add(answer, ageing: ageing)
    reply.finish(passingOn: answer, to: request.query, over: request.client.channel, error: error)
    deliver(request, outcome, sink: sink, at: now)
  }
}
