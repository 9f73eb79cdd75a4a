import Control
import Filtering
import Platform
import Primitives
import QueryLog
import Resolution
import Settings

// The route that lists the devices: those seen, then those that are only configured.
extension API {
  static var deviceOperations: [Operation] {
    [
      Operation("GET", "devices", ["since", "until"]) { api, call throws(Failure) in
        try api.reportDevices(call)
      }
    ]
  }

  private func reportDevices(_ call: Call) throws(Failure) {
    let scope = try reportScope(call)
    let report = call.unwrapping { [self] (seen: [DeviceTotal]) in
      afterNaming(seen.compactMap(\.device.addresses.first)) { [self] directory in
        let configured = controller.state.settings.devices
        let matchers = Dictionary(configured.map { (ClientMatcher.named($0.name), $0.match) }) {
          $1
        }
        let seenIDs = Set(seen.map(\.device.id))
        let unseen = configured.map { ClientMatcher.named($0.name) }.filter {
          !seenIDs.contains($0)
        }
        let devices =
          seen.map { describe($0.device.id, $0, matchers: matchers[$0.device.id], in: directory) }
          + unseen.map { describe($0, nil, matchers: matchers[$0], in: directory) }
        call.answer(["devices": devices])
      }
    }
    afterFlushingLoops { [self] in
      controller.queryLog.devices(in: scope, on: loop, completion: report)
    }
  }

  /// `matchers` is the `match` of a configured device.
  private func describe(
    _ id: ClientMatcher, _ total: DeviceTotal?, matchers: [ClientMatcher]?,
    in directory: DeviceDirectory
  ) -> JSON {
    let seen = total?.device
    var mac = seen?.hardwareAddress
    // Another device may have one of its addresses by now.
    var addresses = (seen?.addresses ?? []).filter { address in
      let owner = directory.hardwareAddress(of: address)
      return mac == nil || owner == nil || owner == mac
        || directory.device(of: ClientIdentity(address: address)).id == id
    }
    var tag: DeviceName?
    for matcher in matchers ?? [] {
      if let address = matcher.address, !addresses.contains(address) { addresses.append(address) }
      if case .hardwareAddress(let address) = matcher { mac = mac ?? address }
      if case .device(let name) = matcher { tag = tag ?? name }
    }
    var client = ClientIdentity(
      address: addresses.first ?? .anyVersion6, hardwareAddress: mac,
      device: tag ?? seen?.tag.flatMap { DeviceName($0) })
    if case .named(let name) = id { client.configuredName = name.digest }
    let groups = controller.configuration.policy.filter.groups
    let membership = groups.membership(of: client, at: .minutes(Clock.minuteOfWeek(at: Clock.wall)))
    let log = controller.state.settings.queryLog
    let isCounted = log.mode != .off && log.privacy != .hideClients
    let counts = isCounted ? total?.counts ?? QueryCounts() : nil
    let name = matchers == nil ? seen.flatMap { directory.name(of: $0) ?? $0.tag } : id.idText
    return [
      "id": id.idText, "name": name, "configured": matchers != nil,
      "addresses": addresses.filter(\.isVersion4) + addresses.filter { !$0.isVersion4 },
      "mac": mac?.description, "tag": tag?.description,
      "groups": groups.names(of: membership.groups), "last_seen": seen?.lastSeen,
      "queries": counts?.queries, "blocked": counts?.blocked,
    ]
  }
}

// A router may name a client only after its queries were logged.
extension DeviceDirectory {
  /// The name of the device at an address, unless that is no longer the one with this id.
  func name(of address: IPAddress?, ifStill id: String?) -> String? {
    guard let device = address.map({ self.device(of: ClientIdentity(address: $0)) }) else {
      return nil
    }
    return id == nil || id == device.id.idText ? device.name : nil
  }

  func name(of seen: SeenDevice) -> String? {
    seen.name ?? name(of: seen.addresses.first, ifStill: seen.id.idText)
  }
}
