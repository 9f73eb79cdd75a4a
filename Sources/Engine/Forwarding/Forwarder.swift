import DNSWire
import Primitives
import Settings

/// Gets questions answered by upstreams: chooses one, asks another when it is late or fails, and
/// gives up on time. It does no I/O.
///
/// A query is out of the table before its completion runs, so a completion may ask again.
package final class Forwarder: DNSHandle {
  package private(set) var upstreams: [Upstream] = []
  var queries = ForwardedQueries()
  private(set) var loopProbe = LoopProbe(marker: 0)
  private var groups: [Route.ID: UpstreamGroup] = [:]
  /// No query or stall detector needs attention before this. It may be early, never late.
  private var deadline: Instant?
  private(set) var timeout = Interval.zero
  private var isRacing = false
  private var bounds = TTLBounds()
  private var serial: UInt32 = 0
  private var scratch = ByteBuffer()
  private let wake: (Instant) -> Void

  /// `wake` asks for `advance` to be called no later than the time that it gets.
  package init(wake: @escaping (Instant) -> Void) { self.wake = wake }

  /// Switches to new routes and upstreams. A query never changes its route: it fails with `noRoute`
  /// if that has gone, and starts again if its upstream has been replaced.
  package func adopt(
    routes: [Route], upstreams next: [Upstream], settings: Settings, loopProbe: LoopProbe,
    at now: Instant
  ) {
    timeout = settings.timeout
    isRacing = settings.strategy == .race
    bounds = settings.cache.bounds
    self.loopProbe = loopProbe
    let named = Dictionary(next.map { ($0.name, $0) }) { first, _ in first }
    for old in upstreams where named[old.name] !== old {
      named[old.name]?.metrics = old.metrics
      old.forwarder = nil
      old.link?.reset()
    }
    upstreams = next
    for (index, upstream) in next.enumerated() {
      upstream.forwarder = self
      upstream.index = index
    }
    groups = [:]
    for route in routes {
      let members = route.upstreams.compactMap { named[$0] }
      for member in members { member.domain = route.domain }
      groups[route.id] = UpstreamGroup(members, of: route.id, strategy: settings.strategy)
    }
    var stranded: [(query: ForwardedQuery, error: UpstreamError)] = []
    for query in queries.all where query.isActive {
      do { try move(query, at: now) } catch { stranded.append((query, error)) }
    }
    for (query, error) in stranded { finish(query, with: .failure(error), from: nil, at: now) }
    if !queries.isEmpty { wake(noLaterThan: now) }
  }

  /// Lets go of the upstreams, which hold the forwarder. Queries in flight are never completed.
  package func close() { for upstream in upstreams { upstream.forwarder = nil } }

  package func ask(
    _ question: @_addressable Question, options: QueryOptions, route: Route.ID, priority: Priority,
    at now: Instant,
    completion: @escaping (Response) -> Void
  ) throws(UpstreamError) {
    guard let group = groups[route] else { throw .noRoute }
    let first = group.first(at: now)
    for member in group.members where member !== first && member.health.isDown {
      if !member.isProbing, member.health.claimProbe(at: now) { probe(member, at: now) }
    }
    guard let first else { throw .loop }
    let query = queries.add(question, options: options, for: .answer, at: now)
    query.group = group
    query.priority = priority
    query.completion = completion
    start(query, with: first, at: now)
  }

  package func isDown(route: Route.ID) -> Bool { groups[route]?.isDown ?? true }

  /// Does what has fallen due, and asks to be woken for what comes next.
  package func advance(to now: Instant) {
    if let due = deadline, due <= now {
      // Looking at every query is cheap, but not a thousand times a second.
      let earliest = now + .milliseconds(5)
      deadline = earliest
      for upstream in upstreams { checkForStall(upstream, at: now) }
      for query in queries.all where query.isActive { attend(to: query, at: now) }
      let times =
        upstreams.compactMap(\.stallDetector.deadline)
        + queries.all.lazy.filter(\.isActive).map(deadline(of:))
      deadline = times.min().map { max($0, earliest) }
    }
    if let deadline { wake(deadline) }
  }

  /// Replaces the connections and forgets the failures of the upstreams that `isAffected` picks.
  /// After a change of network or a resume from sleep, neither means anything.
  package func resetConnections(
    at now: Instant, where isAffected: (Upstream) -> Bool = { _ in true }
  ) {
    for upstream in upstreams where isAffected(upstream) {
      upstream.health = UpstreamHealth()
      upstream.isLooping = false
      upstream.edns = EDNSSupport()
      upstream.stallDetector = StallDetector()
      reset(upstream, because: .interrupted, at: now)
    }
  }

  func query(for ticket: Ticket) -> ForwardedQuery? {
    let query = queries[ticket]
    return query.attempts.contains { $0.serial == ticket.serial } ? query : nil
  }

  /// Sends a query on its way: to `first`, and in a race to every other upstream that is up.
  private func start(_ query: ForwardedQuery, with first: Upstream, at now: Instant) {
    send(query, to: first, at: now)
    guard isRacing, let group = query.group else { return }
    for rival in group.members where rival !== first && rival.isUsable {
      send(query, to: rival, at: now)
    }
  }

  func send(
    _ query: ForwardedQuery, to upstream: Upstream, edns: EDNSSupport.Use? = nil, at now: Instant
  ) {
    serial &+= 1
    let edns = edns ?? upstream.edns.use(for: query.options, at: now)
    query.attempts.append(
      ForwardedQuery.Attempt(serial: serial, upstream: upstream, sentAt: now, edns: edns))
    if !query.asked.contains(upstream.index) { query.asked.append(upstream.index) }
    query.hedgeAt = query.purpose == .answer ? now + upstream.health.hedgeDelay : nil
    upstream.attemptCount += 1
    upstream.stallDetector.sent(at: now)
    upstream.link?.send(query.ticket(serial: serial))
    wake(noLaterThan: min(deadline(of: query), upstream.stallDetector.deadline ?? now))
  }

  func received(
    _ message: Span<UInt8>, age: UInt32, for ticket: Ticket, from upstream: Upstream,
    at now: Instant
  ) {
    guard let query = query(for: ticket), let attempt = query.attempt(ticket) else {
      if isRacing { noteLateAnswer(message, from: upstream, at: now) }
      return
    }
    if !upstream.isEncrypted, attempt.edns == .included, EDNSSupport.isRejection(message) {
      query.endAttempt(ticket)
      return retry(query, afterEDNSWasRejectedBy: upstream, at: now)
    }
    var bounds = bounds
    if attempt.edns != .included, query.options.contains(.dnssecOK) {
      bounds.maximum = min(bounds.maximum, EDNSSupport.unsignedTTL)
    }
    var answer: Answer
    do {
      answer = try Answer(
        reading: message, to: query.question, age: age, bounds: bounds, scratch: &scratch)
    } catch {
      return failed([ticket], at: upstream, with: Self.describe(error, in: message), now: now)
    }
    // SERVFAIL is an answer too: it may report a DNSSEC failure, which another upstream must not hide.
    switch answer.responseCode {
    case .noError, .nameError, .serverFailure, .nameExists: break
    case let code: return failed([ticket], at: upstream, with: .declined(code), now: now)
    }
    if !upstream.isAuthenticated { answer.clearAuthenticData() }
    upstream.edns.answered(attempt.edns, at: now)
    query.endAttempt(ticket)
    guard query.purpose == .answer else {
      return finish(probe: query, with: answer, from: upstream, at: now)
    }
    upstream.recordAnswer(after: now - attempt.sentAt, at: now)
    if isRacing, answer.responseCode == .serverFailure, query.awaitsHealthyUpstream {
      query.heldFailure = (answer, upstream)
      return
    }
    for loser in query.attempts {
      if isRacing {
        loser.upstream.stallDetector.lostRace()
      } else if loser.serial &- attempt.serial > Int32.max {
        loser.upstream.health.wasOvertaken(after: now - loser.sentAt, at: now)
      }
    }
    finish(query, with: .success(answer), from: upstream, at: now)
  }

  func failed(_ tickets: [Ticket], at upstream: Upstream, with error: UpstreamError, now: Instant) {
    let isForClient = tickets.contains { query(for: $0)?.purpose == .answer }
    if error.scope == .question {
      noteDecline(error, of: isForClient ? .answer : .healthProbe, by: upstream, at: now)
    } else if error.scope != .query || isForClient {
      // A failure that no client waits for any more has been counted as a timeout.
      upstream.record(error, at: now)
    }
    for ticket in tickets {
      guard let query = query(for: ticket) else { continue }
      query.endAttempt(ticket)
      retry(query, after: error, from: upstream, at: now)
    }
  }

  /// Drops an upstream's connections, and deals with its queries as `error` demands.
  func reset(_ upstream: Upstream, because error: UpstreamError, at now: Instant) {
    upstream.link?.reset()
    upstream.stallDetector.disconnected()
    let tickets = queries.all.flatMap { query in
      query.attempts.filter { $0.upstream === upstream }
        .map { query.ticket(serial: $0.serial) }
    }
    failed(tickets, at: upstream, with: error, now: now)
  }

  func wake(noLaterThan time: Instant) {
    guard time < deadline ?? .distantFuture else { return }
    deadline = time
    wake(time)
  }

  private func deadline(of query: ForwardedQuery) -> Instant {
    min(query.hedgeAt ?? .distantFuture, query.started + timeout)
  }

  /// Ends a query that has timed out, and hedges one that is late.
  private func attend(to query: ForwardedQuery, at now: Instant) {
    if now >= query.started + timeout {
      let upstream = query.attempts.first?.upstream
      var error = upstream?.silenceMeans ?? .timeout
      error.scope = .query
      if query.purpose == .answer { upstream?.record(error, at: now) }
      return fail(query, with: error, from: upstream, at: now)
    }
    guard let hedgeAt = query.hedgeAt, now >= hedgeAt else { return }
    query.hedgeAt = nil
    if let next = unasked(for: query, at: now) {
      send(query, to: next, at: now)
    } else if let last = query.attempts.last?.upstream, last.link?.isLossy == true,
      query.attempts.count < 3
    {
      send(query, to: last, at: now)
    }
  }

  private func retry(
    _ query: ForwardedQuery, after error: UpstreamError, from upstream: Upstream, at now: Instant
  ) {
    guard query.purpose == .answer else {
      return finish(query, with: .failure(error), from: upstream, at: now)
    }
    if query.heldFailure != nil, error.scope != .interruption, !query.awaitsHealthyUpstream {
      return fail(query, with: error, from: upstream, at: now)
    }
    if error.scope != .interruption, let lastResort = query.lastResort.take() {
      return retry(query, afterEDNSWasRejectedBy: lastResort, at: now)
    }
    let isAsking = query.attempts.contains { $0.upstream === upstream }
    if error.scope != .interruption, let next = unasked(for: query, at: now) {
      send(query, to: next, at: now)
    } else if error.scope == .interruption || error.scope == .connection, !isAsking {
      send(query, to: upstream, at: now)
    } else if query.attempts.isEmpty {
      var error = error
      if let hint = error.portalHint, query.group?.suggestsPortal == true {
        error.extendedError.text = hint
      }
      finish(query, with: .failure(error), from: upstream, at: now)
    }
  }

  /// Asks the same upstream without EDNS. That loses the signatures, so a query that wants them is
  /// left to the other upstreams that are up, until those have failed.
  private func retry(
    _ query: ForwardedQuery, afterEDNSWasRejectedBy upstream: Upstream, at now: Instant
  ) {
    if query.options.contains(.dnssecOK) {
      query.lastResort = upstream
      if query.awaitsHealthyUpstream { return }
      if let next = unasked(for: query, at: now), next.isUsable {
        return send(query, to: next, at: now)
      }
    }
    query.lastResort = nil
    send(query, to: upstream, edns: .fallback, at: now)
  }

  /// Credits the loser of a race, whose rare failures would otherwise seem to come in a row.
  private func noteLateAnswer(_ message: Span<UInt8>, from upstream: Upstream, at now: Instant) {
    guard let code = try? Header(reading: message).responseCode, !upstream.isLooping else { return }
    if code == .noError || code == .nameError { upstream.recordAnswer(after: nil, at: now) }
  }

  private func unasked(for query: ForwardedQuery, at now: Instant) -> Upstream? {
    query.group?.best(at: now) { !query.asked.contains($0.index) }
  }

  /// Ends a query that nothing more will come for, with a race's SERVFAIL if there was one.
  private func fail(
    _ query: ForwardedQuery, with error: UpstreamError, from upstream: Upstream?, at now: Instant
  ) {
    guard let held = query.heldFailure else {
      return finish(query, with: .failure(error), from: upstream, at: now)
    }
    let isCurrent = held.upstream.forwarder != nil
    finish(query, with: .success(held.answer), from: isCurrent ? held.upstream : nil, at: now)
  }

  private func finish(
    _ query: ForwardedQuery, with result: Result<Answer, UpstreamError>, from upstream: Upstream?,
    at now: Instant
  ) {
    if query.purpose != .answer { upstream?.isProbing = false }
    let completion = query.completion.take()
    queries.remove(query)
    completion?(Response(result: result, upstream: upstream?.index, time: now))
  }

  /// Carries a query over to the new upstreams, or throws why it cannot go on.
  private func move(_ query: ForwardedQuery, at now: Instant)
    throws(UpstreamError)
  {
    let asked = query.attempts.map(\.upstream)
    guard query.purpose == .answer else {
      if asked.contains(where: { $0.forwarder == nil }) { throw .noRoute }
      return
    }
    guard let route = query.group?.route, let group = groups[route] else { throw .noRoute }
    guard let best = group.best(at: now, among: { _ in true }) else { throw .loop }
    query.group = group
    query.asked = asked.map(\.index)
    query.lastResort = group.members.first { $0 === query.lastResort }
    if asked.allSatisfy({ one in group.members.contains { $0 === one } }) { return }
    query.endAttempts()
    start(query, with: best, at: now)
  }

  private static func describe(_ error: WireError, in message: Span<UInt8>) -> UpstreamError {
    if let header = try? Header(reading: message), header.isBareError(in: message) {
      return .declined(header.responseCode)
    }
    return .malformed("\(error)")
  }
}
