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

  var portal: JSON {
    guard let portal = controller.state.portal else { return .null }

    return [
      "resolvers": portal.resolvers.map { $0.port == 53 ? "\($0.address)" : "\($0)" },
      "until": Clock.wall(at: portal.until), "remaining_seconds": portal.until.remainingSeconds,
    ]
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

extension Instant {
  /// To the millisecond.
  var remainingSeconds: Double {
    Interval.milliseconds(max(self - Clock.now, .zero).wholeMilliseconds).inSeconds
  }
}
