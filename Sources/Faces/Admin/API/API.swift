import Control
import HTTP
import Platform
import Primitives

/// The routes under `/api/v1`, for callers whom the authenticator has let in. `Dashboard/openapi.json`
/// describes them.
final class API {
  /// One request to one route.
  struct Call {
    let arguments: Arguments
    let peer: IPAddress

    let respond: (HTTPResponse) -> Void

    func answer(_ json: JSON) { respond(HTTPResponse(json: json)) }

    /// Passes a success on, and reports a failure.
    func unwrapping<Value>(_ body: @escaping (Value) -> Void) -> (Result<Value, Failure>) -> Void {
      {
        switch $0 {
        case .success(let value): body(value)
        case .failure(let failure): respond(HTTPResponse(failure))
        }
      }
    }
  }

  struct Operation {
    let method: String
    let path: String
    let parameters: [String]
    let action: (API, Call) throws(Failure) -> Void

    init(
      _ method: String, _ path: String, _ parameters: [String] = [],
      action: @escaping (API, Call) throws(Failure) -> Void
    ) {
      self.method = method
      self.path = path
      self.parameters = parameters
      self.action = action
    }
  }

  static let prefix = "/api/v1/"

  static var operations: [Operation] {
    reportOperations + logOperations + deviceOperations + ruleOperations + controlOperations
  }

  let loop: EventLoop
  let controller: Controller
  let reloader: Reloader
  var explanationsUnderWay = 0

  init(controller: Controller, reloader: Reloader, loop: EventLoop) {
    self.controller = controller
    self.reloader = reloader
    self.loop = loop
  }

  func answer(
    _ request: HTTPRequest, from peer: IPAddress,
    respond: @escaping (HTTPResponse) -> Void
  ) {
    let candidates = Self.operations.filter { Self.prefix + $0.path == request.path }
    let method = request.method == "HEAD" ? "GET" : request.method
    guard let operation = candidates.first(where: { $0.method == method }) else {
      let allowed = candidates.map(\.method).joined(separator: ", ")
      return respond(
        candidates.isEmpty
          ? .error(404, "there is no such route. See \(Self.prefix)openapi.json.")
          : .error(405, "this route takes \(allowed)").adding("allow", allowed))
    }
    controller.neighbourhood.catchUp()
    do {
      let arguments = try Arguments(request, known: operation.parameters)
      try operation.action(
        self, Call(arguments: arguments, peer: peer, respond: respond))
    } catch { respond(HTTPResponse(error)) }
  }
}

extension HTTPResponse {
  init(_ failure: Failure) { self = .error(failure.kind == .usage ? 400 : 503, failure.message) }
}
