import Curl
import DNSWire
import Forwarding
import Platform
import Primitives
import Settings
import Trust

/// DoH (RFC 8484) through libcurl: HTTP/2, or HTTP/1.1 where the server has nothing else.
///
/// Queries go by POST. GET is a little cheaper, but header compression would undo their padding.
final class DoHLink: DialingLink {
  private struct ActiveRequest {
    let request: CurlRequest
    let ticket: Ticket
    let started: Instant
    var isRepeated = false
  }

  /// What a request holds while it is inside libcurl, beside its response, as measured.
  private static let requestBytes = 24 << 10
  /// A request that nobody waits for is left this long, since its answer is a sign of life.
  private static let grace = Interval.seconds(1)

  unowned let upstream: Upstream
  let dialer: Dialer
  var backlog = Backlog()
  private let verifier: Verifier
  private let budget: MemoryBudget
  private var chargedBytes = 0
  private var session: CurlSession?
  private var active: [ObjectIdentifier: ActiveRequest] = [:]
  /// Whether a response has come since requests were last cut off.
  private var hasAnswered = false
  private lazy var sweeper = Timer(on: dialer.loop) { [unowned self] in sweep() }

  init(for upstream: Upstream, dialer: Dialer, verifier: Verifier, budget: MemoryBudget) {
    self.budget = budget
    self.upstream = upstream
    self.dialer = dialer
    self.verifier = verifier
  }

  deinit { budget.addUpstreamBytes(-chargedBytes) }

  var isConnected: Bool { session != nil }

  func open(_ socket: Socket) throws(UpstreamError) {
    // The socket has the zone. libcurl would look its name up again for every request.
    var url = dialer.settings.url
    url.zone = nil
    do {
      session = try CurlSession(
        socket, interface: dialer.interface, isTunnel: dialer.tunnel != nil, to: url,
        mediaType: dnsMediaType, on: dialer.loop,
        runningIn: dialer.makeCoroutine(), makeHandshake: verifier.makeHandshake)
    } catch { throw .local(error) }
    hasAnswered = false
    session?.onProgress = { [unowned self] in collect() }
    sendBacklog()
  }

  func sendBacklog() {
    guard let session, !session.isSuspended else { return }
    let now = dialer.loop.now
    while let ticket = backlog.next(upTo: budget.lowestPriorityWithRoom(beside: active.count)) {
      do {
        // RFC 8484 §4.1: with ID 0, equal questions are equal to an HTTP cache.
        let request = try session.start {
          upstream.appendQuery(for: ticket, id: 0, isPadded: true, to: &$0, at: now)
        }
        guard let request else { continue }
        active[ObjectIdentifier(request)] = ActiveRequest(
          request: request, ticket: ticket, started: now)
        settleBudget()
      } catch {
        backlog.add(ticket, for: upstream)
        break
      }
    }
    sweeper.arm(noLaterThan: now + Self.grace)
  }

  func disconnect() -> [Ticket] {
    let tickets = active.values.map(\.ticket) + backlog.takeAll()
    active = [:]
    session = nil
    budget.noteFreed(chargedBytes)
    settleBudget()
    return tickets
  }

  /// Gives up the largest unfinished responses while together they are over the limit.
  private func shedResponses() {
    while let session, session.responseBytes > unfinishedResponseLimit,
      let (key, entry) = active.max(by: {
        $0.value.request.responseSize < $1.value.request.responseSize
      })
    {
      active[key] = nil
      session.end(entry.request)
      upstream.failed([entry.ticket], with: .tooMuchAtOnce, at: dialer.loop.now)
    }
  }

  private func settleBudget() {
    // A response lies both in libcurl's buffer and in ours.
    let change = active.count * Self.requestBytes + 2 * (session?.responseBytes ?? 0) - chargedBytes
    chargedBytes += change
    budget.addUpstreamBytes(change)
  }

  private func collect() {
    var cutOff: [Ticket] = []
    var lastCause = ""
    while let session, let (request, outcome) = session.nextFinished() {
      guard let ticket = active.removeValue(forKey: ObjectIdentifier(request))?.ticket else {
        continue
      }
      switch outcome {
      case .complete: report(request, for: ticket, isWhole: true)
      case .tooLarge: report(request, for: ticket, isWhole: false)
      case .failed(let cause):
        cutOff.append(ticket)
        lastCause = cause
      }
      session.end(request)
    }
    shedResponses()
    settleBudget()
    if !cutOff.isEmpty { recover(cutOff, from: lastCause) }
    if !backlog.isEmpty { sendBacklog() }
  }

  private func report(_ request: CurlRequest, for ticket: Ticket, isWhole: Bool) {
    let now = dialer.loop.now
    if !hasAnswered { dialer.noteAnswer() }
    hasAnswered = true
    if let error = Self.error(in: request, isWhole: isWhole) {
      upstream.failed([ticket], with: error, at: now)
    } else {
      request.withBody { upstream.received($0, age: request.age, for: ticket, at: now) }
    }
  }

  /// Why a response is not an answer.
  private static func error(in request: CurlRequest, isWhole: Bool) -> UpstreamError? {
    UpstreamError(status: request.status, hasMediaType: request.hasMediaType(dnsMediaType))
      ?? (isWhole ? nil : .tooLarge)
  }

  /// A close or a GOAWAY is routine on a connection that has been answering. Twice with no answer
  /// between is a failure, and backs off.
  private func recover(_ tickets: [Ticket], from cause: String) {
    let isSpent = session?.isSpent == true
    guard hasAnswered else {
      // Of a spent session, libcurl can only say that it was refused a socket.
      return fail(tickets, with: dialer.noteFailure(isSpent ? nil : cause))
    }
    hasAnswered = false
    if isSpent || active.isEmpty {
      fail(tickets, with: .interrupted)
    } else {
      upstream.failed(tickets, with: .interrupted, at: dialer.loop.now)
    }
  }

  private func sweep() {
    guard let session else { return }
    // Ending its requests would end a slow handshake too. The stall detector limits that.
    guard dialer.handshake != nil || active.isEmpty, !session.isSuspended else {
      return sweeper.arm(after: Self.grace)
    }
    let isMultiplexed = dialer.handshake?.applicationProtocol == "h2"
    for (key, entry) in active where dialer.loop.now - entry.started >= Self.grace {
      if !upstream.isWanted(entry.ticket) {
        active[key] = nil
        session.end(entry.request)
      } else if !isMultiplexed, !entry.isRepeated {
        // With HTTP/1.1, one connection can die while answers on the others hide that from the
        // stall detector. A slow name looks the same, so the first request stays.
        active[key]?.isRepeated = true
        backlog.add(entry.ticket, for: upstream)
      }
    }
    settleBudget()
    budget.noteFreed(session.releaseSpareMemory() * Self.requestBytes)
    if !active.isEmpty || !backlog.isEmpty {
      sendBacklog()
    } else if !hasAnswered {
      // Nobody waited for this session to prove itself, and its end must not fail a later query.
      self.session = nil
    }
  }
}
