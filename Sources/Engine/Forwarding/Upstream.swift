import DNSWire
import Primitives

/// Stands for one attempt to have one upstream answer one question.
package struct Ticket: Hashable, Sendable {
  var queryIndex: Int32
  var serial: UInt32
  package var priority: Priority
}

/// A way to reach an upstream: DoH, DoT, QUIC or clear text.
///
/// A link holds tickets, not queries. It fetches the bytes from its `Upstream` when it can send
/// them, and reports there what comes back, but never from inside one of these calls.
package protocol UpstreamLink: AnyObject {
  /// Whether a query can vanish without notice, so that it is worth sending twice.
  var isLossy: Bool { get }
  func send(_ ticket: Ticket)
  /// Drops every connection and ticket without a report. The next query connects afresh.
  func reset()
}

/// One upstream on one loop: what is known about it, and the calls with which its link reports.
package final class Upstream {
  package enum Event {
    case failed(UpstreamError)
    case recovered
  }

  package enum Phase { case connect, tls }

  package var name: String { metrics.name }
  package var isDown: Bool { health.isDown }

  /// For the log.
  package var onEvent: (Event) -> Void = { _ in }

  /// What to report if nothing comes, while the link waits for something other than the upstream.
  package var silenceMeans: UpstreamError?

  /// Whether what it says can be told from a forgery: it is verified over TLS, or on this host.
  let isAuthenticated: Bool
  /// Whether its queries are padded to hide their length. That takes EDNS, so it never goes without.
  let isEncrypted: Bool
  private(set) var link: (any UpstreamLink)?
  /// Cleared when the upstream leaves the configuration, and when the forwarder goes.
  var forwarder: Forwarder?
  /// The upstream's place among the forwarder's.
  var index = 0
  /// The match domain of a route that it serves, which it can be expected to answer for.
  var domain = Name.root
  var metrics: UpstreamMetrics
  var health = UpstreamHealth()
  var stallDetector = StallDetector()
  var edns = EDNSSupport()
  var attemptCount = 0
  var isProbing = false
  /// Questions that it has declined since its last answer.
  private var declines = 0
  var isLooping = false
  var loopCheckDue = Instant(sinceBoot: .zero)

  /// The link should hold the upstream without owning it.
  package init(
    name: String, isAuthenticated: Bool, isEncrypted: Bool = true,
    makeLink: (Upstream) -> any UpstreamLink
  ) {
    self.isEncrypted = isEncrypted
    self.isAuthenticated = isAuthenticated
    metrics = UpstreamMetrics(name: name)
    link = makeLink(self)
  }

  /// Whether the query still waits: it has neither been answered elsewhere nor timed out.
  package func isWanted(_ ticket: Ticket) -> Bool { forwarder?.query(for: ticket) != nil }

  /// When the link got the ticket, or nil if its query is no longer wanted.
  package func issueTime(of ticket: Ticket) -> Instant? {
    forwarder?.query(for: ticket)?.attempt(ticket)?.sentAt
  }

  /// Appends the ticket's query, unless it is no longer wanted.
  package func appendQuery(
    for ticket: Ticket, id: UInt16, isPadded: Bool, to message: inout ByteBuffer, at now: Instant
  ) -> Bool {
    guard let query = forwarder?.query(for: ticket) else { return false }
    let usesEDNS = isEncrypted || query.attempt(ticket)?.edns == .included
    query.question.appendQuery(
      id: id, options: query.options, usesEDNS: usesEDNS, isPadded: isPadded, to: &message)
    query.noteDeparture(at: now) { $0.serial == ticket.serial }
    metrics.queries += 1
    return true
  }

  /// Whether a datagram with the right ID ends the wait. It may be forged unless it repeats the
  /// question, which only an error may leave out. For a query that has ended, it is a sign of life.
  package func accepts(datagram: Span<UInt8>, _ header: Header, for ticket: Ticket) -> Bool {
    guard let query = forwarder?.query(for: ticket) else { return true }
    return header.isBareError(in: datagram) || query.question.isAsked(in: datagram)
  }

  /// `age` is the seconds that the message has spent in an HTTP cache.
  package func received(
    _ message: Span<UInt8>, age: UInt32 = 0, for ticket: Ticket, at now: Instant
  ) {
    forwarder?.received(message, age: age, for: ticket, from: self, at: now)
    isAlive(at: now)
  }

  /// One query failed, or all of these did for one cause, which then counts once.
  package func failed(_ tickets: [Ticket], with error: UpstreamError, at now: Instant) {
    forwarder?.failed(tickets, at: self, with: error, now: now)
    isAlive(at: now)
  }

  /// Notes that the link is about to connect, which has a deadline of its own. Tor takes up to ten
  /// seconds for a tunnel, and starting again only makes that longer.
  package func beganConnecting(at now: Instant, throughProxy: Bool = false) {
    stallDetector.beganConnecting(at: now, allowing: throughProxy ? slowConnect : .zero)
  }

  /// Notes that the handshake waits for a token, which gets as long as a proxy does.
  package func beganSigning(at now: Instant) {
    stallDetector.beganConnecting(at: now, allowing: slowConnect)
  }

  private var slowConnect: Interval { max(forwarder?.timeout ?? .zero, .seconds(10)) }

  /// Notes that the link can carry queries now, or has failed to get that far.
  package func endedConnecting(isConnected: Bool, at now: Instant) {
    stallDetector.endedConnecting(isConnected: isConnected, at: now)
  }

  /// Waits this long for any step, where nothing is gained by trying a new connection sooner.
  package func allowSilence(of length: Interval) { stallDetector.allow(length) }

  package func finished(_ phase: Phase, after elapsed: Interval, at now: Instant) {
    switch phase {
    case .connect: metrics.connectDuration.observe(elapsed)
    case .tls:
      metrics.tlsDuration.observe(elapsed)
      // libcurl takes its queries first, and shakes hands afterwards.
      for query in forwarder?.queries.all ?? [] {
        query.noteDeparture(at: now) { $0.upstream === self }
      }
    }
    isAlive(at: now)
  }

  /// The link is getting somewhere, so the wait so far is not a stall.
  package func isAlive(at now: Instant) {
    stallDetector.heard(at: now, isStillWaiting: attemptCount > 0)
    if let deadline = stallDetector.deadline { forwarder?.wake(noLaterThan: deadline) }
  }

  package var currentMetrics: UpstreamMetrics {
    var current = metrics
    current.isUp = !health.isDown
    current.latency = health.latency
    return current
  }

  package func countPinFailure() { metrics.pinFailures += 1 }

  var isUsable: Bool { !health.isDown && !isLooping }

  var isDecliningMuch: Bool { declines >= 3 }

  func recordDecline(_ error: UpstreamError) {
    declines += 1
    metrics.errors[error.reason, default: 0] += 1
    onEvent(.failed(error))
  }

  func record(_ error: UpstreamError, at now: Instant) {
    guard error.scope != .interruption else { return }
    metrics.errors[error.reason, default: 0] += 1
    metrics.lastError = error.message
    metrics.suggestsPortal = error.portalHint != nil
    health.failed(isDecisive: error.scope != .query, at: now)
    onEvent(.failed(error))
  }

  /// `elapsed` is nil for a probe, whose easy question says nothing about speed.
  func recordAnswer(after elapsed: Interval?, at now: Instant) {
    if health.isDown { onEvent(.recovered) }
    metrics.lastError = nil
    metrics.suggestsPortal = false
    declines = 0
    guard let elapsed else { return health.answeredProbe() }
    health.answered(after: elapsed, at: now)
    stallDetector.answered(after: elapsed)
    metrics.queryDuration.observe(elapsed)
  }
}

extension Header {
  /// Whether the message turns a query away without repeating its question, as a server may.
  func isBareError(in message: Span<UInt8>) -> Bool {
    responseCode != .noError && (questionCount == 0 || message.count == Self.length)
  }
}
