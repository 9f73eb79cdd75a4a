import Curl
import DNSWire
import Primitives
import Settings

/// Gets questions answered by upstreams: chooses one, asks another when it is late or fails, and
/// gives up on time.
final class Forwarder {
  /// RFC 8767 §5: just under the two seconds after which many clients give up.
  static var slowAfter: Interval { .milliseconds(1800) }

  unowned let resolver: Resolver
  var flights = FlightTable()
  private(set) var upstreams: [Upstream] = []
  /// One for each of the policy's routes.
  private(set) var groups: [UpstreamGroup] = []
  /// No flight or stall watch needs attention before this. It may be early, never late.
  private(set) var deadline: Instant?
  private var timeout = Interval.zero
  private var bounds = TTLBounds()
  private var serial: UInt32 = 0
  private var scratch = ByteBuffer()

  init(for resolver: Resolver) { self.resolver = resolver }

  /// Flights carry on under the new policy. Those that were with an upstream that has gone, or whose
  /// name now takes another route, start again.
  func adopt(_ policy: Policy, upstreams next: [Upstream], at now: Instant) {
    timeout = policy.settings.timeout
    bounds = policy.settings.cache.bounds
    for old in upstreams where !next.contains(where: { $0 === old }) {
      next.first { $0.name == old.name }?.metrics = old.metrics
      old.forwarder = nil
      old.link?.reset()
    }
    upstreams = next
    for (index, upstream) in next.enumerated() {
      upstream.forwarder = self
      upstream.index = index
    }
    groups = policy.routing.routes.enumerated().map { index, route in
      let members = route.upstreams.compactMap { name in next.first { $0.name == name } }
      for member in members { member.domain = route.domain }
      return UpstreamGroup(
        members, strategy: policy.settings.strategy, isPortal: policy.routing.isPortal(index))
    }
    for flight in flights.all where flight.isActive { reroute(flight, policy.routing, at: now) }
    if flights.count > 0 { wake(noLaterThan: now) }
  }

  /// Sends a new flight on its way. Nil if the group has no upstream that can be asked.
  func start(_ question: Question, _ key: CacheKey, in group: UpstreamGroup, at now: Instant)
    -> Flight?
  {
    let first = group.first(at: now)
    for member in group.members where member !== first && member.health.isDown {
      if !member.isProbing, member.health.claimProbe(at: now) { probe(member, at: now) }
    }
    guard let first else { return nil }
    let flight = flights.add(question, key, at: now)
    flight.group = group
    ask(first, flight, at: now)
    return flight
  }

  func flight(for ticket: Ticket) -> Flight? {
    let flight = flights.all[Int(ticket.flight)]
    return flight.attempts.contains { $0.serial == ticket.serial } ? flight : nil
  }

  func received(
    _ message: Span<UInt8>, age: UInt32, for ticket: Ticket, from upstream: Upstream,
    at now: Instant
  ) {
    guard let flight = flight(for: ticket) else { return }
    let answer: Answer
    do {
      answer = try Answer(
        reading: message, to: flight.question, age: age, bounds: bounds, scratch: &scratch)
    } catch {
      return failed([ticket], at: upstream, with: Self.describe(error, in: message), now: now)
    }
    // SERVFAIL is an answer too: it may report a DNSSEC failure, which another upstream must not hide.
    switch answer.responseCode {
    case .noError, .nameError, .serverFailure, .nameExists: break
    case let code: return failed([ticket], at: upstream, with: .declined(code), now: now)
    }
    guard let winner = flight.endAttempt(ticket) else { return }
    guard flight.purpose == .answer else { return land(probe: flight, answer, upstream, at: now) }
    for loser in flight.attempts where loser.serial &- winner.serial > Int32.max {
      loser.upstream.health.wasOvertaken(after: now - loser.sentAt, at: now)
    }
    upstream.recordAnswer(after: now - winner.sentAt, at: now)
    resolver.land(flight, with: answer, from: upstream, at: now)
    flights.remove(flight)
  }

  func failed(_ tickets: [Ticket], at upstream: Upstream, with error: UpstreamError, now: Instant) {
    let isOnlyProbes = tickets.allSatisfy { flight(for: $0)?.purpose != .answer }
    // An upstream that serves one zone may well refuse a probe, and a failure that no client waits
    // for any more has been counted as a timeout.
    if error.scope != .query || !isOnlyProbes { upstream.record(error, at: now) }
    for ticket in tickets {
      guard let flight = flight(for: ticket) else { continue }
      _ = flight.endAttempt(ticket)
      retry(flight, after: error, from: upstream, at: now)
    }
  }

  /// Drops an upstream's connections, and deals with its queries as `error` demands.
  func reset(_ upstream: Upstream, because error: UpstreamError, at now: Instant) {
    upstream.link?.reset()
    upstream.stallDetector = StallDetector()
    let tickets = flights.all.flatMap { flight in
      flight.attempts.filter { $0.upstream === upstream }
        .map { Ticket(flight: flight.index, serial: $0.serial) }
    }
    failed(tickets, at: upstream, with: error, now: now)
  }

