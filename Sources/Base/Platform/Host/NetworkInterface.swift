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
    let links = try Netlink.dump(Int(RTM_GETLINK), length: MemoryLayout<ifinfomsg>.size) {
      ($0.load(at: 8) as UInt32) & required == required
    }
    var addressed: Set<UInt32> = []
    var ownAddresses: Set<IPAddress> = []
    for row in try Netlink.dump(Int(RTM_GETADDR), length: MemoryLayout<ifaddrmsg>.size) {
      guard let address = row.interfaceAddress, !address.isLinkLocal else { continue }
      ownAddresses.insert(address)
      addressed.insert(row.header.span.load(at: 4))
    }
    var found: [UInt32: NetworkInterface] = [:]
    for link in links {
      let interface = NetworkInterface(link)
      if addressed.contains(interface.index) { found[interface.index] = interface }
    }
    let routes = try Netlink.dump(Int(RTM_GETROUTE), length: MemoryLayout<rtmsg>.size) {
      $0[7] == RTN_UNICAST
    }
    for route in routes { found[route.number(Int(RTA_OIF.rawValue)) ?? 0]?.add(route) }
    // A veth pair may lead to a VPN in another namespace, but with a gateway it is a container's uplink.
    for link in links where link.driver == "veth" {
      let index: UInt32 = link.header.span.load(at: 4)
      if found[index]?.gateways.isEmpty == true { found[index]?.isTunnel = true }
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

  private init(_ link: Netlink.Entry) {
    self.init(name: link.text(Int(IFLA_IFNAME)), index: link.header.span.load(at: 4))
    isTunnel = Self.tunnelKinds.contains(link.driver)
    carrierChanges = link.number(Int(IFLA_CARRIER_CHANGES)) ?? 0
  }

  private mutating func add(_ route: Netlink.Entry) {
    guard routes.count + gateways.count < Self.routeLimit else { return }
    if let start = route.address(Int(RTA_DST.rawValue)) {
      if let network = IPNetwork(start, prefixLength: Int(route.header[1])) {
        routes.append(network)
      }
    } else if let router = route.address(Int(RTA_GATEWAY.rawValue)),
      route.header[4] == RT_TABLE_MAIN.rawValue
    {
      gateways.append(Gateway(router, metric: route.number(Int(RTA_PRIORITY.rawValue)) ?? 0))
    }
  }
}

extension Netlink.Entry {
  /// In the table of links: the kind of a virtual interface, and empty for hardware.
  fileprivate var driver: String {
    let details = attributes[Int(IFLA_LINKINFO)] ?? []
    return Netlink.entry(details.span, length: 0).text(Int(IFLA_INFO_KIND))
  }
}
