import DNSWire
import Forwarding
import Platform
import Primitives
import Settings
import Trust

/// Gets connections to one upstream: waits out the back-off, finds the addresses, races them,
/// and asks the proxy, if there is one, for a tunnel.
final class Dialer {
  typealias Outcome = Result<Socket, UpstreamError>

  let settings: UpstreamSettings
  let tunnel: ProxyTunnel?
  let addresses: UpstreamAddresses
  let loop: EventLoop
  /// The trust policy's verifier, or nil for clear text.
  let verifier: Verifier?
  /// What the latest connection's handshake showed, once it has ended.
  private(set) var handshake: HandshakeReport?

  private unowned let upstream: Upstream
  private var plan = DialPlan()
  private var completion: ((Outcome) -> Void)?
  private var greeting: AddressRace.Greeting?
  private var race: AddressRace?
  private var opener: TunnelOpener?
  private var connectedAt: Instant?
  private var path: (source: IPAddress, peer: Endpoint)?
  private var random = SystemRandomNumberGenerator()
  private lazy var timer = Timer(on: loop) { [unowned self] in findAddresses() }

  init(
    _ target: UpstreamPlan, verifier: Verifier?, for upstream: Upstream, on loop: EventLoop,
    resolve: @escaping UpstreamAddresses.Resolve
  ) {
    settings = target.settings
    tunnel = target.tunnel
    self.verifier = verifier
    self.upstream = upstream
    self.loop = loop
    addresses = UpstreamAddresses(of: target, on: loop, resolve: resolve)
    verifier?.onHandshake = { [unowned self] in noteHandshake($0) }
  }

  /// The only interface that its packets may leave through.
  var interface: String? { settings.networkMatch?.interface }

  /// Whether the kernel would now reach the server from another address than it last did.
  var hasPathChanged: Bool {
    guard let path else { return false }
    let probe = try? Socket.connecting(.datagram, to: path.peer, through: interface)
    return probe?.localEndpoint?.address != path.source
  }

  var isDialing: Bool { completion != nil }

  /// Connects over TCP, or with a `greeting` over UDP. Does nothing while a dial is under way.
  /// `completion` never runs inside this call.
  func dial(greeting: AddressRace.Greeting? = nil, completion: @escaping (Outcome) -> Void) {
    guard !isDialing else { return }
    self.greeting = greeting
    self.completion = completion
    upstream.beganConnecting(at: loop.now, throughProxy: tunnel != nil)
    upstream.silenceMeans = tunnel?.silence
    timer.arm(at: plan.notBefore ?? loop.now)
  }

  /// Looks the host up again, and calls `onMoved` if the latest connection leads elsewhere.
  func checkAddress(onMoved: @escaping () -> Void) {
    addresses.lookUp { [weak self] in
      guard let self, completion == nil, let path, !addresses.endpoints.contains(path.peer) else {
        return
      }
      onMoved()
    }
  }

  /// Where a handshake must run if the client's key is in a token, so that the loop never waits for it.
  func makeCoroutine() throws(Failure) -> Coroutine? {
    guard settings.trust.clientIdentity?.usesToken == true else { return nil }
    let coroutine = try Coroutine(on: loop)
    coroutine.onSuspension = { [unowned self] isWaiting in
      upstream.silenceMeans = isWaiting ? .slowToken : nil
      if isWaiting { upstream.beganSigning(at: loop.now) }
    }
    return coroutine
  }

  func noteAnswer() { plan.answered() }

  /// Starts the back-off after a connection that ended without an answer, and says what went wrong.
  func noteFailure(_ cause: String?) -> UpstreamError {
    plan.failed(at: loop.now, using: &random)
    addresses.doubt()
    upstream.endedConnecting(isConnected: false, at: loop.now)
    if let refusal = verifier?.takeFailure() {
      var error = UpstreamError(
        refusal.reason.rawValue, .upstream, refusal.reason.summary, message: refusal.message)
      if canBeIntercepted { error.portalHint = PortalHint.text(for: refusal.reason) }
      return error
    }
    let wasEstablished = verifier == nil || handshake != nil
    var error = UpstreamError(
      "closed", wasEstablished ? .connection : .upstream, "upstream closed the connection",
      message: "the connection ended without an answer" + (cause.map { ": \($0)" } ?? ""))
    if !wasEstablished, isPublic { error.portalHint = PortalHint.turnedAway }
    return error
  }

