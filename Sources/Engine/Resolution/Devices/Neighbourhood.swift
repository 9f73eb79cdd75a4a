import Primitives

/// What this host has learnt about the devices around it. The names are untrusted text.
package struct Neighbourhood: Equatable, Sendable {
  package struct Lease: Equatable, Sendable {
    package var address: IPAddress
    package var hardwareAddress: HardwareAddress?
    package var name: String?

    package init(address: IPAddress, hardwareAddress: HardwareAddress?, name: String?) {
      self.address = address
      self.hardwareAddress = hardwareAddress
      self.name = name
    }
  }

  private static var formerLimit: Int { 2048 }

  /// The kernel's neighbour table.
  package var hardwareAddresses: [IPAddress: HardwareAddress] = [:]
  /// The MAC that an IPv4 address last had, where the kernel has forgotten it, as it does while a
  /// device sleeps or asks only over IPv6.
  package var formerHardwareAddresses: [IPAddress: HardwareAddress] = [:]
  /// The networks in which ARP or neighbour discovery can find an address's MAC.
  package var links: [IPNetwork] = []
  /// The parts of `links` that are reached through a router or a tunnel after all.
  package var routed: [IPNetwork] = []
  /// This host's addresses, which lie in `links` but are nobody's neighbours.
  package var ownAddresses: Set<IPAddress> = []
  /// Oldest first, so that a later one for an address or a MAC replaces an earlier one.
  package var leases: [Lease] = []
  /// What the router answered when asked for an address's name.
  package var routerNames: [IPAddress: String] = [:]

  package init() {}

  /// Remembers the IPv4 rows that have left the table since `previous`, unless their MAC has moved on to
  /// another IPv4 address.
  package mutating func rememberDepartures(since previous: Neighbourhood) {
    let present = Set(hardwareAddresses.filter(\.key.isVersion4).values)
    let known = previous.formerHardwareAddresses.merging(previous.hardwareAddresses) { $1 }
    let departed = known.filter {
      $0.key.isVersion4 && hardwareAddresses[$0.key] == nil && !present.contains($0.value)
    }
    formerHardwareAddresses = Dictionary(
      uniqueKeysWithValues: Array(departed.prefix(Self.formerLimit)))
  }

  /// The MAC that an address has, or else had last.
  func likelyHardwareAddress(of address: IPAddress) -> HardwareAddress? {
    hardwareAddresses[address] ?? leases.last { $0.address == address }?.hardwareAddress
      ?? formerHardwareAddresses[address]
  }

  package func isOnLink(_ address: IPAddress) -> Bool {
    links.contains { $0.contains(address) } && !ownAddresses.contains(address)
      && !routed.contains { $0.contains(address) }
  }
}
