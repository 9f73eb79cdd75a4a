import DNSWire
import Platform
import Primitives
import Resolution
import Settings
import TextTools

// Decides which upstreams are in force. It depends on nothing but the settings and this value.
extension HostNetwork {
  /// The names of one label that offices use, and that nobody can register (RFC 6762, appendix G).
  private static let privateTopLevelDomains = [
    "intranet", "private", "corp", "home", "localdomain",
  ]

  /// The upstreams, each with its `networkMatch` and, for `url: network`, its addresses.
  package func upstreams(of settings: Settings) -> [UpstreamSettings] {
    settings.upstreams.map { $0.followsNetwork ? matching($0, in: settings) : $0 }
  }

  /// Adds what the upstreams have now learned to the history.
  package mutating func updateHistory(under settings: Settings) {
    history.update(with: upstreams(of: settings))
  }

  private func matching(_ configured: UpstreamSettings, in settings: Settings) -> UpstreamSettings {
    var upstream = configured
    var match = NetworkMatch()
    do throws(Failure) {
      var reasons: [String] = []
      var interface: NetworkInterface?
      if let pattern = upstream.when?.interface {
        let chosen = try self.interface(matching: pattern, for: upstream)
        interface = chosen
        reasons.append("\(chosen.name.printable) is up")
        if upstream.learnsDomains { learn(from: chosen, in: settings, into: &match) }
      }
      if let gateway = upstream.when?.gateway {
        try check(gateway)
        reasons.append("the gateway is \(gateway)")
      }
      if upstream.usesNetworkResolver {
        let found = try resolvers(of: interface)
        upstream.addresses = found.map(\.host)
        upstream.url.explicitPort = found[0].port == 53 ? nil : found[0].port
        let list = upstream.addresses.map(\.description).joined(separator: ", ")
        reasons.append("the network's resolver is \(list)")
      }
      match.holds = true
      match.reason = reasons.joined(separator: ", and ")
      match.interface = interface?.name
      match.identity = identity(of: interface)
    } catch { match.reason = error.message }
    if upstream.learnsDomains, let pattern = upstream.when?.interface {
      let current = (upstream.matchDomains + match.learned).map(\.name)
      match.withheld = history[pattern].filter { domain in
        !current.contains(where: domain.name.isWithin)
          && !settings.upstreams.contains { $0.claims(domain.name) }
      }
    }
    upstream.networkMatch = match
    return upstream
  }

  /// Of several that match, the one with the best route to the upstream, or else one that has a
  /// resolver on record, or else the oldest.
  private func interface(matching pattern: String, for upstream: UpstreamSettings) throws(Failure)
    -> NetworkInterface
  {
    func rank(_ interface: NetworkInterface) -> (Int, Int) {
      let route = upstream.knownAddresses.compactMap(interface.routeLength).max() ?? 0
      return (route, records[interface.index]?.resolvers.isEmpty == false ? 1 : 0)
    }
    let candidates = interfaces.filter { $0.matches(pattern) }
    guard let best = candidates.min(by: { rank($0) > rank($1) }) else {
      throw Failure("no interface \(pattern) is up with an address")
    }
    return best
  }

  private func check(_ wanted: RouteConditions.Gateway) throws(Failure) {
    let gateways = defaultRoutes.map(\.gateway)
    let isThere = gateways.contains {
      wanted == .address($0.address) || wanted == $0.hardwareAddress.map { .hardwareAddress($0) }
    }
    if isThere { return }
    guard let first = gateways.first else { throw Failure("there is no default gateway") }
    let mac = first.hardwareAddress.map { " (\($0))" } ?? ""
    throw Failure("the gateway is \(first.address)\(mac), not \(wanted)")
  }

  /// One to three, all on one port.
  private func resolvers(of interface: NetworkInterface?) throws(Failure) -> [Endpoint] {
    var sources = [resolvers.map { Endpoint($0, port: 53) }]
    if let interface {
      sources = [
        records[interface.index]?.resolvers ?? [],
        sources[0].filter { isInside(interface, $0.address) },
        interface.gateways.map {
          Endpoint(ZonedAddress($0.address, zone: interface.name), port: 53)
        },
      ]
    }
    guard let found = sources.first(where: { !$0.isEmpty }) else {
      throw Failure("\(interface?.name.printable ?? "the network") has handed out no resolver")
    }
    return Array(found.filter { $0.port == found[0].port }.prefix(3))
  }

  /// Whether one of the host's resolvers belongs to an interface, since some VPN clients only write
  /// /etc/resolv.conf. A route alone does not show it: a full tunnel has one to the hotel's public resolver.
  private func isInside(_ interface: NetworkInterface, _ address: IPAddress) -> Bool {
    guard address.isPrivate || address.isSharedAddressSpace, !address.needsZone,
      let length = interface.routeLength(to: address)
    else { return false }
    return interfaces.allSatisfy { $0.routeLength(to: address) ?? 0 <= length }
  }

  private func identity(of interface: NetworkInterface?) -> UInt64 {
    let parts = (interface.map { [$0] } ?? defaultRoutes.map(\.interface)).map {
      "\($0.index) \($0.carrierChanges)"
    }
    let text = [UInt8](parts.joined(separator: " ").utf8)
    return SeededHash(seed: 0)(text.span)
  }

  private func learn(
    from interface: NetworkInterface, in settings: Settings, into match: inout NetworkMatch
  ) {
    for domain in records[interface.index]?.domains ?? [] {
      if !interface.isTunnel {
        match.refused[domain] = "\(interface.name.printable) is not a VPN's interface"
      } else if let objection = objection(to: domain.name, on: interface, in: settings) {
        match.refused[domain] = objection
      } else {
        match.learned.append(domain)
      }
    }
  }

  /// Why an interface may not claim a domain.
  private func objection(to domain: Name, on interface: NetworkInterface, in settings: Settings)
    -> String?
  {
    let text = domain.description
    let isPrivate = Name.privateZones.contains(text) || Self.privateTopLevelDomains.contains(text)
    if domain.isRoot { return "it would take every name" }
    if !isPrivate, text.isPublicSuffix { return "it is a public suffix" }
    if domain.isNeverForwarded(under: settings) { return "it is a special-use name" }
    let others = settings.upstreams.filter { upstream in
      upstream.when?.interface.map(interface.matches) != true
    }
    let owner = others.first { $0.claims(domain) }
    return owner.map { "the upstream \($0.name) has it in match_domains" }
  }
}

extension Settings {
  /// These settings as they apply on the host's network now, for a command. It blocks for a moment.
  package var onCurrentNetwork: Settings {
    var matched = self
    matched.upstreams = HostNetwork(reading: self).upstreams(of: self)
    return matched
  }
}
