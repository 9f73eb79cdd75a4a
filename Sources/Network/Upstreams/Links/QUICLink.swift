import DNSWire
import Forwarding
import Platform
import Primitives
import QUIC
import Settings
import Trust

/// DoQ (RFC 9250), or DoH over HTTP/3: a stream for each query.
///
/// One connection takes new queries. When its server goes away or grants no more streams, a
/// successor takes over, and the old one finishes what it has.
final class QUICLink: UpstreamLink {
  /// Old connections that may still be finishing.
  private static var drainingLimit: Int { 2 }
  /// How long queries wait for a stream before the link does something about it.
  private static var starvation: Interval { .milliseconds(500) }

  private unowned let upstream: Upstream
  private let dialer: Dialer
  private let verifier: Verifier
  private let budget: MemoryBudget
  private var chargedBytes = 0
  private var backlog = Backlog()
  /// One for each address that has been greeted, until one of them replies.
  private var attempts: [QUICConnection] = []
  /// The one that replied, until its handshake ends.
  private var opening: QUICConnection?
  private var current: QUICChannel?
  private var draining: [QUICChannel] = []
  private var window = StreamWindow()
  /// Whether this server is known to grant more streams as others end.
  private var grantsStreams = false
  /// Since when queries have been waiting and none has left.
  private var starvedSince: Instant?
  private lazy var sweeper = Timer(on: dialer.loop) { [unowned self] in sweep() }

  init(for upstream: Upstream, dialer: Dialer, verifier: Verifier, budget: MemoryBudget) {
    self.upstream = upstream
    self.dialer = dialer
    self.verifier = verifier
    self.budget = budget
  }

  deinit { budget.addUpstreamBytes(-chargedBytes) }

  var isLossy: Bool { false }

  func send(_ ticket: Ticket) {
    backlog.add(ticket, for: upstream)
    sendBacklog()
  }

  func reset() {
    window.connectionDied(withOpenStreams: current?.breadth ?? 0, at: now)
    backlog = Backlog()
    attempts = []
    opening = nil
    current = nil
    draining = []
    starvedSince = nil
    budget.noteFreed(chargedBytes)
    settleBudget()
    dialer.reset()
  }

  private var now: Instant { dialer.loop.now }

  // MARK: Queries

  private func sendBacklog() {
    defer { settleBudget() }
    if current?.session.isSpent == true { retireCurrent() }
    guard let current else {
      if !backlog.isEmpty { dial() }
      return
    }
    while current.session.streamsLeft > 0,
      let ticket = backlog.next(upTo: lowestWithRoom(on: current))
    {
      guard current.send(ticket, at: now) else { return backlog.add(ticket, for: upstream) }
      starvedSince = nil
    }
    starvedSince = backlog.isEmpty ? nil : starvedSince ?? now
    if !current.isIdle { sweeper.arm(noLaterThan: now + Self.starvation) }
    if !backlog.isEmpty { sweeper.arm(noLaterThan: now + StreamWindow.promptAnswer) }
    grantsStreams = grantsStreams || current.hasBeenGrantedMore
    if !grantsStreams, current.isRunningOut { dialSuccessor() }
  }

  /// A probe passes a full window, or slow names would look like a dead connection.
  private func lowestWithRoom(on channel: QUICChannel) -> Priority {
    let size = window.size(at: now)
    let span = size == StreamWindow.narrowest ? channel.span(at: now) : 0
    let open = max(channel.session.openStreams, span)
    guard open < size else { return .probe }
    return min(
      budget.lowestPriorityWithRoom(beside: open), open < size - size / 8 ? .bulk : .normal)
  }

  private func collect(from channel: QUICChannel) {
    let hadAnswered = channel.hasAnswered
    var turnedAway = channel.collect(at: now)
    if channel.hasAnswered, !hadAnswered { dialer.noteAnswer() }
    if channel === current, channel.session.isGoingAway {
      turnedAway += backlog.takeAll()
      retireCurrent()
    }
    if !turnedAway.isEmpty {
      let error =
        channel.hasAnswered ? .interrupted : dialer.noteFailure("the server is going away")
      upstream.failed(turnedAway, with: error, at: now)
    }
    if channel !== current, channel.isIdle { draining.removeAll { $0 === channel } }
    if !backlog.isEmpty, !channel.session.connection.hasFailed { sendBacklog() }
    settleBudget()
  }

