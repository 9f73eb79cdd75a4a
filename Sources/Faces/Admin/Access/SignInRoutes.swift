import Control
import HTTP
import Platform
import Primitives
import Settings
import TextTools

/// The API's routes that sign in and out, set the password, make links and list sessions. Unlike the
/// others, they depend on who is asking.
final class SignInRoutes {
  private typealias Respond = (HTTPResponse) -> Void

  /// The routes for callers who have been let in, with their methods.
  private static let methods = [
    API.prefix + "password": "PUT", API.prefix + "login": "POST",
    API.prefix + "sessions": "GET, DELETE",
  ]

  private let controller: Controller
  private let authenticator: Authenticator

  init(for controller: Controller, authenticator: Authenticator) {
    self.controller = controller
    self.authenticator = authenticator
  }

  private var store: SessionStore { authenticator.store }
  private var browserCheck: BrowserCheck { BrowserCheck(settings: controller.state.settings) }

  static func handles(_ request: HTTPRequest) -> Bool { methods[request.path] != nil }

  /// Answers the route `session`, which is open to everyone.
  func answerSession(
    _ request: HTTPRequest, from caller: Caller, respond: @escaping (HTTPResponse) -> Void
  ) {
    do { try browserCheck.requireDashboard(request) } catch { return respond(HTTPResponse(error)) }
    let present = authenticator.session(of: request, from: caller)
    switch request.method {
    case "GET":
      let hasPassword = controller.password.current != nil
      respond(HTTPResponse(json: ["signed_in": present != nil, "has_password": hasPassword]))
    case "POST": signIn(request, from: caller, replacing: present, respond: respond)
    case "DELETE":
      let signedOut = setting(cookie: "", for: caller)
      guard let present else { return respond(signedOut) }
      store.sessions.end(id: present.id)
      // The browser must drop its cookie even when the disk is full, so a failure is only logged.
      store.save { _ in respond(signedOut) }
    default: respond(.wrongMethod(allowed: "GET, POST, DELETE"))
    }
  }

  /// Answers a request that this `handles`, from a caller who has been let in.
  func answer(
    _ request: HTTPRequest, from caller: Caller, with credential: Credential,
    respond: @escaping (HTTPResponse) -> Void
  ) {
    do throws(Failure) {
      switch (request.method, request.path.dropFirst(API.prefix.count)) {
      case ("PUT", "password"): try setPassword(request, by: credential.session, respond: respond)
      case ("POST", "login"): respond(try makeLink(request, from: caller, with: credential))
      case ("GET", "sessions"), ("HEAD", "sessions"):
        _ = try Arguments(request, known: [])
        let all = store.sessions.all(under: authenticator.conditions)
        respond(HTTPResponse(json: ["sessions": all.map { $0.json(for: credential) }]))
      case ("DELETE", "sessions"): try endSession(request, with: credential, respond: respond)
      default: respond(.wrongMethod(allowed: Self.methods[request.path] ?? ""))
      }
    } catch { respond(HTTPResponse(error)) }
  }

  private func signIn(
    _ request: HTTPRequest, from caller: Caller, replacing old: Session?, respond: @escaping Respond
  ) {
    let open = { [self] (grant: Sessions.Grant) in
      openSession(grant, for: caller, replacing: old, respond: respond)
    }
    switch request.secret {
    case ("token", let guess)?:
      authenticator.check(token: guess, from: caller, toRead: false, respond: respond) { _ in
        open(.token)
      }
    case ("password", let guess)?:
      authenticator.check(password: guess, from: caller, respond: respond) { open(.password($0)) }
    case ("code", let code)?:
      let conditions = authenticator.conditions
      guard let grant = store.sessions.redeem(code: code, under: conditions, at: Clock.now) else {
        let reason = "This link has been used or has expired. \"pinion login\" makes another."
        return respond(authenticator.unauthorised(reason))
      }
      open(grant)
    default:
      respond(
        .error(
          400, "the body must be a JSON object with one of \"token\", \"password\" or \"code\""))
    }
  }

  private func openSession(
    _ grant: Sessions.Grant, for caller: Caller, replacing old: Session?, respond: @escaping Respond
  ) {
    let conditions = authenticator.conditions
    let cookie = store.sessions.open(
      grant, from: caller.address, browser: caller.browser, under: conditions)
    guard let cookie else {
      return respond(authenticator.unauthorised("The password has just been changed."))
    }
    if let old { store.sessions.end(id: old.id) }
    // A full disk must not keep out the person who would mend it, so a failure is only logged.
    store.save { [self] _ in respond(setting(cookie: cookie, for: caller)) }
  }