  func reset() {
    completion = nil
    race = nil
    opener = nil
    upstream.silenceMeans = nil
    path = nil
    timer.cancel()
    plan.reset()
    addresses.doubt()
    verifier?.forgetSessions()
  }

  /// Whether TLS goes straight over the network that the host is on, where a portal can meet it.
  private var canBeIntercepted: Bool {
    verifier != nil && tunnel == nil && !addresses.endpoints.allSatisfy(\.address.isLoopback)
  }

  /// A server on the local network that turns pinion away is just down.
  private var isPublic: Bool {
    canBeIntercepted && !addresses.endpoints.contains(where: \.address.isPrivate)
  }

  private func findAddresses() {
    if addresses.isFixed { return connect() }
    addresses.lookUp { [weak self] in
      // After a reset, this may be the answer to an earlier dial's question.
      guard let self, completion != nil, race == nil, opener == nil, timer.deadline == nil else {
        return
      }
      connect()
    }
  }

  private func connect() {
    guard !addresses.endpoints.isEmpty else {
      var error =
        tunnel?.unreachable("the bootstrap upstreams gave no address for it")
        ?? .noAddress(for: settings.url.host)
      if addresses.suggestsPortal { error.portalHint = PortalHint.turnedAway }
      return fail(with: error)
    }
    if greeting != nil { upstream.silenceMeans = .noReplyOverUDP }
    plan.adopt(addresses.endpoints)
    race = AddressRace(plan.order, through: interface, greeting: greeting, on: loop) {
      [unowned self, started = loop.now] outcome in
      race = nil
      switch outcome {
      case .success(let socket): openTunnel(over: socket, since: started)
      case .failure(let failure):
        var error =
          tunnel?.unreachable(failure.description) ?? .unreachable("cannot connect to \(failure)")
        // Without a route, the host is offline and not behind a portal.
        if failure.wasTurnedAway, isPublic { error.portalHint = PortalHint.turnedAway }
        fail(with: error)
      }
    }
  }

  private func openTunnel(over socket: Socket, since started: Instant) {
    guard let tunnel else { return finish(with: socket, after: loop.now - started) }
    do {
      opener = try TunnelOpener(tunnel, over: socket, on: loop) { [unowned self] outcome in
        opener = nil
        switch outcome {
        case .success(let socket): finish(with: socket, after: loop.now - started)
        case .failure(let error): fail(with: error)
        }
      }
    } catch { fail(with: error) }
  }

  private func finish(with socket: Socket, after elapsed: Interval) {
    upstream.silenceMeans = nil
    if greeting == nil { socket.detectDeadPeer() }
    if let peer = socket.peerEndpoint, let source = socket.localEndpoint?.address {
      path = (source, peer)
      plan.connected(to: peer)
    }
    connectedAt = loop.now
    handshake = nil
    if verifier == nil { upstream.endedConnecting(isConnected: true, at: loop.now) }
    upstream.finished(.connect, after: elapsed, at: loop.now)
    completion.take()?(.success(socket))
  }

  private func noteHandshake(_ report: HandshakeReport) {
    handshake = report
    upstream.endedConnecting(isConnected: report.failure == nil, at: loop.now)
    guard report.failure == nil, let started = connectedAt.take() else { return }
    upstream.finished(.tls, after: Clock.now - started, at: loop.now)
  }

  private func fail(with error: UpstreamError) {
    upstream.silenceMeans = nil
    plan.failed(at: loop.now, using: &random)
    addresses.doubt()
    upstream.endedConnecting(isConnected: false, at: loop.now)
    completion.take()?(.failure(error))
  }
}

extension UpstreamError {
  static func unreachable(_ message: String) -> Self {
    Self(
      "connect", .upstream, "cannot connect to the upstream", code: .noReachableAuthority,
      message: message)
  }

  static func noAddress(for host: String) -> Self {
    Self(
      "bootstrap", .upstream, "cannot find the upstream's address", code: .noReachableAuthority,
      message: "the bootstrap upstreams gave no address for \(host.withoutProfile). "
        + "Check the name, or give this upstream \"addresses\".")
  }

  fileprivate static var slowToken: Self {
    let reason = TrustFailure.Reason.clientKey
    return Self(
      reason.rawValue, .connection, reason.summary,
      message: "the token with the client key did not sign in time. If it waits for a touch, "
        + "touch it; if it is slow, raise \"timeout\".")
  }

  /// This host has run out of something, such as descriptors.
  static func local(_ failure: some Error) -> Self {
    Self("local", .query, "cannot open a connection", message: "\(failure)")
  }
}
