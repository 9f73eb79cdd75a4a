import CPinion
import Glibc
import Primitives

/// Where ARP or neighbour discovery can find the MAC address of a client.
package struct Links: Sendable {
  /// For each of the two lists, since a query from an unknown address may be compared with them all.
  private static let limit = 1024
  /// `ARPHRD_ETHER`, which Wi-Fi, bridges and VLANs have too, but not loopback, tun or WireGuard.
  private static let ethernet: UInt16 = 1

  /// The networks that are reached without a router, on interfaces that have MAC addresses.
  package private(set) var networks: [IPNetwork] = []
  /// Parts of those that are routed elsewhere, as when a VPN's clients borrow the LAN's addresses.
  package private(set) var exceptions: [IPNetwork] = []
  package private(set) var ownAddresses: Set<IPAddress> = []

  /// Reads the kernel's tables.
  package init() throws(SystemError) {
    let interfaces = try Netlink.links {
      $0.ifi_type == Self.ethernet && $0.ifi_flags & UInt32(IFF_NOARP) == 0
    }
    let numbers = Set(interfaces.map(\.index))
    var others: [IPNetwork] = []
    for route in try Netlink.unicastRoutes() {
      guard let network = route.destination else { continue }
      let hasRouter = [RTA_GATEWAY, RTA_VIA].contains { route.attributes[Int($0.rawValue)] != nil }
      if hasRouter || !numbers.contains(route.interface) {
        others.append(network)
      } else if networks.count < Self.limit, !networks.contains(network) {
        networks.append(network)
      }
    }
    exceptions = Array(others.filter(isNarrowerThanItsLinks).prefix(Self.limit))
    ownAddresses = Set(try Netlink.addresses().compactMap(\.address))
  }

  private func isNarrowerThanItsLinks(_ route: IPNetwork) -> Bool {
    let around = networks.filter { $0.contains(route.address) }
    return !around.isEmpty && around.allSatisfy { $0.prefixLength < route.prefixLength }
  }
}
