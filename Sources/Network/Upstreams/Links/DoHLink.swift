import CCurl
import DNSWire
import Platform
import Primitives
import Resolution
import Settings
import Trust

/// DoH through libcurl: HTTP/2, or HTTP/1.1 where the server has nothing else.
final class DoHLink: DialingLink {
  /// Requests inside libcurl at once: 4,000 a second at 96 ms. The rest wait in the backlog.
  private static let activeLimit = 384
  /// A request that nobody waits for is left this long, since its answer is a sign of life.
  private static let grace = Interval.seconds(1)

  unowned let upstream: Upstream
  let dialer: Dialer
  private let verifier: Verifier
  private var session: CurlSession?
  var backlog = Backlog()
  /// A response has come since requests were last cut off.
  private var hasAnswered = false
  private lazy var sweeper = Timer(on: dialer.loop) { [unowned self] in sweep() }

  init(for upstream: Upstream, dialer: Dialer, verifier: Verifier) {
    self.upstream = upstream
    self.dialer = dialer
    self.verifier = verifier
  }

  var isConnected: Bool { session != nil }

  func open(_ socket: Socket) throws(UpstreamError) {
    do {
      session = try CurlSession(
        socket, to: dialer.settings.url, verifier: verifier, on: dialer.loop)
    } catch { throw .local(error) }
    hasAnswered = false
    session?.multi.onProgress = { [unowned self] in collect() }
    sendBacklog()
  }

  func sendBacklog() {
    guard let session else { return }
    let now = dialer.loop.now
    while session.activeCount < Self.activeLimit, let ticket = backlog.next() {
      // RFC 8484 §4.1: with ID 0, equal questions are equal to an HTTP cache.
      let isStarted = session.start(ticket, at: now) {
        upstream.appendQuery(for: ticket, id: 0, isPadded: true, to: &$0, at: now)
      }
      guard isStarted else {
        backlog.add(ticket, for: upstream)
        break
      }
    }
    sweeper.arm(noLaterThan: now + Self.grace)
  }

  private func collect() {
    var cutOff: [Ticket] = []
    var cause = CURLE_OK
    while let session, let (request, code) = session.multi.nextFinished() {
      guard let ticket = request.ticket else { continue }
      if code == CURLE_OK || code == CURLE_WRITE_ERROR {
        report(request, for: ticket, isWhole: code == CURLE_OK)
      } else {
        cutOff.append(ticket)
        cause = code
      }
      session.end(request)
    }
    if !cutOff.isEmpty { recover(cutOff, from: cause) }
    if !backlog.isEmpty { sendBacklog() }
  }

  private func report(_ request: CurlRequest, for ticket: Ticket, isWhole: Bool) {
    let now = dialer.loop.now
    if !hasAnswered { dialer.noteAnswer() }
    hasAnswered = true
    if let error = request.objection ?? (isWhole ? nil : .malformed("it is over 65,535 bytes")) {
      upstream.failed([ticket], with: error, at: now)
    } else {
      request.body.lend { upstream.received($0, age: request.age, for: ticket, at: now) }
    }
  }

  /// A close or a GOAWAY is routine on a connection that has been answering. Twice with no answer
  /// between is a failure, and backs off.
  private func recover(_ tickets: [Ticket], from cause: CURLcode) {
    let isSpent = session?.multi.sockets.isSpent == true
    if !exchange(&hasAnswered, with: false) {
      // Of a spent session, libcurl can only say that it was refused a socket.
      let text = isSpent ? nil : String(cString: curl_easy_strerror(cause))
      fail(tickets, with: dialer.noteFailure(text))
    } else if isSpent || session?.activeCount == 0 {
      fail(tickets, with: .interrupted)
    } else {
      upstream.failed(tickets, with: .interrupted, at: dialer.loop.now)
    }
  }

  private func sweep() {
    guard let session else { return }
    for request in session.active where dialer.loop.now - request.started >= Self.grace {
      guard let ticket = request.ticket else { continue }
      if !upstream.isWanted(ticket) {
        session.end(request)
      } else if dialer.handshake?.applicationProtocol != "h2",
        !exchange(&request.isRepeated, with: true)
      {
        // With HTTP/1.1, one connection can die while answers on the others hide that from the
        // stall watch. A slow name looks the same, so the first request stays.
        backlog.add(ticket, for: upstream)
      }
    }
    session.multi.memory.empty()
    if session.activeCount > 0 || !backlog.isEmpty {
      sendBacklog()
    } else if hasAnswered {
      session.dropSpareRequests()
    } else {
      // Nobody waited for this session to prove itself, and its end must not fail a later query.
      self.session = nil
    }
  }

  func disconnect() -> [Ticket] {
    (session.take()?.active.compactMap(\.ticket) ?? []) + backlog.takeAll()
  }
}
