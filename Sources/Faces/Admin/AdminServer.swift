import Configuration
import HTTP
import Platform
import Primitives
import QueryLog
import Resolution
import Settings
import Trust

/// The admin listener and what stands behind it: metrics, health, the API and the dashboard. It lives
/// on the control loop. The manual rules and the query log work without a listener too.
package final class AdminServer {
  /// New settings with their files read, but not yet in force.
  package struct Prepared {
    fileprivate let settings: Settings
    fileprivate let token: AdminToken?
    fileprivate let tls: TLSServer?

    fileprivate init(_ settings: Settings, stateFolder: String?) throws(Failure) {
      self.settings = settings
      let isOn = settings.admin.listen != nil
      token = isOn ? try AdminToken(settings.admin, stateFolder: stateFolder) : nil
      tls = try (isOn ? settings.admin.tls : nil).map { files throws(Failure) in
        try TLSServer(files, protocols: ["http/1.1"])
      }
    }
  }

  /// Until it is set, only `/healthz` succeeds.
  package weak var proxy: (any ProxyControl)? {
    didSet { controls.proxy = proxy }
  }

  private let loop: EventLoop
  private let stateFolder: String?
  private let log: QueryLog
  private let controls: Controls
  private let authenticator: Authenticator
  private let api: API
  private var current: Prepared
  private var server: HTTPServer?

  /// `stateFolder` is nil when there is none that can be written.
  package init(_ settings: Settings, stateFolder: String?, loop: EventLoop) throws(Failure) {
    self.loop = loop
    self.stateFolder = stateFolder
    current = try Prepared(settings, stateFolder: stateFolder)
    log = try QueryLog(settings.queryLog, stateFolder: stateFolder)
    controls = Controls(stateFolder: stateFolder, loop: loop)
    authenticator = Authenticator(current.token, settings: settings, loop: loop)
    api = API(loop: loop, log: log, controls: controls)
  }

  /// The manual rules and pauses, for the first policy. Later ones come through `ProxyControl`.
  package var overrides: Overrides { controls.overrides }

  /// The files whose change calls for a reload.
  package var localPaths: [String] {
    (current.tls?.paths ?? []) + [current.settings.admin.tokenFile].compactMap { $0 }
  }

  /// One for each loop's resolver.
  package func makeFeed() -> QueryFeed { log.makeFeed() }

  package func listen(on socket: Socket?) throws(Failure) {
    server = try socket.map { socket throws(Failure) in
      try HTTPServer(socket, on: loop) { [unowned self] peer in
        { self.answer($0, from: peer.address, respond: $1) }
      }
    }
    server?.makeStream = { [unowned self] socket throws(Failure) in
      try current.tls?.stream(over: socket) ?? TCPStream(socket)
    }
  }

  package func prepare(_ settings: Settings) throws(Failure) -> Prepared {
    try Prepared(settings, stateFolder: stateFolder)
  }

  package func commit(_ prepared: Prepared) {
    current = prepared
    authenticator.configure(prepared.token, settings: prepared.settings)
    log.configure(prepared.settings.queryLog)
    api.clientNames.forget()
  }

  /// Writes the rest of the query log. Call it after the loops have flushed their journals.
  package func stop() {
    server = nil
    log.close()
  }

  private func answer(
    _ request: HTTPRequest, from peer: IPAddress, respond: @escaping (HTTPResponse) -> Void
  ) {
    let respond = { (response: HTTPResponse) in respond(response.hardened) }
    if request.path.hasPrefix(API.prefix) {
      return authenticator.admit(request, from: peer, respond: respond) { [weak self] in
        guard let self, let proxy else { return respond(.error(503, "pinion is still starting")) }
        api.answer(request, from: peer, about: proxy, respond: respond)
      }
    }
    guard request.method == "GET" || request.method == "HEAD" else {
      return respond(.error(405, "this path takes only GET").adding("allow", "GET, HEAD"))
    }
    switch (request.path, proxy) {
    case ("/healthz", nil): respond(HTTPResponse(text: "ok\n"))
    case ("/healthz", let proxy?):
      // A loop that hangs never answers, and the probe times out.
      proxy.askResolvers({ _ in }, completion: { _ in respond(HTTPResponse(text: "ok\n")) })
    case ("/readyz", _) where proxy?.isReady == true: respond(HTTPResponse(text: "ready\n"))
    case ("/readyz", _), ("/metrics", nil): respond(HTTPResponse(status: 503, text: "not ready\n"))
    case ("/metrics", let proxy?):
      proxy.metrics { [self] in
        let page = MetricsPage(
          $0, of: proxy, controls: controls, log: log.health, limitHits: server?.limitHits ?? 0)
        respond(HTTPResponse(text: page.text, type: "text/plain; version=0.0.4; charset=utf-8"))
      }
    default: respond(Dashboard.page(at: request.path) ?? .error(404, "there is no such path"))
    }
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