  /// Does what has fallen due.
  func advance(to now: Instant) {
    guard let due = deadline, due <= now else { return }
    // Looking at every flight is cheap, but not a thousand times a second.
    let earliest = now + .milliseconds(5)
    deadline = earliest
    for upstream in upstreams { watch(upstream, at: now) }
    for flight in flights.all where flight.isActive { attend(to: flight, at: now) }
    let times =
      upstreams.compactMap(\.stallDetector.deadline)
      + flights.all.lazy.filter(\.isActive).map(deadline(of:))
    deadline = times.min().map { max($0, earliest) }
  }

  func wake(noLaterThan time: Instant) {
    guard deadline.map({ time < $0 }) ?? true else { return }
    deadline = time
    resolver.wake(time)
  }

  func ask(_ upstream: Upstream, _ flight: Flight, at now: Instant) {
    serial &+= 1
    flight.attempts.append(Flight.Attempt(serial: serial, upstream: upstream, sentAt: now))
    if !flight.asked.contains(upstream.index) { flight.asked.append(upstream.index) }
    flight.lateAt = flight.purpose == .answer ? now + upstream.health.hedgeDelay : nil
    upstream.attemptCount += 1
    upstream.stallDetector.sent(at: now)
    upstream.link?.send(Ticket(flight: flight.index, serial: serial))
    wake(noLaterThan: min(deadline(of: flight), upstream.stallDetector.deadline ?? now))
  }

  private func deadline(of flight: Flight) -> Instant {
    let next = flight.started + (flight.isSlow ? timeout : min(Self.slowAfter, timeout))
    return min(flight.lateAt ?? next, next)
  }

  private func attend(to flight: Flight, at now: Instant) {
    if now >= flight.started + timeout {
      if flight.purpose == .answer { flight.attempts.first?.upstream.record(.timeout, at: now) }
      return abandon(flight, .timeout, from: flight.attempts.first?.upstream, at: now)
    }
    if !flight.isSlow, now >= flight.started + Self.slowAfter {
      flight.isSlow = true
      resolver.serveStale(toWaitersOf: flight, at: now)
    }
    guard let lateAt = flight.lateAt, now >= lateAt else { return }
    flight.lateAt = nil
    if let next = unasked(for: flight, at: now) {
      ask(next, flight, at: now)
    } else if let last = flight.attempts.last?.upstream, last.link?.isLossy == true,
      flight.attempts.count < 3
    {
      ask(last, flight, at: now)
    }
  }

  private func retry(
    _ flight: Flight, after error: UpstreamError, from upstream: Upstream, at now: Instant
  ) {
    guard flight.purpose == .answer else { return abandon(flight, error, from: upstream, at: now) }
    let isAsking = flight.attempts.contains { $0.upstream === upstream }
    if error.scope != .interruption, let next = unasked(for: flight, at: now) {
      ask(next, flight, at: now)
    } else if error.scope == .interruption || error.scope == .connection, !isAsking {
      ask(upstream, flight, at: now)
    } else if flight.attempts.isEmpty {
      abandon(flight, error, from: upstream, at: now)
    }
  }

  private func unasked(for flight: Flight, at now: Instant) -> Upstream? {
    flight.group?.best(at: now) { !flight.asked.contains($0.index) }
  }

  private func abandon(
    _ flight: Flight, _ error: UpstreamError, from upstream: Upstream?, at now: Instant
  ) {
    if flight.purpose != .answer { upstream?.isProbing = false }
    resolver.fail(flight, with: error, from: upstream, at: now)
    flights.remove(flight)
  }

  private func reroute(_ flight: Flight, _ routing: Routing, at now: Instant) {
    let asked = flight.attempts.map(\.upstream)
    guard flight.purpose == .answer else {
      if asked.contains(where: { $0.forwarder == nil }) { flights.remove(flight) }
      return
    }
    let destination = routing.destination(
      of: flight.question.name, isPortalOpen: routing.isPortalOpen(at: now))
    guard case .route(let index) = destination,
      let best = groups[index].best(at: now, among: { _ in true })
    else {
      resolver.resolveAgain(waitersOf: flight, at: now)
      return flights.remove(flight)
    }
    flight.group = groups[index]
    flight.asked = asked.map(\.index)
    if asked.allSatisfy({ one in groups[index].members.contains { $0 === one } }) { return }
    flight.endAttempts()
    flight.asked = []
    ask(best, flight, at: now)
  }

  private static func describe(_ error: WireError, in message: Span<UInt8>) -> UpstreamError {
    // A server may leave out the question when it turns a query away.
    if let header = try? Header(reading: message), header.questionCount == 0,
      header.responseCode != .noError
    {
      return .declined(header.responseCode)
    }
    return .malformed("\(error)")
  }
}
