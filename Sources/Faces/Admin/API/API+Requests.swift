import Control
import DNSWire
import HTTP
import Platform
import Primitives
import Resolution
import Settings

// The routes for the requests that devices make at /help.
extension API {
  static var requestOperations: [Operation] {
    [
      Operation("GET", "requests") { api, call in
        call.answer(["requests": api.describe(api.controller.requests.waiting.reversed())])
      },
      Operation("POST", "requests/grant", ["id", "duration"]) { api, call throws(Failure) in
        guard let request = try api.request(in: call) else { return }
        try api.grant(request, call)
      },
      Operation("DELETE", "requests", ["id"]) { api, call throws(Failure) in
        guard let request = try api.request(in: call) else { return }
        api.controller.requests.remove(id: request.id) {
          call.answer(["removed": api.describe([request])[0]])
        }
      },
    ]
  }

  private func describe(_ requests: [AllowRequest]) -> [JSON] {
    let names = devices.namesByID
    return requests.map { describe($0, among: names) }
  }

  private func describe(_ request: AllowRequest, among names: [ClientMatcher: String]) -> JSON {
    [
      "id": request.id, "name": request.name.description, "device_id": request.device.idText,
      "device": devices.name(of: request.device, among: names) ?? request.deviceName,
      "time": request.time,
    ]
  }

  /// The request that `id` names. If there is none, the call has been answered.
  private func request(in call: Call) throws(Failure) -> AllowRequest? {
    let id = try call.arguments.required("id", call.arguments.values("id").last)
    let request = controller.requests.waiting.first { $0.id == id }
    if request == nil {
      call.respond(.error(404, "there is no such request. It has expired, or been answered."))
    }
    return request
  }

  /// The rule is a self-service one, so that one tap cannot open a service or a bedtime by accident.
  private func grant(_ request: AllowRequest, _ call: Call) throws(Failure) {
    let length = call.arguments.mentions("duration") ? try call.arguments.duration() : .hours(1)
    let rule = ManualRule(
      selfServiceFor: request.name, device: request.device, expires: length.map { Clock.now + $0 })
    let obstacle = controller.selfServiceCheck.obstacle(
      to: Question(request.name.name, .a),
      from: controller.configuration.devices.client(request.device))
    let warning =
      "a service, a scheduled group or a manual block covers it now, and goes on blocking it."
    try controller.apply(.addRule(rule)) { [self] notSaved in
      controller.requests.remove(id: request.id) { [self] in
        call.answer([
          "rule": describe([rule])[0], "warnings": obstacle == nil ? [] : [warning],
          "saved": notSaved == nil, "save_error": notSaved?.message,
        ])
      }
    }
  }
}
