import Configuration
import Control
import Filtering
import HTTP
import Lists
import Platform
import Primitives
import Settings

// The routes that show and edit settings, and back them up.
extension API {
  static var settingsOperations: [Operation] {
    [
      Operation("GET", "settings/{kind}") { api, call throws(Failure) in try api.reportEntries(call)
      },
      Operation("PUT", "settings/{kind}/{name}", ["revision"], takesDocument: true) {
        api, call throws(Failure) in
        try api.edit(call) { () throws(Failure) in
          [(try entryKey(in: call), .object(try Arguments.object(in: call.body)))]
        }
      },
      Operation("DELETE", "settings/{kind}/{name}", ["revision"]) { api, call throws(Failure) in
        try api.edit(call) { () throws(Failure) in [(try entryKey(in: call), nil)] }
      },
      Operation("PATCH", "settings/blocking", ["revision"], takesDocument: true) {
        api, call throws(Failure) in
        try api.edit(call) { () throws(Failure) in
          try Arguments.object(in: call.body).map {
            (Edit.Key(.blocking, $0.key), $0.value == .null ? nil : $0.value)
          }
        }
      },
      Operation("GET", "edits") { api, call in
        call.answer(["edits": api.controller.state.edited.report])
      },
      Operation("DELETE", "edits", ["kind", "name", "all"]) { api, call throws(Failure) in
        try api.resetEdits(call)
      },
      Operation("GET", "catalogue") { _, call in call.answer(catalogue) },
      Operation("GET", "backup") { api, call throws(Failure) in
        let name = "pinion-backup-\(Clock.wall.description.prefix(10)).json"
        let headers: HTTPHeaders = [
          "content-type": "application/json",
          "content-disposition": "attachment; filename=\"\(name)\"",
        ]
        call.respond(
          HTTPResponse(headers: headers, body: try Backup.bytes(of: api.controller)))
      },
      Operation("POST", "restore", takesDocument: true) { api, call throws(Failure) in
        try api.restore(call)
      },
    ]
  }

  private static var catalogue: JSON {
    [
      "lists": CatalogueEntry.all,
      "presets": Preset.all.map { ["name": $0.name, "url": $0.url.description] as JSON },
      "safe_search": SafeSearch.names,
    ]
  }

  private static func kind(_ text: String) throws(Failure) -> Edit.Kind {
    guard let kind = Edit.Kind(rawValue: text) else {
      throw .usage(
        "\(text.quoted) is not one of \(Edit.Kind.allCases.map(\.rawValue).alternatives).")
    }
    return kind
  }

  private static func entryKey(in call: Call) throws(Failure) -> Edit.Key {
    let kind = try kind(call.segments[0])
    guard kind != .blocking else { throw .usage("change blocking with PATCH settings/blocking.") }
    return Edit.Key(kind, call.segments[1])
  }

  var allowsEditing: Bool { controller.state.settings.admin.allowsEditing }

  private func reportEntries(_ call: Call) throws(Failure) {
    let edited = controller.state.edited
    let hiding = edited.hidingKeys
    let entries = edited.settings.entries(of: try Self.kind(call.segments[0])).map {
      entry -> JSON in
      let isEdit = edited.isInForce(entry.key)
      return [
        "name": entry.key.name, "origin": isEdit ? "edit" : "file",
        "hides_file": isEdit && hiding.contains(entry.key),
        "revision": entry.revision, "value": entry.value,
      ]
    }
    call.answer(["editing": allowsEditing, "entries": entries])
  }

  private func edit(_ call: Call, values: () throws(Failure) -> [(key: Edit.Key, value: JSON?)])
    throws(Failure)
  {
    guard allowsEditing else { return call.respond(HTTPResponse(.editingIsOff)) }
    try reloader.edit(
      try values(), revision: call.arguments.values("revision").last, completion: call.concluding())
  }

  private func resetEdits(_ call: Call) throws(Failure) {
    let arguments = call.arguments
    guard allowsEditing else { return call.respond(HTTPResponse(.editingIsOff)) }
    guard try !arguments.flag("all") else {
      return try reloader.resetEdits(nil, completion: call.concluding())
    }
    let key = Edit.Key(
      try Self.kind(arguments.required("kind", arguments.values("kind").last)),
      try arguments.required("name", arguments.values("name").last))
    try reloader.resetEdits(key, completion: call.concluding())
  }

  private func restore(_ call: Call) throws(Failure) {
    guard allowsEditing else { return call.respond(HTTPResponse(.editingIsOff)) }
    try reloader.restore(
      try Backup(reading: call.body),
      completion: call.concluding { [self] in
        ["edits": controller.state.edited.edits.count, "rules": rules.count]
      })
  }
}

extension API.Call {
  func concluding(with more: @escaping () -> JSON = { [:] }) -> Reloader.EditCompletion {
    { result in
      switch result {
      case .success(let warnings):
        answer(more().adding(["warnings": warnings]))
      case .failure(let refusal): respond(HTTPResponse(refusal))
      }
    }
  }
}

extension HTTPResponse {
  init(_ refusal: EditRefusal) {
    switch refusal {
    case .editingIsOff:
      self = .error(
        403, "admin.editing is false, so settings change only in the configuration file.")
    case .noSuchEntry(let message): self = .error(404, message)
    case .conflict(let key):
      self = .error(
        409,
        "someone else has changed \(key) in the meantime. Look at it again, and repeat your change."
      )
    case .outdatedPreview:
      self = .error(
        409,
        "the settings have changed since the preview, so nothing was imported. Look at it again.")
    case .notSaved(let failure):
      self = .error(409, "nothing has changed, because it could not be saved: \(failure)")
    case .invalid(let failure):
      // A message about one key starts with that key.
      let path = failure.message.prefix { $0.isLowercase || $0 == "_" || $0 == "." }
      let field =
        failure.message.dropFirst(path.count).hasPrefix(": ") ? path.fields(".").first : nil
      self.init(status: 400, json: ["error": failure.message, "field": field.map(String.init)])
    }
  }
}
