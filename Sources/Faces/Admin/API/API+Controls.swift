import Configuration
import DNSWire
import HTTP
import Lists
import Platform
import Primitives
import Resolution
import Settings

// The routes that change something. Each answers only once every loop has the change.
extension API {
  static var controlOperations: [Operation] {
    [
      Operation("GET", "rules") { api, call in call.answer(["rules": api.controls.rules]) },
      Operation("POST", "rules", ["action", "name", "duration"]) { api, call throws(Failure) in
        try api.addRule(call)
      },
      Operation("DELETE", "rules", ["name"]) { api, call throws(Failure) in
        try api.removeRules(call)
      },
      Operation("POST", "pause", ["duration", "client"]) { api, call throws(Failure) in
        let length = try call.arguments.required("duration", call.arguments.duration())
        try api.controls.pause(call.arguments.client(), for: length) {
          call.answer(["pauses": api.pauses(call.proxy)])
        }
      },
      Operation("POST", "resume", ["client"]) { api, call throws(Failure) in
        api.controls.resume(try call.arguments.client()) {
          call.answer(["pauses": api.pauses(call.proxy)])
        }
      },
      Operation("POST", "portal", ["duration", "resolver"]) { api, call throws(Failure) in
        try api.openPortal(call)
      },
      Operation("DELETE", "portal") { api, call in
        api.controls.closePortal()
        api.reportPortal(call)
      },
      Operation("POST", "flush", ["name"]) { _, call throws(Failure) in
        let name = try call.arguments.name()
        call.proxy.askResolvers({ $0.flushCache(name) }) {
          call.answer(["removed": $0.reduce(0, +)])
        }
      },
      Operation("POST", "reload") { _, call in
        call.proxy.reload { failure in
          if let failure { return call.respond(.error(422, failure.message)) }
          call.proxy.askResolvers({ _ in }, completion: { _ in call.answer(["reloaded": true]) })
        }
      },
      Operation("POST", "lists/update") { api, call in
        call.proxy.lists.refreshNow { _ in }
        api.reportLists(call)
      },
    ]
  }

  func pauses(_ proxy: any ProxyControl) -> [JSON] {
    controls.pauses.map { pause in
      [
        "client": pause.client,
        "client_name": pause.client.flatMap { clientNames.name(of: $0, proxy) },
        "until": pause.until, "remaining_seconds": (pause.until - Clock.wall).inSeconds,
      ]
    }
  }

  var portal: JSON {
    guard let (resolvers, until) = controls.portal else { return .null }
    let remaining = Interval.milliseconds(max(until - Clock.now, .zero).wholeMilliseconds)
    return [
      "resolvers": resolvers.map { $0.port == 53 ? "\($0.address)" : "\($0)" },
      "until": Clock.wall + remaining, "remaining_seconds": remaining.inSeconds,
    ]
  }

  private func addRule(_ call: Call) throws(Failure) {
    let arguments = call.arguments
    let action = try arguments.optional("action", as: "allow or block", ManualRule.Action.init)
    let rule = ManualRule(
      try arguments.required("action", action), try arguments.required("name", arguments.name()),
      expires: try arguments.duration().map { Clock.wall + $0 })
    guard !rule.name.description.contains("*") else {
      throw .usage("name: a manual rule takes no wildcard. Put patterns in blocking.rules.")
    }
    let replaced = controls.rules.last { $0.name == rule.name }
    try controls.add(rule) {
      call.answer([
        "rule": rule, "replaced": replaced, "saved": $0 == nil, "save_error": $0?.message,
      ])
    }
  }

  private func removeRules(_ call: Call) throws(Failure) {
    let name = try call.arguments.required("name", call.arguments.name())
    let removed = controls.rules.filter { $0.name == name }
    guard !removed.isEmpty else {
      return call.respond(.error(404, "there is no manual rule for \(name)."))
    }
    controls.removeRules(for: name) {
      call.answer(["removed": removed, "saved": $0 == nil, "save_error": $0?.message])
    }
  }

  private func openPortal(_ call: Call) throws(Failure) {
    let length = try call.arguments.required("duration", call.arguments.duration())
    guard length <= Controls.longestPortal else {
      throw .usage("duration: portal mode lasts at most \(Controls.longestPortal).")
    }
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
    guard !resolvers.contains(where: call.proxy.settings.listen.contains) else {
      throw .usage("resolver: that is pinion's own address.")
    }
    controls.openPortal(to: resolvers, for: length)
    reportPortal(call)
  }

  private func reportPortal(_ call: Call) {
    call.proxy.askResolvers({ _ in }, completion: { _ in call.answer(["portal": self.portal]) })
  }
}

extension ManualRule: JSONConvertible {
  package var json: JSON {
    [
      "name": name.description, "action": action.rawValue, "expires": expires,
      "remaining_seconds": expires.map { max($0 - Clock.wall, .zero).inSeconds },
    ]
  }
}
