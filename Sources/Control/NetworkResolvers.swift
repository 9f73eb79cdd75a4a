import Platform
import Primitives

/// Finds the resolvers that the network offers, on a host whose own settings point at pinion.
package enum NetworkResolvers {
  package static func find() -> [ZonedAddress] {
    find(read: { try? Files.readText($0, limit: 1 << 20) }, list: Files.names, isOwn: isOwnAddress)
  }

  /// Blocks briefly. The first source that names a resolver on another host wins.
  static func find(
    read: (_ path: String) -> String?,
    list: (_ folder: String) -> [String], isOwn: (ZonedAddress) -> Bool
  ) -> [ZonedAddress] {
    func lines(_ path: String) -> [Substring] {
      (read(path) ?? "").split(whereSeparator: \.isNewline)
    }
    func values(after key: String, in paths: [String]) -> [ZonedAddress] {
      paths.flatMap(lines).filter { $0.hasPrefix(key) }
        .flatMap { $0.dropFirst(key.count).split(whereSeparator: \.isWhitespace) }
        .compactMap { ZonedAddress($0) }
    }
    func files(in folder: String) -> [String] {
      list(folder).map { Files.join(folder, $0) }
    }
    let sources = [
      values(after: "dhcp4.domain_name_servers=", in: files(in: "/run/NetworkManager/devices")),
      values(after: "DNS=", in: files(in: "/run/systemd/netif/leases")),
      values(after: "nameserver", in: ["/run/NetworkManager/no-stub-resolv.conf"]),
      values(after: "nameserver", in: ["/run/systemd/resolve/resolv.conf"]),
      values(after: "nameserver", in: ["/etc/resolv.conf"]),
      // A portal's router nearly always answers DNS itself.
      lines("/proc/net/route").compactMap(defaultGateway),
    ]
    func isUsable(_ host: ZonedAddress) -> Bool {
      !host.address.isUnspecified && (host.zone != nil || !host.address.needsZone) && !isOwn(host)
    }
    let usable = sources.map { $0.filter(isUsable) }
    var seen: Set<ZonedAddress> = []
    return Array((usable.first { !$0.isEmpty } ?? []).filter { seen.insert($0).inserted }.prefix(3))
  }

  /// A row is the interface, destination, gateway, flags, three counts and the mask.
  private static func defaultGateway(in row: Substring) -> ZonedAddress? {
    let fields = row.split(whereSeparator: \.isWhitespace).map { UInt32($0, radix: 16) }
    guard fields.count > 7, fields[1] == 0, fields[7] == 0 else { return nil }
    return fields[2].map { ZonedAddress(IPAddress(version4: UInt32(bigEndian: $0))) }
  }

  private static func isOwnAddress(_ host: ZonedAddress) -> Bool {
    host.address.isLoopback || host.isOnThisHost
  }
}
