import Platform
import Primitives
import TextTools

/// What systemd-resolved and NetworkManager say of each interface over D-Bus. Their files will not do:
/// only resolved may read its own, and NetworkManager's hold nothing but DHCP leases.
package struct BusRecords: Equatable, Sendable {
  /// By the index of the interface.
  package var resolved: [UInt32: InterfaceRecord] = [:]
  /// By its name.
  package var networkManager: [String: InterfaceRecord] = [:]

  package init() {}

  /// Blocks, for two seconds at most for each service that runs. Their own tools save every other host
  /// from loading a D-Bus library.
  package init(asking: Void) {
    let resolver = [
      "busctl", "--json=short", "--auto-start=no", "call", "org.freedesktop.resolve1",
      "/org/freedesktop/resolve1", "org.freedesktop.DBus.Properties", "GetAll", "s",
      "org.freedesktop.resolve1.Manager",
    ]
    // NetworkManager's summary of DNS goes stale once it has a global server, so ask its devices.
    let manager = [
      "nmcli", "--terse", "--escape", "no", "--fields",
      "GENERAL.IP-IFACE,IP4.DNS,IP4.DOMAIN,IP4.SEARCHES,IP6.DNS,IP6.DOMAIN,IP6.SEARCHES", "device",
      "show",
    ]
    self.init(
      resolved: Self.output(of: resolver, ifPresent: "/run/systemd/resolve"),
      networkManager: Self.output(of: manager, ifPresent: "/run/NetworkManager"))
  }

  /// Reads what `busctl` and `nmcli` print.
  package init(resolved: String, networkManager: String) {
    let reply = try? JSON(parsing: Array(resolved.utf8))
    add(properties: reply?.rows.first ?? .null)
    add(devices: networkManager)
  }

  private mutating func add(properties resolver: JSON) {
    // A row has the interface, the family, the address's bytes, the port or 0, and a TLS name.
    for row in resolver["DNSEx"].rows.compactMap(\.array) where row.count >= 4 {
      let bytes = (row[2].array ?? []).compactMap { $0.integer.flatMap { UInt8(exactly: $0) } }
      guard let index = row[0].integer.flatMap({ UInt32(exactly: $0) }),
        let address = IPAddress(bytes: bytes.span),
        let port = row[3].integer.flatMap({ UInt16(exactly: $0) })
      else { continue }
      let endpoint = Endpoint(address, port: port == 0 ? 53 : port)
      resolved[index, default: InterfaceRecord()].resolvers.append(endpoint)
    }
    // A row has the interface, the domain, and whether that is only for routing.
    for row in resolver["Domains"].rows.compactMap(\.array) where row.count >= 2 {
      guard let index = row[0].integer.flatMap({ UInt32(exactly: $0) }), let name = row[1].string
      else { continue }
      let domains = InterfaceRecord(resolvers: [], domains: [name]).domains
      resolved[index, default: InterfaceRecord()].domains += domains
    }
  }

  /// The lines are like `IP4.DNS[1]:10.0.0.1`, after one that names the interface.
  private mutating func add(devices text: String) {
    var name = ""
    for line in text.split(whereSeparator: \.isNewline) {
      let key = line.prefix { $0 != ":" }
      let value = String(line.dropFirst(key.count + 1))
      switch key.dropFirst("IP4.".count).prefix(while: { $0 != "[" }) {
      case "DNS":
        let found = InterfaceRecord(resolvers: [value], domains: []).resolvers
        networkManager[name, default: InterfaceRecord()].resolvers += found
      case "DOMAIN", "SEARCHES":
        let found = InterfaceRecord(resolvers: [], domains: [value]).domains
        networkManager[name, default: InterfaceRecord()].domains += found
      default: if key == "GENERAL.IP-IFACE" { name = value }
      }
    }
  }

  /// Empty unless the command succeeds, because half a line could be taken for a domain. It gets none
  /// of pinion's environment, whose PATH may be anyone's and whose NOTIFY_SOCKET is not for it.
  private static func output(of command: [String], ifPresent folder: String) -> String {
    guard Files.status(of: folder) != nil else { return "" }
    let prefix = ["-i", "PATH=/usr/bin:/bin", "timeout", "--signal=KILL", "2"]
    let outcome = try? ChildProcess.run("/usr/bin/env", prefix + command)
    guard let outcome, outcome.status == 0 else { return "" }
    return outcome.output
  }
}

extension JSON {
  /// The items of a D-Bus value, which `busctl` wraps with its type.
  fileprivate var rows: [JSON] { self["data"].array ?? [] }
}
