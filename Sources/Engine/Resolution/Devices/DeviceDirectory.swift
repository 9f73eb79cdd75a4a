import DNSWire
import Primitives
import Settings

/// A configured device, or else all addresses with one MAC, or else one address.
package struct Device: Hashable, Sendable {
  /// What tells it from every other device, and matches all of its addresses. `idText` writes it.
  package var id: ClientMatcher
  /// From `devices`, a lease, a local record or the router. The text is untrusted.
  package var name: String?
  package var hardwareAddress: HardwareAddress?
}

/// Says which device a client is. It never changes, so the loops and the query log share one.
package final class DeviceDirectory: Sendable {
  /// What is known of one address. It holds no reference, so that a query retains nothing.
  private struct Host {
    var hardwareAddress: HardwareAddress?
    var twin: Int?
    var learntNames: (whole: NameDigest, host: NameDigest)?
  }

  /// Local records beyond this many still name a device in the log, but not for `$client`.
  private static var recordLimit: Int { 4096 }

  package static let empty = DeviceDirectory(Policy(Settings()))

  package let neighbourhood: Neighbourhood
  let configured: ConfiguredDevices
  private let zone: LocalZone
  private let hosts: [IPAddress: Host]
  private let names: [IPAddress: String]

  package init(_ policy: Policy, neighbourhood: Neighbourhood = Neighbourhood()) {
    let configured = policy.devices
    var macs = neighbourhood.hardwareAddresses
    var leasedNames: [HardwareAddress: String] = [:]
    var leasedDevices: [HardwareAddress: Int] = [:]
    var names: [IPAddress: String] = [:]
    for lease in neighbourhood.leases {
      if let mac = lease.hardwareAddress {
        leasedNames[mac] = lease.name ?? leasedNames[mac]
        if macs[lease.address] == nil, let owner = configured.byAddress[lease.address] {
          leasedDevices[mac] = owner
        }
        // Behind a router, only the lease can tell.
        if !neighbourhood.isOnLink(lease.address) { macs[lease.address] = mac }
      }
      let isHeldByAnother =
        lease.hardwareAddress != nil
        && macs[lease.address] ?? lease.hardwareAddress != lease.hardwareAddress
      names[lease.address] = isHeldByAnother ? nil : lease.name
    }
    let recorded = policy.identifiesDevices ? policy.zone.addresses.prefix(Self.recordLimit) : []
    let addresses = Set(macs.keys).union(names.keys).union(neighbourhood.routerNames.keys).union(
      recorded)
    for address in addresses {
      names[address] =
        macs[address].flatMap { leasedNames[$0] } ?? names[address] ?? policy.zone.name(of: address)
        ?? neighbourhood.routerNames[address]
    }
    var hosts = Dictionary(
      uniqueKeysWithValues: addresses.map { ($0, Host(hardwareAddress: macs[$0])) })
    for (mac, pairs) in Dictionary(grouping: macs, by: \.value) {
      let siblings = pairs.map(\.key).sorted { ($0.high, $0.low) < ($1.high, $1.low) }
      // A Wi-Fi repeater lends its MAC to many devices, each with an IPv4 address of its own.
      let owners = Set(siblings.compactMap { configured.byAddress[$0] })
        .union([leasedDevices[mac]].compactMap { $0 })
      let isShared = siblings.count(where: \.isVersion4) > 1
      let name = siblings.lazy.compactMap { names[$0] }.first
      for address in siblings where !(isShared && address.isVersion4) {
        hosts[address]?.twin = owners.count == 1 ? owners.first : nil
        names[address] = names[address] ?? name
      }
    }
    names = names.filter { !configured.claims($0.value) }
    for (address, name) in names {
      hosts[address]?.learntNames = (NameDigest(name), NameDigest(name.hostPart))
    }
    self.neighbourhood = neighbourhood
    self.configured = configured
    self.hosts = hosts
    self.names = names
    zone = policy.zone
  }

  /// Adds the MAC address and the names to what a listener knows of a client.
  package func identify(_ client: inout ClientIdentity) {
    let host = hosts[client.address]
    if client.hardwareAddress == nil { client.hardwareAddress = host?.hardwareAddress }
    guard client.configuredName == nil else { return }
    if let index = configured.device(of: client, twin: host?.twin) {
      client.configuredName = configured.digests[index]
      client.learntNames = nil
    } else {
      client.learntNames = host?.learntNames
    }
  }

  /// Whether a client's MAC address is not known, although this host could find it out.
  func canResolve(_ client: ClientIdentity) -> Bool {
    guard client.hardwareAddress == nil else { return false }
    return neighbourhood.isOnLink(client.address)
  }

  /// The device that a client is. This allocates, so it is not for a query's way.
  package func device(of client: ClientIdentity) -> Device {
    var client = client
    identify(&client)
    let mac = client.hardwareAddress
    if let index = client.configuredName.flatMap({ configured.byName[$0] }) {
      let name = configured.all[index].name
      return Device(id: .named(name), name: name.description, hardwareAddress: mac)
    }
    let name =
      names[client.address]
      ?? zone.name(of: client.address).flatMap { configured.claims($0) ? nil : $0 }
    return Device(
      id: mac.map(ClientMatcher.hardwareAddress) ?? ClientMatcher(client.address), name: name,
      hardwareAddress: mac)
  }

  /// The addresses that a device is known to have now, IPv4 first.
  package func addresses(of id: ClientMatcher) -> [IPAddress] {
    Set(hosts.keys).union(configured.byAddress.keys).union([id.address].compactMap { $0 })
      .filter { address in
        var client = ClientIdentity(address: address)
        identify(&client)
        return id.matches(client)
      }.sorted { ($0.high, $0.low) < ($1.high, $1.low) }
  }

  /// The `id` of the device that someone names by an address, a MAC address, `device:NAME` or any of
  /// its names. A name that two devices have taken is an error, as is an unknown one.
  package func id(typed text: String) throws(Failure) -> ClientMatcher {
    let matcher = try ClientMatcher(parsing: text)
    switch matcher {
    case .network:
      guard let address = matcher.address else {
        throw .usage("\(text.quoted) is a range. Name one device, or a group")
      }
      return device(of: ClientIdentity(address: address)).id
    case .device(let tag):
      return configured.byTag[tag].map { .named(configured.all[$0].name) } ?? matcher
    case .hardwareAddress(let mac):
      let owners = Set(addresses(of: matcher).map { device(of: ClientIdentity(address: $0)).id })
      return configured.byHardwareAddress[mac].map { .named(configured.all[$0].name) }
        ?? (owners.count == 1 ? owners.first : nil) ?? matcher
    case .named(let name):
      if let index = configured.byName[name.digest] { return .named(configured.all[index].name) }
      return try id(learnt: name)
    }
  }

  /// A client that is the device with this `id`, for `explain`.
  package func client(_ id: ClientMatcher) -> ClientIdentity {
    var client = ClientIdentity(address: addresses(of: id).first ?? .loopbackVersion4)
    switch id {
    case .named(let name): client.configuredName = name.digest
    case .hardwareAddress(let mac): client.hardwareAddress = mac
    case .device(let tag): client.device = tag
    case .network: break
    }
    return client
  }

  private func id(learnt name: DeviceLabel) throws(Failure) -> ClientMatcher {
    var known = names
    for address in zone.addresses where known[address] == nil {
      known[address] = zone.name(of: address)
    }
    let holders = known.filter {
      [NameDigest($0.value), NameDigest($0.value.hostPart)].contains(name.digest)
    }
    let ids = Set(holders.keys.map { device(of: ClientIdentity(address: $0)).id })
    if ids.count == 1, let id = ids.first { return id }
    guard ids.isEmpty else {
      let choices = ids.map(\.idText).sorted().prefix(5).alternatives
      throw .usage(
        "\(ids.count) devices are called \(name.description.quoted). Name one as \(choices).")
    }
    let candidates =
      configured.all.map(\.name.description) + Set(known.values.map(\.printable)).sorted()
    throw .usage(
      "no device is called \(name.description.quoted)."
        + (candidates.suggestion(for: name.description) ?? " \"pinion devices\" lists them."))
  }
}

extension ConfiguredDevices {
  /// Whether a learnt name would pass for that of a configured device.
  fileprivate func claims(_ name: String) -> Bool {
    byName[NameDigest(name)] != nil || byName[NameDigest(name.hostPart)] != nil
  }
}

extension String {
  fileprivate var hostPart: Substring { prefix { $0 != "." } }
}
