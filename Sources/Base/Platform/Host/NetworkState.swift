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
    let routes = try Netlink.dump(Int(RTM_GETROUTE), length: MemoryLayout<rtmsg>.size) { row in
      row[7] == RTN_UNICAST && (row[1] == 0 || row[0] == AF_INET6)
    }
    for route in routes {
      let prefixLength = Int(route.header[1])
      let via = route.attributes[Int(RTA_GATEWAY.rawValue)]
      if prefixLength == 0 {
        let parts = [RTA_TABLE, RTA_OIF, RTA_GATEWAY, RTA_PRIORITY, RTA_MULTIPATH]
        uplinks.insert(
          [route.header[0]] + parts.flatMap { route.attributes[Int($0.rawValue)] ?? [] })
        interfaces.insert(route.number(Int(RTA_OIF.rawValue)) ?? 0)
      } else if via == nil, prefixLength >= Self.shortestLinkPrefix,
        let start = route.address(Int(RTA_DST.rawValue)), !start.isPrivate,
        let network = IPNetwork(start, prefixLength: prefixLength), !onLink.contains(network)
      {
        onLink.append(network)
      }
    }
    var all: Set<[UInt8]> = []
    var others: [IPAddress] = []
    for row in try Netlink.dump(Int(RTM_GETADDR), length: MemoryLayout<ifaddrmsg>.size) {
      guard let address = row.interfaceAddress, !address.isLinkLocal else { continue }
      all.insert(address.bytes)
      let isUplink = interfaces.contains(row.header.span.load(at: 4))
      if isUplink { uplinks.insert(address.bytes) }
      let isLasting = address.isVersion4 || Int32(row.header[2]) & Self.passingFlags == 0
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
