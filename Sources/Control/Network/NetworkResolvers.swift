import Platform
import Primitives

/// Finds the resolvers that the network offers, on a host whose own settings point at pinion.
package enum NetworkResolvers {
  /// In the order of their worth. A manager's own file still names the network's resolvers when
  /// /etc/resolv.conf names pinion.
  static let resolvConfPaths = [
    "/run/NetworkManager/no-stub-resolv.conf", "/run/systemd/resolve/resolv.conf",
    "/etc/resolv.conf",
  ]
  /// The other places that change with the resolvers. resolved drafts a new resolv.conf in its folder
  /// at every change, even one that leaves the file the same.
  static let folders = [leaseFolder, "/run/systemd/resolve"]
  private static let leaseFolder = "/run/systemd/netif/leases"

  package static func find() -> [ZonedAddress] {
    find(read: read, list: Files.names, isOwn: isOwnAddress)
  }

  /// Blocks briefly. The first source that names a resolver on another host wins.
  static func find(
    read: (_ path: String) -> String?,
    list: (_ folder: String) -> [String], isOwn: (ZonedAddress) -> Bool
  ) -> [ZonedAddress] {
    func addresses(after key: Substring, in paths: [String]) -> [ZonedAddress] {
      paths.flatMap { values(of: [key], in: read($0)) }.compactMap { ZonedAddress($0) }
    }
    func files(in folder: String) -> [String] {
      list(folder).sorted().map { Files.join(folder, $0) }
    }
    var sources = [
      addresses(after: "dhcp4.domain_name_servers", in: files(in: "/run/NetworkManager/devices")),
      addresses(after: "DNS", in: files(in: leaseFolder)),
    ]
    sources += resolvConfPaths.map { addresses(after: "nameserver", in: [$0]) }
    // A portal's router nearly always answers DNS itself.
    let routes = (read("/proc/net/route") ?? "").split(whereSeparator: \.isNewline)
    sources.append(routes.compactMap(defaultGateway))
    func isUsable(_ host: ZonedAddress) -> Bool {
      !host.address.isUnspecified && (host.zone != nil || !host.address.needsZone) && !isOwn(host)
    }
    let usable = sources.map { $0.filter(isUsable) }
    var seen: Set<ZonedAddress> = []
    return Array((usable.first { !$0.isEmpty } ?? []).filter { seen.insert($0).inserted }.prefix(3))
  }

  static func read(_ path: String) -> String? { try? Files.readText(path, limit: 1 << 20) }

  /// The words after these keys, in lines of the form `KEY=a b` or `key a b`, up to a comment.
  static func values(of keys: [Substring], in text: String?) -> [String] {
    (text ?? "").split(whereSeparator: \.isNewline).flatMap { line -> [String] in
      let words = line.split { $0.isWhitespace || $0 == "=" }
      guard let key = words.first, keys.contains(key) else { return [] }
      return words.dropFirst().prefix { !$0.hasPrefix("#") && !$0.hasPrefix(";") }.map(String.init)
    }
  }

  /// A row is the interface, destination, gateway, flags, three counts and the mask.
  private static func defaultGateway(in row: Substring) -> ZonedAddress? {
    let fields = row.split(whereSeparator: \.isWhitespace).map { UInt32($0, radix: 16) }
    guard fields.count > 7, fields[1] == 0, fields[7] == 0 else { return nil }
    return fields[2].map { ZonedAddress(IPAddress(version4: UInt32(bigEndian: $0))) }
  }

  static func isOwnAddress(_ host: ZonedAddress) -> Bool {
    host.address.isLoopback || host.isOnThisHost
  }
}
