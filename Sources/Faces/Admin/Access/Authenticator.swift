import Control
import DNSWire
import HTTP
import Platform
import Primitives
import Settings
import TextTools

/// Decides who may use the API, and signs the dashboard in and out.
///
/// A program sends the token. A browser sends a cookie, which it would also send for another site's
/// page, so a cookie counts only under a host name that is known to be pinion's (against DNS
/// rebinding) and, for a change, with a header that no other origin can set (against forged requests).
final class Authenticator {
  private let loop: EventLoop
  private let controller: Controller
  private var throttle = LoginThrottle()

  init(for controller: Controller, on loop: EventLoop) {
    self.controller = controller
    self.loop = loop
  }

  private var token: AdminToken? { controller.state.admin.token }
  private var settings: Settings { controller.state.settings }

  /// Browsers share cookies between the ports of a host, so the name has the port in it.
  private var cookieName: String { "pinion_session_\(settings.admin.listen.first?.port ?? 0)" }

  /// Calls either `proceed` or `respond`.
  func admit(
    _ request: HTTPRequest, from peer: IPAddress, respond: @escaping (HTTPResponse) -> Void,
    proceed: @escaping () -> Void
  ) {
    if request.path == API.prefix + "session", ["POST", "DELETE"].contains(request.method) {
      if let refusal = refusal(toBrowser: request) { return respond(refusal) }
      if request.method == "DELETE" { return respond(setting(cookie: "", for: .zero)) }
      guard let guess = (try? JSON(parsing: request.body))?["token"].string else {
        return respond(.error(400, "the body must be a JSON object with a \"token\""))
      }
      check(guess, from: peer, respond: respond) { [self] token in
        let length = AdminToken.sessionLength
        respond(setting(cookie: token.session(endingAt: Clock.wall + length), for: length))
      }
    } else if let field = request.headers["authorization"], field.lowercased().hasPrefix("bearer") {
      check(field.dropFirst(6).trimmed, from: peer, respond: respond) { _ in proceed() }
    } else if let session = request.cookie(cookieName),
      token?.accepts(session: session, at: Clock.wall) == true
    {
      if let refusal = refusal(toBrowser: request) { respond(refusal) } else { proceed() }
    } else {
      respond(unauthorised("send the header \"Authorization: Bearer TOKEN\", or sign in"))
    }
  }

  private func check(
    _ guess: String, from peer: IPAddress, respond: @escaping (HTTPResponse) -> Void,
    proceed: @escaping (AdminToken) -> Void
  ) {
    let accepted = token?.matches(guess) == true ? token : nil
    guard let delay = throttle.delay(for: peer, isRight: accepted != nil, at: loop.now) else {
      return respond(
        .error(429, "too many wrong tokens. Wait a moment.").adding("retry-after", "5"))
    }
    let refusal = unauthorised("That is not the token.")
    loop.after(delay) { accepted.map(proceed) ?? respond(refusal) }
  }

  private func refusal(toBrowser request: HTTPRequest) -> HTTPResponse? {
    let host = request.headers["host"]?.lowercased().hostAndPort?.host ?? ""
    guard
      ZonedAddress(host) != nil || isOwnName(host.hasSuffix(".") ? "\(host.dropLast())" : host)
    else {
      return .error(
        403,
        "pinion does not know itself as \(host.quoted). Use its address, or add this name to admin.hosts."
      )
    }
    let isOwnPage = ["same-origin", "none"].contains(request.headers["sec-fetch-site"] ?? "none")
    guard isOwnPage, request.method == "GET" || request.headers["x-pinion-dashboard"] != nil else {
      return .error(403, "this request does not come from the dashboard")
    }
    return nil
  }

  private func unauthorised(_ reason: String) -> HTTPResponse {
    let closed = "pinion has no token. Make state_dir writable, or set admin.token_file."
    return .error(401, token == nil ? closed : reason).adding("www-authenticate", "Bearer")
  }

  /// Without a path, the cookie covers the API wherever a reverse proxy has put it.
  private func setting(cookie value: String, for length: Interval) -> HTTPResponse {
    let terms =
      "Max-Age=\(length.wholeSeconds); HttpOnly; SameSite=Strict\(settings.admin.tls != nil ? "; Secure" : "")"
    return HTTPResponse(json: ["signed_in": !value.isEmpty])
      .adding("set-cookie", "\(cookieName)=\(value); \(terms)")
  }

  private func isOwnName(_ host: String) -> Bool {
    guard !host.isEmpty else { return false }
    if (settings.admin.hosts + Self.ownNames).contains(host) || host == settings.encrypted?.name {
      return true
    }
    guard let name = Name(host), name.description == host else { return false }
    return settings.records.contains { !$0.isWildcard && $0.owner.name == name }
  }

  /// Names that no site on the internet can have.
  private static var ownNames: [String] {
    let name = Environment.hostName.lowercased().prefix { $0 != "." }
    return ["localhost"]
      + (name.isEmpty ? [] : ["", ".local", ".lan", ".home.arpa"].map { name + $0 })
  }
}
