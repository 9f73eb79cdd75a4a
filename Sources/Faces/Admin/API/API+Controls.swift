import Control
import DNSWire
import HTTP
import Lists
import Platform
import Primitives
import Resolution

// The routes that change something. Each answers only once every loop has the change.
extension API {
  static var controlOperations: [Operation] {
    [
      Operation("GET", "rules") { api, call in call.answer(["rules": api.rules]) },
      Operation("POST", "rules", ["action", "name", "duration"]) { api, call throws(Failure) in
        try api.addRule(call)
      },
      Operation("DELETE", "rules", ["name"]) { api, call throws(Failure) in
        try api.removeRules(call)
      },
      Operation("POST", "pause", ["duration", "client"]) { api, call throws(Failure) in
        let length = try call.arguments.required("duration", call.arguments.duration())
        try api.controller.apply(.pause(call.arguments.client(), length)) { _ in
          call.answer(["pauses": api.pauses])
        }
      },
      Operation("POST", "resume", ["client"]) { api, call throws(Failure) in
        try api.controller.apply(.resume(call.arguments.client())) { _ in
          call.answer(["pauses": api.pauses])
        }
      },
      Operation("POST", "portal", ["duration", "resolver"]) { api, call throws(Failure) in
        try api.openPortal(call)
      },
      Operation("DELETE", "portal") { api, call throws(Failure) in
        try api.controller.apply(.closePortal) { _ in call.answer(["portal": api.portal]) }
      },
      Operation("POST", "flush", ["name"]) { api, call throws(Failure) in
        let name = try call.arguments.name()
        api.controller.loops.askResolvers({ $0.flushCache(name) }) {
          call.answer(["removed": $0.reduce(0, +)])
        }
      },
      Operation("POST", "reload") { api, call in
        api.reloader.reload { failure in
          if let failure { return call.respond(.error(422, failure.message)) }
          call.answer(["reloaded": true, "problems": api.reloader.problems])
        }
      },
      Operation("POST", "lists/update") { api, call in
        api.controller.lists.refreshNow { _ in }
        api.reportLists(call)
      },
    ]
  }

  var rules: [ManualRule] { controller.state.rules(at: Clock.now) }

  var pauses: [JSON] {
    controller.state.pauses(at: Clock.now).map { pause in
      [
        "client": pause.client,
        "client_name": pause.client.flatMap { controller.clientNames.name(of: $0) },
        "until": Clock.wall(at: pause.until), "remaining_seconds": pause.until.remainingSeconds,
      ]
    }
  }

  var portal: JSON {
    guard let portal = controller.state.portal else { return .null }

    return [
      "resolvers": portal.resolvers.map { $0.port == 53 ? "\($0.address)" : "\($0)" },
      "until": Clock.wall(at: portal.until), "remaining_seconds": portal.until.remainingSeconds,
    ]
  }

  private func addRule(_ call: Call) throws(Failure) {
    let arguments = call.arguments
    let action = try arguments.optional("action", as: "allow or block", ManualRule.Action.init)
    let rule = ManualRule(
      try arguments.required("action", action), try arguments.required("name", arguments.name()),
      expires: try arguments.duration().map { Clock.now + $0 })

    let replaced = rules.last { $0.name == rule.name }
    let warnings = rule.warnings(zone: controller.configuration.policy.zone)
    try controller.apply(.addRule(rule)) {
      call.answer([
        "rule": rule, "replaced": replaced, "warnings": warnings, "saved": $0 == nil,
        "save_error": $0?.message,
      ])
    }
  }

  private func removeRules(_ call: Call) throws(Failure) {
    let name = try call.arguments.required("name", call.arguments.name())
    let removed = rules.filter { $0.name == name }
    guard !removed.isEmpty else {
      return call.respond(.error(404, "there is no manual rule for \(name)."))
    }
    try controller.apply(.removeRules(name)) {
      call.answer(["removed": removed, "saved": $0 == nil, "save_error": $0?.message])
    }
  }

  private func openPortal(_ call: Call) throws(Failure) {
    let length = try call.arguments.required("duration", call.arguments.duration())
    try State.checkPortal(length: length)
    let given = try call.arguments.optional("resolver", as: "an IP address") {
      Endpoint($0, defaultPort: 53)
    }
    let resolvers = given.map { [$0] } ?? NetworkResolvers.find().map { Endpoint($0, port: 53) }
    guard !resolvers.isEmpty else {
      return call.respond(
        .error(
          409,
          "found neither a resolver from this network nor a default gateway. Join the network first, or name its resolver."
        ))
    }
    try controller.apply(.openPortal(resolvers, length)) { [self] _ in
      call.answer(["portal": portal])
    }
  }
}

extension ManualRule: JSONConvertible {
  package var json: JSON {
    [
      "name": name.description, "action": action.rawValue, "expires": expires.map(Clock.wall(at:)),
      "remaining_seconds": expires?.remainingSeconds,
    ]
  }
}

extension Instant {
  /// To the millisecond.
  fileprivate var remainingSeconds: Double {
    Interval.milliseconds(max(self - Clock.now, .zero).wholeMilliseconds).inSeconds
  }
}
