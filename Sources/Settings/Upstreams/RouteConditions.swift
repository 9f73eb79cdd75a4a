import DNSWire
import Primitives

/// An upstream's `when`. All that are given must hold.
package struct RouteConditions: Hashable, Sendable {
  package enum Gateway: Hashable, Sendable {
    case address(IPAddress)
    case hardwareAddress(HardwareAddress)
  }

  /// A pattern as in the shell, for an interface that is up and has an address.
  package var interface: String?
  package var gateway: Gateway?
  package var group: String?

  package init(interface: String? = nil, gateway: Gateway? = nil, group: String? = nil) {
    self.interface = interface
    self.gateway = gateway
    self.group = group
  }
}

/// What becomes of an upstream's names while it is not in force.
package enum Otherwise: String, CaseIterable, Sendable {
  /// SERVFAIL, and they are sent nowhere.
  case fail
  /// The next shorter match takes them.
  case next
}

/// What the host's network makes of an upstream that follows it.
package struct NetworkMatch: Hashable, Sendable {
  package var holds = false
  /// Why it holds or does not, as a clause.
  package var reason = ""
  /// The only interface that its queries may leave through.
  package var interface: String?
  /// Stands for one time that its interface is connected. Connections and cached answers end with it.
  package var identity: UInt64 = 0
  /// The match domains that the interface has taught it.
  package var learned: [CompactName] = []
  /// Domains that it had learned and now lacks. They get what `otherwise` says.
  package var withheld: [CompactName] = []
  /// Domains that the interface claims and may not have, each with the reason.
  package var refused: [CompactName: String] = [:]

  package init() {}

  /// Only the part that a connection depends on.
  package var path: NetworkMatch {
    var path = NetworkMatch()
    path.interface = interface
    path.identity = identity
    return path
  }
}

extension RouteConditions.Gateway: CustomStringConvertible {
  package init?(_ text: String) {
    if let address = HardwareAddress(text) {
      self = .hardwareAddress(address)
    } else if let address = IPAddress(ignoringZone: text) {
      self = .address(address)
    } else {
      return nil
    }
  }

  package var description: String {
    switch self {
    case .address(let address): address.description
    case .hardwareAddress(let address): address.description
    }
  }
}

extension RouteConditions: JSONConvertible {
  /// As in the configuration.
  package var json: JSON {
    let all: JSON = ["interface": interface, "gateway": gateway?.description, "group": group]
    return all.withoutNulls
  }
}

extension WebAddress {
  /// `url: network`: the resolver that the network handed out.
  package static let network = WebAddress(scheme: "network", host: "")
}

extension CompactName {
  /// The word in `match_domains` that stands for an interface's own domains.
  package static let learned = CompactName(Name("learned") ?? .root)
}

extension UpstreamSettings {
  package var usesNetworkResolver: Bool { url.scheme == WebAddress.network.scheme }
  package var learnsDomains: Bool { matchDomains.contains(.learned) }

  /// Whether it takes the names that no match domain covers.
  package var isGeneral: Bool { matchDomains.isEmpty || matchDomains.contains(where: \.isRoot) }

  /// Whether the host's network decides if it is in force.
  package var followsNetwork: Bool {
    usesNetworkResolver || when?.interface != nil || when?.gateway != nil
  }

  /// Whether it may be asked, by its group if it has one. One that follows the network is not in force
  /// until it has been matched against that.
  package var isInForce: Bool { !followsNetwork || networkMatch?.holds == true }

  /// Whom it is for, or why it is not in force, as a clause. Nil if it has no conditions.
  package var conditionsReason: String? {
    let clients = isInForce ? when?.group.map { "only for the group \($0)" } : nil
    let clauses = [networkMatch?.reason, clients].compactMap { $0 }
    return clauses.isEmpty ? nil : clauses.joined(separator: ", and ")
  }

  /// The domains that it answers for, with those that it has learned.
  package var routedDomains: [CompactName] {
    guard !matchDomains.isEmpty else { return [.root] }
    guard when?.interface != nil else { return matchDomains }
    return matchDomains.filter { $0 != .learned } + (networkMatch?.learned ?? [])
  }

  /// Whether the user has given it this domain, or one above it other than the root.
  package func claims(_ domain: Name) -> Bool {
    matchDomains.contains { !$0.isRoot && domain.isWithin($0.name) }
  }

  func checkConditions() throws(InvalidSetting) {
    if usesNetworkResolver, isGeneral {
      throw InvalidSetting(
        "the network's resolver is clear text and could be anyone's, so it cannot have every name. "
          + "Give it match_domains, such as [lan].")
    }
    if usesNetworkResolver, !addresses.isEmpty {
      throw InvalidSetting(
        "the network supplies this resolver's addresses. Remove the key, or write udp://ADDRESS.",
        at: ["addresses"])
    }
    if learnsDomains, when?.interface == nil {
      throw InvalidSetting(
        "only a VPN's interface can teach domains. Add when: {interface: NAME}.",
        at: ["match_domains"])
    }
    if otherwise != nil, when == nil, !usesNetworkResolver {
      throw InvalidSetting(
        "this upstream is always in force. Add \"when\", or remove the key.", at: ["otherwise"])
    }
  }
}

extension Settings {
  func checkRouteConditions() throws(InvalidSetting) {
    let groupNames = groups.map(\.name)
    for (index, upstream) in upstreams.enumerated() {
      if let group = upstream.when?.group, !groupNames.contains(group) {
        let remedy = groupNames.suggestion(for: group) ?? " Add it to \"groups\"."
        throw InvalidSetting(
          "the upstream \(upstream.name) is for the group \(group.quoted), which does not exist.\(remedy)",
          at: ["upstreams", "\(index)", "when"])
      }
      if let objection = objectionToInterface(of: upstream) {
        throw InvalidSetting(objection, at: ["upstreams", "\(index)"])
      }
    }
    if let host = bootstrapHosts.first(where: mustStayOnInterface) {
      throw InvalidSetting(
        "the bootstrap would send \(host) outside the network that it belongs to. "
          + "Give that upstream \"addresses\", or that proxy by its address.", at: ["upstreams"])
    }
    if bootstrap.contains(where: { $0.when != nil || $0.usesNetworkResolver }) {
      throw InvalidSetting(
        "\"when\" and \"network\" work only in upstreams. Remove them here.", at: ["bootstrap"])
    }
  }

  /// Why an upstream could never be reached through its interface. A proxy inside the VPN can be.
  private func objectionToInterface(of upstream: UpstreamSettings) -> String? {
    guard let interface = upstream.when?.interface, interface != "lo" else { return nil }
    let rule = "the upstream \(upstream.name) connects only through \(interface)"
    guard let proxy = proxy(for: upstream)?.url else {
      guard upstream.isOnLoopback else { return nil }
      return "\(rule), so it cannot reach a server on this host. Remove \"interface\"."
    }
    guard proxy.address?.isLoopback == true || proxy.host == "localhost" else { return nil }
    return "\(rule), so it cannot reach the proxy \(proxy.origin) on this host. "
      + "Give this upstream proxy: \"\"."
  }

  /// Whether a host's name is, or may turn out to be, one that only a VPN may see.
  package func mustStayOnInterface(_ host: String) -> Bool {
    guard let name = Name(host) else { return false }
    return upstreams.contains { owner in
      if owner.learnsDomains, owner.url.host == host { return true }
      return owner.when?.interface != nil && owner.otherwise != .next && owner.claims(name)
    }
  }
}
