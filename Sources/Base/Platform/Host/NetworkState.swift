import CPinion
import Glibc
import Primitives

/// What this host's addresses and routes say about the network that it is on.
package struct NetworkState: Equatable, Sendable {
  /// The default routes, and the addresses of the interfaces that they use. Containers' interfaces
  /// come and go without changing it.
  package private(set) var uplinks: Set<[UInt8]> = []
  /// The IPv6 prefixes that are reached without a router.
  package private(set) var onLink: [IPNetwork] = []
  /// The addresses at which other hosts can reach this one, those of the uplinks first.
  package private(set) var addresses: [IPAddress] = []

  /// A digest of the uplinks and of every interface's addresses, so a VPN changes it too.
  package private(set) var identity: UInt64 = 0

  /// For a command, which has no loop to watch from. Empty if the kernel will not say.
  package static var current: NetworkState { (try? NetworkState(reading: ())) ?? NetworkState() }

  package init(onLink: [IPNetwork] = []) { self.onLink = onLink }

  init(reading: Void) throws(SystemError) {
    var interfaces: Set<UInt32> = []
    let routes = try Netlink.unicastRoutes { $0.rtm_dst_len == 0 || $0.rtm_family == AF_INET6 }
    for route in routes {
      if route.header.rtm_dst_len == 0 {
        let parts = [RTA_TABLE, RTA_OIF, RTA_GATEWAY, RTA_PRIORITY, RTA_MULTIPATH]
        uplinks.insert(
          [route.header.rtm_family] + parts.flatMap { route.attributes[Int($0.rawValue)] ?? [] })
        interfaces.insert(route.interface)
      } else if route.gateway == nil, let network = route.destination,
        network.prefixLength >= Self.shortestLinkPrefix, !network.address.isPrivate,
        !onLink.contains(network)
      {
        onLink.append(network)
      }
    }
    var all: Set<[UInt8]> = []
    var others: [IPAddress] = []
    for row in try Netlink.addresses() {
      guard let address = row.address, !address.isLinkLocal else { continue }
      all.insert(address.bytes)
      let isUplink = interfaces.contains(row.header.ifa_index)
      if isUplink { uplinks.insert(address.bytes) }
      let isLasting = address.isVersion4 || Int32(row.header.ifa_flags) & Self.passingFlags == 0
      guard isLasting, !address.isLoopback else { continue }
      if isUplink { addresses.append(address) } else { others.append(address) }
    }
    addresses += others
    for part in uplinks.union(all) { identity &+= SeededHash(seed: 0)(part.span) }
  }

  /// The marks of an IPv6 address that is not in use yet, or will not be for long.
  private static let passingFlags = IFA_F_TEMPORARY | IFA_F_DEPRECATED | IFA_F_TENTATIVE

  /// A shorter route without a router is a tunnel to much of the internet, not a link.
  private static let shortestLinkPrefix = 56
}
