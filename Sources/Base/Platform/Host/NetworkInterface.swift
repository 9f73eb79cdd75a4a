import CPinion
import Glibc
import Primitives

/// One of the host's interfaces that is up, has a carrier and has an address beyond its link.
package struct NetworkInterface: Equatable, Sendable {
  /// The next hop of a default route in the main table.
  package struct Gateway: Equatable, Sendable {
    package var address: IPAddress
    package var metric: UInt32
    package var hardwareAddress: HardwareAddress?

    package init(_ address: IPAddress, metric: UInt32 = 0, hardwareAddress: HardwareAddress? = nil)
    {
      self.address = address
      self.metric = metric
      self.hardwareAddress = hardwareAddress
    }
  }

  /// For each interface. Routes only choose among interfaces that match one pattern.
  private static let routeLimit = 1024
  /// `IFF_LOWER_UP`, which the C library's header lacks.
  private static let hasCarrier: UInt32 = 1 << 16
  /// The drivers that VPNs use. Any other interface leads to a network that anyone may run.
  private static let tunnelKinds: Set<String> = [
    "tun", "wireguard", "amneziawg", "ovpn", "ovpn-dco", "ppp", "xfrm", "vti", "vti6",
  ]

  package var name: String
  package var index: UInt32
  package var isTunnel = false
  /// Tells one Wi-Fi network from the next, where both hand out the same addresses.
  package var carrierChanges: UInt32 = 0
  /// The networks that it has routes to in any table, without default routes.
  package var routes: [IPNetwork] = []
  package var gateways: [Gateway] = []

  package init(name: String, index: UInt32) {
    self.name = name
    self.index = index
  }

  /// Reads the kernel's tables. The oldest interface comes first, and no gateway has its MAC yet.
  package static func all() throws(SystemError) -> [NetworkInterface] {
    let required = UInt32(IFF_UP) | hasCarrier
    let links = try Netlink.links { $0.ifi_flags & required == required }
    var addressed: Set<UInt32> = []
    var ownAddresses: Set<IPAddress> = []
    for row in try Netlink.addresses() {
      guard let address = row.address, !address.isLinkLocal else { continue }
      ownAddresses.insert(address)
      addressed.insert(row.header.ifa_index)
    }
    var found: [UInt32: NetworkInterface] = [:]
    for link in links where addressed.contains(link.index) {
      found[link.index] = NetworkInterface(link)
    }
    for route in try Netlink.unicastRoutes() { found[route.interface]?.add(route) }
    // A veth pair may lead to a VPN in another namespace, but with a gateway it is a container's uplink.
    for link in links where link.driver == "veth" {
      if found[link.index]?.gateways.isEmpty == true { found[link.index]?.isTunnel = true }
    }
    // A route on a point-to-point link may name this host as its next hop, which is no gateway.
    for index in found.keys {
      found[index]?.gateways.removeAll { ownAddresses.contains($0.address) }
    }
    return found.values.sorted { $0.index < $1.index }
  }

  /// `pattern` is as in the shell.
  package func matches(_ pattern: String) -> Bool { fnmatch(pattern, name, 0) == 0 }

  /// The prefix length of its best route to an address.
  package func routeLength(to address: IPAddress) -> Int? {
    routes.filter { $0.contains(address) }.map(\.prefixLength).max()
  }

  private init(_ link: Netlink.Row<ifinfomsg>) {
    self.init(name: link.attributes.text(Int(IFLA_IFNAME)), index: link.index)
    isTunnel = Self.tunnelKinds.contains(link.driver)
    carrierChanges = link.attributes.number(Int(IFLA_CARRIER_CHANGES)) ?? 0
  }

  private mutating func add(_ route: Netlink.Row<rtmsg>) {
    guard routes.count + gateways.count < Self.routeLimit else { return }
    if let network = route.destination {
      routes.append(network)
    } else if let router = route.gateway, route.header.rtm_table == RT_TABLE_MAIN.rawValue {
      let metric = route.attributes.number(Int(RTA_PRIORITY.rawValue)) ?? 0
      gateways.append(Gateway(router, metric: metric))
    }
  }
}
