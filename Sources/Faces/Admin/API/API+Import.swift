import Configuration
import Control
import HTTP
import Platform
import Primitives

// The routes that bring another server's settings in. There is one import at a time.
extension API {
  static var importOperations: [Operation] {
    [
      Operation("POST", "imports", ["size"]) { api, call throws(Failure) in
        try api.beginImport(call)
      },
      importOperation("PUT", "imports/{id}", ["offset"], takesDocument: true) {
        _, pending, call throws(Failure) in
        let offset = try call.arguments.number("offset", in: 0...Int.max)
        try pending.append(call.body, at: offset ?? 0)
        call.answer(["received": pending.received])
      },
      importOperation("POST", "imports/{id}/preview") { _, pending, call throws(Failure) in
        try pending.preview(completion: call.unwrapping(call.answer))
      },
      importOperation("GET", "imports/{id}/yaml") { _, pending, call throws(Failure) in
        let response = HTTPResponse(text: try pending.yaml(), type: "application/yaml")
        call.respond(response.adding("content-disposition", "attachment; filename=\"pinion.yaml\""))
      },
      importOperation("POST", "imports/{id}/apply") { api, pending, call throws(Failure) in
        guard let plan = pending.plan else { throw .usage("ask for the preview first.") }
        try api.reloader.apply(plan, completion: call.concluding())
      },
    ]
  }

  /// An operation on the import that the path names.
  private static func importOperation(
    _ method: String, _ path: String, _ parameters: [String] = [], takesDocument: Bool = false,
    action: @escaping (API, PendingImport, Call) throws(Failure) -> Void
  ) -> Operation {
    Operation(method, path, parameters, takesDocument: takesDocument) { api, call throws(Failure) in
      if let refusal = api.importRefusal { return call.respond(refusal) }
      guard let pending = api.pendingImport, pending.id == call.segments[0] else {
        return call.respond(
          .error(
            404, "this upload has expired, or a newer one took its place. Send the file again."))
      }
      api.importExpiry.arm(after: PendingImport.lifetime)
      try action(api, pending, call)
    }
  }

  private var importRefusal: HTTPResponse? {
    guard allowsEditing else { return HTTPResponse(.editingIsOff) }
    guard pendingImport?.isBusy == true else { return nil }
    return .error(409, "a file is being read. Try again in a minute.")
  }

  private func beginImport(_ call: Call) throws(Failure) {
    if let refusal = importRefusal { return call.respond(refusal) }
    let size = try call.arguments.required("size", call.arguments.number("size", in: 0...Int.max))
    let pending = try PendingImport(size: size, for: controller)
    pendingImport = pending
    importExpiry.arm(after: PendingImport.lifetime)
    call.answer(["id": pending.id, "piece_size": PendingImport.pieceLimit])
  }
}
