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
    /// The configured device that has another address with this MAC.
    var sibling: Int?
    var sharesHardwareAddress = false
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
    var macs = neighbourhood.hardwareAddresses
    // Behind a router, only the lease can tell.
    for lease in neighbourhood.leases where !neighbourhood.isOnLink(lease.address) {
      macs[lease.address] = lease.hardwareAddress ?? macs[lease.address]
    }
    var names = Self.names(in: neighbourhood, macs: macs, policy: policy)
    var hosts = macs.mapValues { Host(hardwareAddress: $0) }
    let absent = Self.absentOwners(in: neighbourhood, macs: macs, configured: policy.devices)
    for (mac, pairs) in Dictionary(grouping: macs, by: \.value) {
      let addresses = pairs.map(\.key).sorted { ($0.high, $0.low) < ($1.high, $1.low) }
      let owners = Set(
        addresses.compactMap { policy.devices.byAddress[$0] } + [absent[mac]].compactMap { $0 })
      let version4 = addresses.filter(\.isVersion4)
      // A Wi-Fi repeater lends its MAC to many devices, each with an IPv4 address of its own. Two
      // addresses alone may also be one device's old and new ones.
      let isShared =
        version4.count > 1 && (!owners.isEmpty || Set(version4.compactMap { names[$0] }).count > 1)
      let name = addresses.lazy.compactMap { names[$0] }.first
      for address in addresses {
        if isShared, address.isVersion4 {
          hosts[address]?.sharesHardwareAddress = true
        } else {
          hosts[address]?.sibling = owners.count == 1 ? owners.first : nil
          names[address] = names[address] ?? name
        }
      }
    }
    names = names.filter { !policy.devices.hasName(like: $0.value) }
    for (address, name) in names {
      hosts[address, default: Host()].learntNames = (NameDigest(name), NameDigest(name.hostPart))
    }
    self.neighbourhood = neighbourhood
    self.hosts = hosts
    self.names = names
    configured = policy.devices
    zone = policy.zone
  }

  /// Each address's name: from its MAC's lease, its own lease, a local record or the router.
  private static func names(
    in neighbourhood: Neighbourhood, macs: [IPAddress: HardwareAddress], policy: Policy
  )
    -> [IPAddress: String]
  {
    var byMAC: [HardwareAddress: String] = [:]
    var names: [IPAddress: String] = [:]
    for lease in neighbourhood.leases {
      names[lease.address] = lease.name
      guard let mac = lease.hardwareAddress else { continue }
      byMAC[mac] = lease.name ?? byMAC[mac]
      if let holder = macs[lease.address], holder != mac { names[lease.address] = nil }
    }
    let recorded = policy.identifiesDevices ? policy.zone.addresses.prefix(recordLimit) : []
    for address in Set(macs.keys).union(neighbourhood.routerNames.keys).union(recorded) {
      let leased = macs[address].flatMap { byMAC[$0] } ?? names[address]
      names[address] = leased ?? policy.zone.name(of: address) ?? neighbourhood.routerNames[address]
    }
    return names
  }

  /// By MAC, the devices whose configured address the kernel has no row for at the moment.
  private static func absentOwners(
    in neighbourhood: Neighbourhood, macs: [IPAddress: HardwareAddress],
    configured: ConfiguredDevices
  ) -> [HardwareAddress: Int] {
    let leased = neighbourhood.leases.compactMap { lease in
      lease.hardwareAddress.map { (key: lease.address, value: $0) }
    }
    var owners: [HardwareAddress: Int] = [:]
    for (address, mac) in Array(neighbourhood.formerHardwareAddresses) + leased
    where macs[address] == nil {
      owners[mac] = configured.byAddress[address] ?? owners[mac]
    }
    return owners
  }

  /// Adds the MAC address and the names to what a listener knows of a client.
  package func identify(_ client: inout ClientIdentity) {
    let host = hosts[client.address]
    if client.hardwareAddress == nil { client.hardwareAddress = host?.hardwareAddress }
    client.sharesHardwareAddress = host?.sharesHardwareAddress == true
    guard client.configuredName == nil else { return }
    guard let index = configured.device(of: client, sibling: host?.sibling) else {
      client.learntNames = host?.learntNames
      if let tag = client.device { client.borrowsName = configured.namesAsTags.contains(tag) }
      return
    }
    client.configuredName = configured.digests[index]
    client.learntNames = nil
    // Otherwise a child's tablet could step into a parent's group by calling itself something else.
    if let tag = client.device, configured.byTag[tag] != index { client.device = nil }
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
      ?? zone.name(of: client.address).flatMap { configured.hasName(like: $0) ? nil : $0 }
    let own = client.sharesHardwareAddress ? nil : mac
    return Device(
      id: own.map(ClientMatcher.hardwareAddress) ?? ClientMatcher(client.address), name: name,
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
        throw .usage("\(text.quoted) is a range, not an IP address. Name one device, or a group")
      }
      return id(of: address)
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

  /// The name of each device that has one, by its `id`.
  package var namesByID: [ClientMatcher: String] {
    let learnt = names.map { (device(of: ClientIdentity(address: $0.key)).id, $0.value) }
    let given = configured.all.map { (ClientMatcher.named($0.name), $0.name.description) }
    return Dictionary(learnt + given) { $1 }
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

  /// The kernel forgets a sleeping device's MAC address, but a rule for it must cover all of its
  /// addresses.
  private func id(of address: IPAddress) -> ClientMatcher {
    device(
      of: ClientIdentity(
        address: address, hardwareAddress: neighbourhood.likelyHardwareAddress(of: address))
    ).id
  }

  private func id(learnt name: DeviceLabel) throws(Failure) -> ClientMatcher {
    var known = names
    for address in zone.addresses where known[address] == nil {
      known[address] = zone.name(of: address)
    }
    let holders = known.filter {
      [NameDigest($0.value), NameDigest($0.value.hostPart)].contains(name.digest)
    }
    let ids = Set(holders.keys.map(id(of:)))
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
  fileprivate func hasName(like name: String) -> Bool {
    byName[NameDigest(name)] != nil || byName[NameDigest(name.hostPart)] != nil
  }
}

extension String {
  /// A name without its domain.
  package var hostPart: Substring { prefix { $0 != "." } }
}
