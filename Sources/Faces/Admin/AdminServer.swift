import Configuration
import Control
import HTTP
import Platform
import Primitives
import Settings
import Trust

/// The admin listener, with metrics, health, the API and the dashboard, and the same on the commands'
/// socket. It turns HTTP into calls on the controller, on the control loop, until it is released.
package final class AdminServer {
  /// Only a backup may have a body this large.
  private static var limits: HTTPLimits {
    var limits = HTTPLimits()
    limits.body = Backup.sizeLimit
    return limits
  }

  private static func bodyLimit(for path: String) -> Int {
    if path == API.prefix + "restore" { return Backup.sizeLimit }
    if path.hasPrefix(API.prefix + "imports/") { return PendingImport.pieceLimit }
    // Rules are changed as a whole, and an import can bring thousands.
    let holdsRules =
      path == API.prefix + "settings/blocking" || path.hasPrefix(API.prefix + "settings/groups/")
    return holdsRules ? Edit.sizeLimit : HTTPLimits().body
  }

  private let controller: Controller
  private let reloader: Reloader
  private let authenticator: Authenticator
  private let signIn: SignInRoutes
  private let api: API
  private let loop: EventLoop
  private var readiness = ReadinessCheck()
  private lazy var server = HTTPServer(on: loop, limits: Self.limits) { [unowned self] peer in
    { self.answer($0, from: peer, respond: $1) }
  }
  /// Apart from `server`, so that nothing that comes over the network can crowd the commands out.
  private var commands: HTTPServer?

  private lazy var retry = RetryTimer(on: loop) { [unowned self] in listenForCommands() }

  package init(controller: Controller, reloader: Reloader, on loop: EventLoop) {
    self.controller = controller
    self.reloader = reloader
    self.loop = loop
    authenticator = Authenticator(for: controller, on: loop)
    signIn = SignInRoutes(for: controller, authenticator: authenticator)
    api = API(controller: controller, reloader: reloader, loop: loop)
    listenForCommands()
    server.makeStream = { socket throws(Failure) in
      try controller.state.admin.tls?.stream(over: socket) ?? TCPStream(socket)
    }
  }

  deinit { if commands != nil { Files.remove(controller.state.settings.adminSocketPath) } }

  /// Serves these sockets, and no longer any others.
  package func listen(on sockets: [Socket]) throws(Failure) { try server.listen(on: sockets) }

  package func logHowToSignIn() {
    let state = controller.state
    guard state.admin.token != nil,
      let address = DashboardAddress(
        state.settings.admin, hostAddresses: NetworkState.current.addresses)
    else { return }
    let reach = address.isLoopback ? ", for this host only" : ""
    let way =
      controller.password.current == nil ? "run" : "use its password, or run"
    Log.info("the dashboard is at \(address.url)\(reach). To sign in, \(way) \"pinion login\"")
  }

  /// Only this user and root can open the socket, and they could read the token, so it asks for none.
  private func listenForCommands() {
    guard controller.stateFolder.failure == nil else { return retry.failed() }
    let path = controller.state.settings.adminSocketPath
    do {
      let server = HTTPServer(on: loop, limits: Self.limits) { [unowned self] _ in
        { self.answer($0, from: Peer(.loopbackVersion4, port: 0), isTrusted: true, respond: $1) }
      }
      try server.listen(on: [.listening(at: path)])
      commands = server
    } catch {
      if !retry.isRetrying {
        Log.warning(
          "commands must use admin.listen for now: cannot listen at \(path.printable): \(error)")
      }

      retry.failed()
    }
  }

  private func answer(
    _ request: HTTPRequest, from peer: Peer, isTrusted: Bool = false,
    respond: @escaping (HTTPResponse) -> Void
  ) {
    let respond = { (response: HTTPResponse) in respond(response.hardened) }
    let bodyLimit = Self.bodyLimit(for: request.path)
    guard request.body.count <= bodyLimit else {
      return respond(.error(413, "the body is larger than \(bodyLimit) bytes"))
    }
    if isTrusted, request.path == "/instance" {
      // By this a command tells whether it has reached the proxy that it means.
      let file = reloader.source.resolvedPath
      let addresses = controller.state.settings.admin.listen.map(\.reachable.description)
      return respond(
        HTTPResponse(json: ["config": file, "admin": addresses.first, "addresses": addresses]))
    }
    if request.path.hasPrefix(API.prefix) {
      return answerAPI(request, from: peer, isTrusted: isTrusted, respond: respond)
    }
    if HelpRoutes.handles(request) {
      return HelpRoutes(controller: controller).answer(request, from: peer, respond: respond)
    }
    guard request.method == "GET" || request.method == "HEAD" else {
      return respond(.wrongMethod(allowed: "GET, HEAD"))
    }
    switch request.path {
    // A loop that hangs never answers, and the probe times out.
    case "/healthz": controller.loops.ping { respond(HTTPResponse(text: "ok\n")) }
    case "/readyz": answerReadiness(respond: respond)
    case "/metrics":
      controller.loops.metrics { [self] in
        let page = MetricsPage(
          $0, controller: controller, reloader: reloader, limitHits: server.limitHits)
        respond(HTTPResponse(text: page.text, type: "text/plain; version=0.0.4; charset=utf-8"))
      }
    default: respond(Dashboard.page(at: request.path) ?? .error(404, "there is no such path"))
    }
  }

  private func answerReadiness(respond: @escaping (HTTPResponse) -> Void) {
    if let obstacle = readiness.obstacle(in: controller) {
      return respond(HTTPResponse(status: 503, text: "not ready: \(obstacle)\n"))
    }
    // A loop takes up the latest lists before it answers this.
    controller.loops.ping { respond(HTTPResponse(text: "ready\n")) }
  }

  private func answerAPI(
    _ request: HTTPRequest, from peer: Peer, isTrusted: Bool,
    respond: @escaping (HTTPResponse) -> Void
  ) {
    let caller: Caller
    do { caller = try Caller(of: request, from: peer, controller.state.settings.admin) } catch {
      return respond(HTTPResponse(error))
    }
    if request.path == API.prefix + "session" {
      return signIn.answerSession(request, from: caller, respond: respond)
    }
    let proceed = { [api, signIn] (credential: Credential) in
      guard SignInRoutes.handles(request) else {
        return api.answer(request, from: caller.address, with: credential, respond: respond)
      }
      signIn.answer(request, from: caller, with: credential, respond: respond)
    }
    if isTrusted { return proceed(.token) }
    authenticator.admit(request, from: caller, respond: respond, proceed: proceed)
  }
}

extension HTTPResponse {
  fileprivate var hardened: HTTPResponse {
    adding(
      "content-security-policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        + "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        + "require-trusted-types-for 'script'"
    )
    .adding("x-content-type-options", "nosniff")
    .adding("cross-origin-resource-policy", "same-origin")
    .adding("referrer-policy", "no-referrer")
    .adding("cache-control", "no-store")
  }
}