  private func sweep() {
    for channel in draining { channel.cancelUnwanted(at: now) }
    draining.removeAll(where: \.isIdle)
    current?.cancelUnwanted(at: now)
    if let current { makeRoom(on: current.session) }
    sendBacklog()
    if !draining.isEmpty { sweeper.arm(noLaterThan: now + QUICChannel.grace) }
  }

  /// Widens a narrow window that holds queries up, even while some leave. Another connection is
  /// worth its handshake only when none does.
  private func makeRoom(on session: QUICSession) {
    if session.streamsLeft > 0, window.size(at: now) < StreamWindow.widest {
      if backlog.longestWait(for: upstream, at: now) >= Self.starvation { window.widen() }
    } else if let since = starvedSince, now - since >= Self.starvation {
      starvedSince = nil
      if budget.hasRoomForUpstream(isBulk: false) { dialSuccessor() }
    }
  }

  private func settleBudget() {
    var held = current?.session.connection.footprint ?? 0
    for channel in draining { held += channel.session.connection.footprint }
    let change = held - chargedBytes
    chargedBytes = held
    budget.addUpstreamBytes(change)
  }

  // MARK: Connections

  /// A server that has answered nothing gets no second connection, only the stall detector's.
  private func dialSuccessor() {
    if current?.hasAnswered == true, draining.count < Self.drainingLimit { dial() }
  }

  private func dial() {
    guard opening == nil, !dialer.isDialing else { return }
    dialer.dial(
      greeting: { [unowned self] socket in
        attempts.append(
          try QUICConnection(over: socket, to: dialer.settings, by: verifier, on: dialer.loop))
      },
      completion: { [unowned self] outcome in
        let greeted = exchange(&attempts, with: [])
        do throws(UpstreamError) {
          let socket = try outcome.get()
          if let winner = greeted.first(where: { $0.socket === socket }) { try open(winner) }
        } catch {
          upstream.endedConnecting(isConnected: false, at: now)
          failBacklog(with: error)
        }
      })
  }

  private func open(_ connection: QUICConnection) throws(UpstreamError) {
    do { try connection.listen(establishingIn: dialer.makeCoroutine()) } catch {
      throw .local(error)
    }
    opening = connection
    connection.onEstablished = { [unowned self] in adopt($0) }
    connection.onClose = { [unowned self] closure in
      opening = nil
      failBacklog(with: dialer.noteFailure(closure.cause))
    }
  }

  /// The connection reports progress right after this, which sends the backlog.
  private func adopt(_ session: QUICSession) {
    let channel = QUICChannel(session, for: upstream, isFramed: dialer.settings.transport == .quic)
    session.connection.onProgress = { [unowned self, weak channel] in
      if let channel { collect(from: channel) }
    }
    session.connection.onClose = { [unowned self, weak channel] closure in
      if let channel { closed(channel, by: closure) }
    }
    retireCurrent()
    opening = nil
    current = channel
    if draining.count > Self.drainingLimit {
      upstream.failed(draining.removeFirst().tickets, with: .interrupted, at: now)
    }
  }

  private func retireCurrent() {
    starvedSince = nil
    guard let channel = current.take(), !channel.isIdle else { return }
    draining.append(channel)
    sweeper.arm(noLaterThan: now + QUICChannel.grace)
  }

  private func closed(_ channel: QUICChannel, by closure: QUICClosure) {
    var tickets = channel.tickets
    if channel === current {
      current = nil
      tickets += backlog.takeAll()
    }
    draining.removeAll { $0 === channel }
    budget.noteFreed(channel.session.connection.footprint)
    settleBudget()
    if closure.kind != .orderly {
      window.connectionDied(withOpenStreams: channel.breadth, at: now)
    }
    if !tickets.isEmpty {
      upstream.failed(tickets, with: error(for: closure, of: channel), at: now)
    }
    if !backlog.isEmpty { sendBacklog() }
  }

  /// A close is routine on a connection that has been answering. Any other backs off.
  private func error(for closure: QUICClosure, of channel: QUICChannel) -> UpstreamError {
    if closure.kind == .silent { return .stalled(closure.cause) }
    let isRoutine = channel.hasAnswered && closure.kind != .violation
    return isRoutine ? .interrupted : dialer.noteFailure(closure.cause)
  }

  private func failBacklog(with error: UpstreamError) {
    upstream.failed(backlog.takeAll(), with: error, at: now)
  }
}
