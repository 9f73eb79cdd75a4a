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
    /// What stands in the path in the place of each `{…}`, decoded.
    let segments: [String]
    let body: [UInt8]
    let peer: IPAddress
    let credential: Credential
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
    /// Whether the body is a document of its own, and not more parameters.
    let takesDocument: Bool
    let action: (API, Call) throws(Failure) -> Void

    init(
      _ method: String, _ path: String, _ parameters: [String] = [], takesDocument: Bool = false,
      action: @escaping (API, Call) throws(Failure) -> Void
    ) {
      self.method = method
      self.path = path
      self.parameters = parameters
      self.takesDocument = takesDocument
      self.action = action
    }

    /// The values of its `{…}` in a request's path, or nil if that is not its path.
    func segments(of requested: String) -> [String]? {
      let (own, given) = ((API.prefix + path).fields("/"), requested.fields("/"))
      guard own.count == given.count,
        zip(own, given).allSatisfy({ $0 == $1 || ($0.hasPrefix("{") && !$1.isEmpty) })
      else { return nil }
      return zip(own, given).filter { $0.0.hasPrefix("{") }.map {
        String(decoding: PercentCoding.unescape($0.1.utf8), as: UTF8.self)
      }
    }
  }

  static let prefix = "/api/v1/"

  static var operations: [Operation] {
    reportOperations + logOperations + deviceOperations + ruleOperations + controlOperations
      + settingsOperations
      + requestOperations + exportOperations + importOperations
  }

  let loop: EventLoop
  let controller: Controller
  let reloader: Reloader
  var explanationsUnderWay = 0
  var isExporting = false
  var pendingImport: PendingImport?
  lazy var importExpiry = Timer(on: loop) { [unowned self] in pendingImport = nil }

  init(controller: Controller, reloader: Reloader, loop: EventLoop) {
    self.controller = controller
    self.reloader = reloader
    self.loop = loop
  }

  func answer(
    _ request: HTTPRequest, from peer: IPAddress, with credential: Credential,
    respond: @escaping (HTTPResponse) -> Void
  ) {
    let candidates = Self.operations.filter { $0.segments(of: request.path) != nil }
    let method = request.method == "HEAD" ? "GET" : request.method
    guard let operation = candidates.first(where: { $0.method == method }) else {
      let allowed = candidates.map(\.method).joined(separator: ", ")
      return respond(
        candidates.isEmpty
          ? .error(404, "there is no such route. See \(Self.prefix)openapi.json.")
          : .wrongMethod(allowed: allowed))
    }
    controller.neighbourhood.catchUp()
    do {
      let arguments = try Arguments(
        request, known: operation.parameters, readingBody: !operation.takesDocument)
      let call = Call(
        arguments: arguments, segments: operation.segments(of: request.path) ?? [],
        body: request.body, peer: peer, credential: credential, respond: respond)
      try operation.action(self, call)
    } catch { respond(HTTPResponse(error)) }
  }
}

extension HTTPResponse {
  init(_ failure: Failure) { self = .error(failure.kind == .usage ? 400 : 503, failure.message) }

  static func wrongMethod(allowed: String) -> HTTPResponse {
    .error(405, "this route takes \(allowed)").adding("allow", allowed)
  }
}
