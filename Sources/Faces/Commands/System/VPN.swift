import Control
import DNSWire
import Platform
import Primitives
import Settings

/// A tunnel that is up, and that a network manager has a resolver on record for.
struct VPN {
  static let advice =
    "If you use a VPN with names of its own, add this to \"upstreams\", with its interface:\n"
    + entry(interface: "tun*", domains: [])

  let interface: NetworkInterface
  let domains: [Name]

  /// Blocks for a moment.
  static func all() -> [VPN] {
    let interfaces = (try? NetworkInterface.all()) ?? []
    let records = InterfaceRecord.all(of: interfaces, bus: BusRecords(asking: ()))
    return interfaces.compactMap { interface in
      guard interface.isTunnel, let record = records[interface.index], !record.resolvers.isEmpty
      else { return nil }
      return VPN(interface: interface, domains: record.domains.map(\.name))
    }
  }

  var claimsEveryName: Bool { domains.contains(where: \.isRoot) }

  /// What to add, unless the settings have its names already.
  func warning(under settings: Settings, isBehindResolved: Bool) -> String? {
    let named = domains.filter { !$0.isRoot }
    let isRouted = settings.upstreams.contains { upstream in
      upstream.when?.interface.map(interface.matches) == true
        && (upstream.learnsDomains || upstream.isGeneral || named.isEmpty)
    }
    if isRouted || (!named.isEmpty && named.allSatisfy(settings.covers)) { return nil }
    let consequence =
      isBehindResolved
      ? "systemd-resolved finds them while it is up, but while it is down they go to the public upstreams."
      : "They will go to the public upstreams, and not resolve."
    let list = named.isEmpty ? ["YOUR-DOMAIN"] : []
    return "Warning: no upstream has the names of the VPN on \(interface.name.printable). "
      + "\(consequence) Add this to \"upstreams\":\n"
      + Self.entry(interface: interface.name, domains: list)
  }

  private static func entry(interface: String, domains: [String]) -> String {
    let list = (["learned"] + domains).joined(separator: ", ")
    return "  - {url: network, match_domains: [\(list)], when: {interface: \(interface.json.text)}}"
  }
}
