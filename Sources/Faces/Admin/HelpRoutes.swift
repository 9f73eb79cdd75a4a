import Control
import DNSWire
import HTTP
import Platform
import Primitives
import QueryLog
import Resolution
import Settings

/// `/help` and the routes below it. They need no sign-in, so each is only about the device that asks.
struct HelpRoutes {
  private static let methods = [
    "/help": "GET", "/help/": "GET", "/help.html": "GET", "/help/blocked": "GET",
    "/help/allow": "POST",
  ]

  let controller: Controller

  static func handles(_ request: HTTPRequest) -> Bool { methods[request.path] != nil }

  func answer(_ request: HTTPRequest, from peer: Peer, respond: @escaping (HTTPResponse) -> Void) {
    do throws(HTTPRefusal) {
      let settings = controller.state.settings
      let caller = try Caller(of: request, from: peer, settings.admin)
      guard let service = SelfService(for: caller.address, controller: controller) else {
        throw HTTPRefusal(404, "there is no such path")
      }
      try BrowserCheck(settings: settings).requireOwnHost(request)
      let method = Self.methods[request.path] ?? "GET"
      guard method == (request.method == "HEAD" ? "GET" : request.method) else {
        return respond(.wrongMethod(allowed: method))
      }
      switch request.path {
      case "/help/blocked": reportBlocks(of: service, respond: respond)
      case "/help/allow": allow(try name(in: request), for: service, respond: respond)
      // The page's links are relative, so that it works below a proxy's prefix.
      case "/help/": respond(HTTPResponse(status: 302, headers: ["location": "../help"]))
      default: respond(Dashboard.file("help.html") ?? .error(404, "there is no such path"))
      }
    } catch { respond(HTTPResponse(error)) }
  }

  private func reportBlocks(of service: SelfService, respond: @escaping (HTTPResponse) -> Void) {
    service.blocks { result in
      switch result {
      case .failure(let failure): respond(HTTPResponse(failure))
      case .success(let blocks):
        let locked = blocks.compactMap { block in
          service.refusal(of: block).map {
            ["name": block.name.description, "reason": $0.message] as JSON
          }
        }
        let allowed = service.rules.map {
          ["name": $0.name?.description, "remaining_seconds": $0.expires?.remainingSeconds] as JSON
        }
        let report: JSON = [
          "names": blocks.map(\.name.description), "mode": service.mode.rawValue,
          "device": service.device.name, "locked": locked, "allowed": allowed,
          "waiting": service.requests.map(\.name.description),
        ]
        respond(HTTPResponse(json: report))
      }
    }
  }

  /// Another site's page can send JSON only after a preflight, which pinion never grants.
  private func name(in request: HTTPRequest) throws(HTTPRefusal) -> Name {
    guard request.mediaType == "application/json" else {
      throw HTTPRefusal(415, "send {\"name\": …} as application/json")
    }
    guard ["same-origin", "none"].contains(request.headers["sec-fetch-site"] ?? "none") else {
      throw HTTPRefusal(403, "this request does not come from pinion's own page")
    }
    do throws(Failure) {
      let arguments = try Arguments(request, known: ["name"])
      // As `blocked` gave it, so not read as something that was pasted.
      let name = try arguments.optional("name", as: "a domain name") { Name($0) }
      return try arguments.required("name", name)
    } catch { throw HTTPRefusal(400, error.message) }
  }

  private func allow(
    _ name: Name, for service: SelfService, respond: @escaping (HTTPResponse) -> Void
  ) {
    service.allow(name) { result in
      switch result {
      case .success(.allowed(let rule)):
        let report: JSON = [
          "name": name.description, "status": "allowed",
          "remaining_seconds": rule.expires?.remainingSeconds,
        ]
        respond(HTTPResponse(json: report))
      case .success(.asked):
        respond(HTTPResponse(json: ["name": name.description, "status": "waiting"]))
      case .failure(.failure(let failure)): respond(HTTPResponse(failure))
      case .failure(let refusal): respond(.error(refusal.status, refusal.message))
      }
    }
  }
}

extension SelfServiceRefusal {
  fileprivate var status: Int {
    switch self {
    case .tooManyRules, .tooManyRequests: 429
    default: 403
    }
  }
}
