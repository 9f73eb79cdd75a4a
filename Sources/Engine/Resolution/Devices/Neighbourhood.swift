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

  /// The kernel's neighbour table.
  package var hardwareAddresses: [IPAddress: HardwareAddress] = [:]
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

  package func isOnLink(_ address: IPAddress) -> Bool {
    links.contains { $0.contains(address) } && !ownAddresses.contains(address)
      && !routed.contains { $0.contains(address) }
  }
}
