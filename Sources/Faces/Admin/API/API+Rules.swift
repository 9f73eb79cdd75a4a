import Control
import DNSWire
import Filtering
import HTTP
import Platform
import Primitives
import Resolution
import Settings

// The routes for manual rules and pauses. Each change is answered only once every loop has it.
extension API {
  static var ruleOperations: [Operation] {
    let identifying = ["name", "service", "client", "group"]
    return [
      Operation("GET", "rules") { api, call in
        // A self-service rule tells what a device looked up.
        let shown = api.rules.filter { !($0.isSelfService && call.credential.isReadToken) }
        call.answer(["rules": api.describe(shown)])
      },
      Operation("POST", "rules", ["action", "duration", "self_service"] + identifying) {
        api, call throws(Failure) in
        try api.addRule(call)
      },
      Operation("DELETE", "rules", identifying) { api, call throws(Failure) in
        try api.removeRules(call)
      },
      Operation("POST", "pause", ["duration", "client", "keep_schedules"]) {
        api, call throws(Failure) in
        try api.pause(call)
      },
      Operation("POST", "resume", ["client"]) { api, call throws(Failure) in
        let device = try api.device(
          in: call, among: api.controller.state.pauses(at: Clock.now).compactMap(\.device))
        try api.controller.apply(.resume(device)) { _ in call.answer(["pauses": api.pauses]) }
      },
    ]
  }

  var rules: [ManualRule] { controller.state.rules(at: Clock.now) }

  var pauses: [JSON] {
    let current = controller.state.pauses(at: Clock.now)
    let names = current.isEmpty ? [:] : devices.namesByID
    return current.map { pause in
      let address = pause.address ?? pause.device.flatMap { devices.addresses(of: $0).first }
      return [
        // Only a pause for everyone has no client.
        "client": address?.description ?? pause.device?.idText,
        "client_name": pause.device.flatMap { devices.name(of: $0, among: names) },
        "device_id": pause.device?.idText, "keep_schedules": pause.keepsSchedules,
        "until": Clock.wall(at: pause.until), "remaining_seconds": pause.until.remainingSeconds,
      ]
    }
  }

  var devices: DeviceDirectory { controller.configuration.devices }

  func describe(_ rules: [ManualRule]) -> [JSON] {
    let names = devices.namesByID
    return rules.map {
      describe($0, name: $0.device.flatMap { devices.name(of: $0, among: names) })
    }
  }

  private func describe(_ rule: ManualRule, name: String?) -> JSON {
    [
      "name": rule.name?.description, "service": rule.service, "action": rule.action.rawValue,
      "group": rule.group, "client": rule.device?.idText,
      "client_name": name,
      "expires": rule.expires.map(Clock.wall(at:)),
      "remaining_seconds": rule.expires?.remainingSeconds, "self_service": rule.isSelfService,
    ]
  }

  private func pause(_ call: Call) throws(Failure) {
    let arguments = call.arguments
    let pause = Pause(
      device: try device(in: call),
      address: arguments.values("client").last.flatMap { IPAddress(ignoringZone: $0.trimmed) },
      keepsSchedules: try arguments.flag("keep_schedules"),
      until: Clock.now + (try arguments.required("duration", arguments.duration())))
    try controller.apply(.pause(pause)) { [self] _ in call.answer(["pauses": pauses]) }
  }

  private func addRule(_ call: Call) throws(Failure) {
    let arguments = call.arguments
    let action = try arguments.optional("action", as: "allow or block", ManualRule.Action.init)
    var rule = ManualRule(
      try arguments.required("action", action), try target(in: call), for: try scope(in: call),
      expires: try arguments.duration().map { Clock.now + $0 })
    if try arguments.flag("self_service") {
      guard let weaker = rule.asSelfService else {
        throw .usage("self_service: such a rule allows a name for a client. Give both.")
      }
      rule = weaker
    }
    let replaced = rules.last(where: rule.competes)
    let warnings = rule.warnings(zone: controller.configuration.policy.zone)
    try controller.apply(.addRule(rule)) { [self] in
      call.answer([
        "rule": describe([rule])[0], "replaced": replaced.map { describe([$0])[0] },
        "warnings": warnings,
        "saved": $0 == nil, "save_error": $0?.message,
      ])
    }
  }

  private func removeRules(_ call: Call) throws(Failure) {
    let target = try target(in: call, among: rules)
    let candidates = rules.filter { $0.target == target }
    let scope = try scope(in: call, among: candidates)
    let removed = candidates.filter { $0.scope == scope }
    guard !removed.isEmpty else {
      let what = ManualRule(.allow, target).name?.description ?? "that service"
      let hint =
        candidates.isEmpty
        ? "" : " with that client or group. \"pinion rules\" shows whom each is for"
      return call.respond(.error(404, "there is no manual rule for \(what)\(hint)."))
    }
    try controller.apply(.removeRules(target, scope)) { [self] in
      call.answer(["removed": describe(removed), "saved": $0 == nil, "save_error": $0?.message])
    }
  }

  // What a stored rule names counts as known below, so that it can be removed after its service,
  // group or device has gone.

  private func target(in call: Call, among stored: [ManualRule] = []) throws(Failure)
    -> ManualRule.Target
  {
    let name = try call.arguments.name()
    guard let service = call.arguments.values("service").last else {
      return .domain(CompactName(try call.arguments.required("name", name)))
    }
    guard name == nil else { throw .usage("give a name or a service, not both.") }
    return .service(
      stored.contains { $0.service == service } ? service : try Service.named(service).name)
  }

  private func scope(in call: Call, among stored: [ManualRule] = []) throws(Failure)
    -> ManualRule.Scope
  {
    let device = try device(in: call, among: stored.compactMap(\.device))
    guard let typed = call.arguments.values("group").last?.trimmed else {
      return device.map(ManualRule.Scope.device) ?? .everyone
    }
    guard device == nil else { throw .usage("give a client or a group, not both.") }
    let known = stored.compactMap(\.group) + controller.state.settings.groups.map(\.name)
    guard
      let name = known.first(where: { $0 == typed })
        ?? known.first(where: { $0.lowercased() == typed.lowercased() })
    else {
      throw .usage("no group is called \(typed.quoted).\(known.suggestion(for: typed) ?? "")")
    }
    return .group(name)
  }

  private func device(in call: Call, among stored: [ClientMatcher] = []) throws(Failure)
    -> ClientMatcher?
  {
    guard let typed = call.arguments.values("client").last else { return nil }
    do throws(Failure) {
      let literal = try ClientMatcher(parsing: typed)
      guard !stored.contains(literal) else { return literal }
      let id = try devices.id(typed: typed)
      let settings = controller.state.settings
      let known = settings.devices.flatMap(\.match) + settings.groups.flatMap(\.clients)
      guard case .device = id, !known.contains(id) else { return id }
      throw .usage(
        "no device is known as \(id).\(known.map(\.description).suggestion(for: id.description) ?? " Add it to devices.")"
      )
    } catch { throw error.within("client") }
  }
}

extension DeviceDirectory {
  /// An address that only a local record names is not among `names`.
  func name(of id: ClientMatcher, among names: [ClientMatcher: String]) -> String? {
    names[id] ?? name(of: id.address, ifStill: id.idText)
  }
}
