import Control
import HTTP
import Platform
import Primitives
import Settings

/// What let a request in.
enum Credential {
  /// The API's token, or the commands' socket.
  case token
  case readToken
  case cookie(Session)

  var session: Session? { if case .cookie(let session) = self { session } else { nil } }
  var isReadToken: Bool { if case .readToken = self { true } else { false } }
}

/// Decides who may use the API. A program sends a token. A browser sends a cookie, which counts only
/// for the dashboard's own page.
final class Authenticator {
  let store: SessionStore

  private let loop: EventLoop
  private let controller: Controller
  private var tokenThrottle = LoginThrottle()
  private var passwordThrottle = PasswordThrottle()

  init(for controller: Controller, on loop: EventLoop) {
    self.controller = controller
    self.loop = loop
    store = SessionStore(in: controller.stateFolder, loop: loop)
  }

  var conditions: Sessions.Conditions {
    Sessions.Conditions(token: token, password: controller.password.current, now: Clock.wall)
  }

  /// Browsers share cookies between the ports of a host, so the name has the port in it.
  var cookieName: String { "pinion_session_\(settings.admin.listen.first?.port ?? 0)" }

  private var token: AdminToken? { controller.state.admin.token }
  private var settings: Settings { controller.state.settings }

  /// Calls either `proceed` or `respond`.
  func admit(
    _ request: HTTPRequest, from caller: Caller, respond: @escaping (HTTPResponse) -> Void,
    proceed: @escaping (Credential) -> Void
  ) {
    if let field = request.headers["authorization"], field.lowercased().hasPrefix("bearer") {
      let guess = field.dropFirst(6).trimmed
      let toRead = ReadAccess.allows(request)
      return check(token: guess, from: caller, toRead: toRead, respond: respond, proceed: proceed)
    }
    guard let session = session(of: request, from: caller) else {
      return respond(unauthorised("send the header \"Authorization: Bearer TOKEN\", or sign in"))
    }
    do { try BrowserCheck(settings: settings).requireDashboard(request) } catch {
      return respond(HTTPResponse(error))
    }
    proceed(.cookie(session))
  }

  /// The session of the request's cookie, if that is in force.
  func session(of request: HTTPRequest, from caller: Caller) -> Session? {
    guard let cookie = request.cookie(cookieName) else { return nil }
    let conditions = conditions
    let known = store.sessions.resume(cookie: cookie, from: caller.address, under: conditions)
    if let known {
      store.saveActivity()
      return known
    }
    let adopted = store.sessions.adopt(
      cookie: cookie, from: caller.address, browser: caller.browser, under: conditions)
    if adopted != nil { store.save { _ in } }
    return adopted
  }

  /// Proceeds for the API's token and, if `toRead`, for the read token.
  func check(
    token guess: String, from caller: Caller, toRead: Bool,
    respond: @escaping (HTTPResponse) -> Void, proceed: @escaping (Credential) -> Void
  ) {
    let isRight = credential(for: guess) != nil
    guard let delay = tokenThrottle.delay(for: caller.address, isRight: isRight, at: loop.now)
    else {
      return respond(
        .error(429, "too many wrong tokens. Wait a moment.").adding("retry-after", "5"))
    }
    loop.after(delay) { [self] in
      // Judged after the wait, or a token that was replaced meanwhile could open a session.
      switch credential(for: guess) {
      case .readToken? where !toRead:
        respond(
          .error(403, "the read token only reads settings and totals. Use the API's own token."))
      case let credential?: proceed(credential)
      case nil: respond(unauthorised("That is not the token."))
      }
    }
  }

  private func credential(for guess: String) -> Credential? {
    if token?.matches(guess) == true { return .token }
    return controller.state.admin.readToken?.matches(guess) == true ? .readToken : nil
  }

  func check(
    password guess: String, from caller: Caller, respond: @escaping (HTTPResponse) -> Void,
    proceed: @escaping (PasswordHash) -> Void
  ) {
    let password = controller.password
    guard let hash = password.current else {
      return respond(unauthorised("No password is set. Sign in with a link from \"pinion login\"."))
    }
    guard password.hasRoomForGuess, passwordThrottle.admit(caller.address, at: loop.now) else {
      let wait = PasswordThrottle.retryAfter.wholeSeconds
      let reason =
        "There have been too many tries. Wait \(wait) seconds, or use a link from \"pinion login\"."
      return respond(.error(429, reason).adding("retry-after", "\(wait)"))
    }
    password.check(guess, against: hash) { [self] result in
      switch result {
      case .success(true):
        passwordThrottle.refund(caller.address)
        proceed(hash)
      case .success(false): respond(unauthorised("That is not the password."))
      case .failure(let failure): respond(HTTPResponse(failure))
      }
    }
  }

  func unauthorised(_ reason: String) -> HTTPResponse {
    .error(401, token == nil ? Self.noToken : reason).adding("www-authenticate", "Bearer")
  }

  static let noToken = "pinion has no token. Make state_dir writable, or set admin.token_file."
}
