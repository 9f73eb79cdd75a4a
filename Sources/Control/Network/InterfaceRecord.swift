import DNSWire
import Platform
import Primitives

/// The resolvers and domains that a network manager has on record for one interface.
package struct InterfaceRecord: Equatable, Sendable {
  /// systemd-resolved takes no more for one interface.
  static let domainLimit = 256

  /// Where networkd, NetworkManager, Debian's resolvconf and openresolv keep a file for each interface.
  static let folders = [networkdFolder, networkManagerFolder] + resolvconfFolders
  private static let networkdFolder = "/run/systemd/netif/links"
  private static let networkManagerFolder = "/run/NetworkManager/devices"
  private static let resolvconfFolders = ["interface", "interfaces", "keys"].map {
    "/run/resolvconf/" + $0
  }

  package var resolvers: [Endpoint] = []
  /// Search domains and routing domains alike. They are untrusted.
  package var domains: [CompactName] = []

  package init() {}

  /// Reads words as the managers write them: `10.0.0.1:53#name`, `fe80::1%4`, `~corp.example`.
  package init(resolvers: [String], domains: [String]) {
    self.resolvers = resolvers.compactMap { word in
      Endpoint(word.prefix { $0 != "%" && $0 != "#" }, defaultPort: 53)
    }
    self.domains = domains.compactMap { word in
      let text = word.dropFirst(word.hasPrefix("~") ? 1 : 0).lowercased()
      let isPlain = text.utf8.allSatisfy { $0.isLetter || $0.isDigit || "-_.".utf8.contains($0) }
      return isPlain && !text.isEmpty ? Name(text).map(CompactName.init) : nil
    }
  }

  package static func all(of interfaces: [NetworkInterface], bus: BusRecords) -> [UInt32: Self] {
    all(
      of: interfaces, bus: bus, read: NetworkResolvers.read, list: Files.names,
      isOwn: NetworkResolvers.isOwnAddress)
  }

  /// An interface gets every manager's domains, and the resolvers of the first that has any on
  /// another host.
  package static func all(
    of interfaces: [NetworkInterface], bus: BusRecords, read: (_ path: String) -> String?,
    list: (_ folder: String) -> [String], isOwn: (ZonedAddress) -> Bool
  ) -> [UInt32: Self] {
    let resolvconfFiles = resolvconfFolders.flatMap { folder in
      list(folder).sorted().map { Files.join(folder, $0) }
    }
    var records: [UInt32: Self] = [:]
    for interface in interfaces {
      let link = read("\(networkdFolder)/\(interface.index)")
      let device = read("\(networkManagerFolder)/\(interface.index)")
      var sources = [
        bus.resolved[interface.index] ?? Self(), bus.networkManager[interface.name] ?? Self(),
        Self(link, resolvers: ["DNS"], domains: ["DOMAINS", "ROUTE_DOMAINS"]),
        Self(
          device, resolvers: ["dhcp4.domain_name_servers"],
          domains: ["dhcp4.domain_name", "dhcp4.domain_search"]),
      ]
      for path in resolvconfFiles where owner(ofFile: path, among: interfaces) == interface.index {
        sources.append(Self(read(path), resolvers: ["nameserver"], domains: ["search", "domain"]))
      }
      var record = Self()
      for source in sources { record.add(source, on: interface, isOwn: isOwn) }
      if record != Self() { records[interface.index] = record }
    }
    return records
  }

  private init(_ text: String?, resolvers: [Substring], domains: [Substring]) {
    self.init(
      resolvers: NetworkResolvers.values(of: resolvers, in: text),
      domains: NetworkResolvers.values(of: domains, in: text))
  }

  private mutating func add(
    _ other: Self, on interface: NetworkInterface, isOwn: (ZonedAddress) -> Bool
  ) {
    if resolvers.isEmpty {
      let zoned = other.resolvers.map {
        Endpoint(ZonedAddress($0.address, zone: interface.name), port: $0.port)
      }
      resolvers = zoned.filter { !$0.address.isUnspecified && !isOwn($0.host) }
    }
    for domain in other.domains where domains.count < Self.domainLimit && !domains.contains(domain)
    {
      domains.append(domain)
    }
  }

  /// resolvconf's files have names such as `tun0` and `tun0.openvpn`, or `tun.wg0` from wg-quick.
  /// The longest match wins, because a VLAN's name has a dot too.
  private static func owner(ofFile path: String, among interfaces: [NetworkInterface]) -> UInt32? {
    let file = Files.name(of: path)
    let candidates = interfaces.filter {
      file == $0.name || file.hasPrefix($0.name + ".") || file == "tun." + $0.name
    }
    return candidates.max { $0.name.count < $1.name.count }?.index
  }
}