  private func endSession(
    _ request: HTTPRequest, with credential: Credential, respond: @escaping Respond
  ) throws(Failure) {
    let arguments = try Arguments(request, known: ["id"])
    let id = try arguments.required("id", arguments.values("id").last)
    let all = store.sessions.all(under: authenticator.conditions)
    guard let session = all.first(where: { $0.id == id }) else {
      return respond(.error(404, "there is no session \(id.quoted). It may have ended already."))
    }
    let success = HTTPResponse(json: ["ended": session.json(for: credential)])
    store.sessions.end(id: session.id)
    store.save { failure in
      guard let failure else { return respond(success) }
      respond(.error(503, "the session has ended, but a restart may bring it back: \(failure)"))
    }
  }

  private func setPassword(_ request: HTTPRequest, by session: Session?, respond: @escaping Respond)
    throws(Failure)
  {
    guard case ("password", let password)? = request.secret else {
      throw .usage("the body must be a JSON object with only a \"password\"")
    }
    try controller.password.set(password) { [self] result in
      let success = HTTPResponse(json: ["has_password": true])
      switch result {
      case .failure(let failure): respond(HTTPResponse(failure))
      case .success(let hash):
        Log.info("the dashboard has a new password")
        guard let session else { return respond(success) }
        store.sessions.keep(id: session.id, under: hash)
        store.save { _ in respond(success) }
      }
    }
  }

  private func makeLink(_ request: HTTPRequest, from caller: Caller, with credential: Credential)
    throws(Failure) -> HTTPResponse
  {
    let address = try linkAddress(request, from: caller, with: credential)
    guard controller.state.admin.token != nil else { throw Failure(Authenticator.noToken) }
    let conditions = authenticator.conditions
    let code = store.sessions.makeLink(
      issuer: credential.session?.id, under: conditions, at: Clock.now)
    let url = "\(address.url)#login=\(code)"
    let rows = (QRCode.modules(for: url) ?? []).map { String($0.map { $0 ? "1" : "0" }) }
    return HTTPResponse(json: [
      "url": url, "code": code, "expires": Clock.wall + Sessions.linkLifetime, "qr": rows,
      "warning": address.isLoopback ? loopbackAdvice : nil,
    ])
  }

  /// The address that was asked for, or the one that works for the asking browser, or the listener's.
  private func linkAddress(_ request: HTTPRequest, from caller: Caller, with credential: Credential)
    throws(Failure) -> DashboardAddress
  {
    let state = controller.state
    guard
      let own = DashboardAddress(
        state.settings.admin, hostAddresses: NetworkState.current.addresses)
    else {
      throw Failure("there is no dashboard, because admin.listen is off. Give it an address.")
    }
    let given = try Arguments(request, known: ["url"])
      .optional("url", as: "an address such as http://192.168.1.2:9153") { DashboardAddress($0) }
    if let given {
      do { try browserCheck.requireOwn(host: given.host) } catch { throw .usage(error.reason) }
      return given
    }
    guard case .cookie = credential, let host = request.headers["host"],
      let used = DashboardAddress((caller.usesHTTPS ? "https://" : "http://") + host),
      !used.isLoopback
    else { return own }
    return used
  }

  private var loopbackAdvice: String {
    let admin = controller.state.settings.admin
    let port = admin.listen.first?.port ?? AdminSettings.defaultPort
    let remedy =
      admin.listen.allSatisfy(\.address.isLoopback) && admin.trustedProxies.isEmpty
      ? "set admin.listen to 0.0.0.0:\(port), restart pinion, and make a new link"
      : "give the address that it uses to \"pinion login --url\""
    return "This link works only on pinion's own host. For a phone, \(remedy)."
  }

  /// Without a path, the cookie covers the API wherever a reverse proxy has put it.
  private func setting(cookie value: String, for caller: Caller) -> HTTPResponse {
    let age = value.isEmpty ? 0 : Session.lifetime.wholeSeconds
    let terms = "Max-Age=\(age); HttpOnly; SameSite=Strict\(caller.usesHTTPS ? "; Secure" : "")"
    return HTTPResponse(json: ["signed_in": !value.isEmpty])
      .adding("set-cookie", "\(authenticator.cookieName)=\(value); \(terms)")
  }
}

extension HTTPRequest {
  /// The body's only member. A secret never comes from the URL, which proxies log, and a parser's
  /// complaint is dropped, since it would quote the secret.
  fileprivate var secret: (kind: String, text: String)? {
    guard let members = (try? JSON(parsing: body))?.members, members.count == 1 else { return nil }
    return members[0].value.string.map { (members[0].key, $0) }
  }
}

extension Session {
  fileprivate func json(for credential: Credential) -> JSON {
    [
      "id": id, "created": created, "last_seen": lastSeen, "expires": expires, "address": address,
      "browser": browser, "current": id == credential.session?.id,
    ]
  }
}
