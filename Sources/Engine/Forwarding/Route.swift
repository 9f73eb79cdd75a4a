import DNSWire
import Primitives
import Settings

/// The upstreams that answer for some domains, and the terms on which their answers are used.
package struct Route: Hashable, Sendable {
  /// The match domains, or only the root for a route that takes every other name.
  package let domains: [CompactName]
  /// The shortest of `domains`, which probes ask about.
  package let domain: Name
  /// The upstreams' names, in the configuration's order. With none, no upstream is in force for it.
  package let upstreams: [String]
  /// Every upstream that has these domains, whether in force or not.
  package fileprivate(set) var candidates: [String] = []
  /// The group whose clients take it in place of the last route without a group before it.
  package fileprivate(set) var group: String?
  /// Whether it has no upstream, and leaves its names to the next shorter match.
  package fileprivate(set) var passesOn = false
  /// What its answers are cached under, or nil if they are not cached. It is a digest of the
  /// servers, of the network if they depend on it, and of the DNSSEC settings, so answers outlast
  /// any other change.
  package let cacheScope: UInt64?
  /// When the route stops applying.
  package let expires: Instant
  /// Whether these are the resolvers of the network that the host is on. They may know names in
  /// private zones, and give private addresses.
  package let isLocalNetwork: Bool
  /// Whether its expired answers may be served. One upstream that forbids it is enough, because the
  /// cache does not note which of them answered.
  package let servesStale: Bool
  package let id: ID

  package init(
    domains: [CompactName], upstreams: [String], cacheScope: UInt64?,
    expires: Instant = .distantFuture, isLocalNetwork: Bool = false, servesStale: Bool = true
  ) {
    self.domains = domains
    domain = domains.min { $0.count < $1.count }?.name ?? .root
    self.upstreams = upstreams
    self.cacheScope = cacheScope
    self.expires = expires
    self.isLocalNetwork = isLocalNetwork
    self.servesStale = servesStale
    let terms = [UInt8]("\(upstreams) \(domain.isRoot) \(isLocalNetwork)".utf8)
    id = ID(digest: SeededHash(seed: cacheScope ?? 0)(terms.span))
  }
}

extension Route {
  /// Names a route for as long as its servers stay the same, whatever else a new policy changes.
  package struct ID: Hashable, Sendable {
    fileprivate let digest: UInt64
  }
}

/// What a cache scope depends on, beside the servers.
private struct ScopeTerms {
  var network: UInt64
  var dnssec: DNSSECSettings
}

/// What the domains of one route have in common.
private struct RouteKey: Hashable {
  struct Member: Hashable {
    var index: Int
    var isInForce: Bool
  }

  var members: [Member]
  var isDefault: Bool
}

extension UpstreamSettings {
  /// Whether its answers may hold on one network only: a router, a VPN's resolver, or whatever
  /// answers in clear text at that address. A match domain's server may turn out to be any of these.
  fileprivate var dependsOnNetwork: Bool {
    when != nil || !transport.isEncrypted
      || (knownAddresses.isEmpty && !matchDomains.allSatisfy(\.isRoot))
      || knownAddresses.contains {
        ($0.isPrivate && !$0.isLoopback) || $0.isSharedAddressSpace
      }
  }

  /// What its answers depend on. Its name and its trust do not change them. Its conditions may, since a
  /// server can tell groups apart by their certificates, and networks by their addresses.
  fileprivate var source: String {
    let server = "\(url) \(addresses.map(\.description).sorted())"
    guard when != nil || followsNetwork else { return server }
    return "\(server) \(when.json.text) \(networkMatch?.identity ?? 0)"
  }
}

extension [UpstreamSettings] {
  /// One route for the match domains that have the same upstreams, and one for the root, each followed
  /// by those for groups. `network` stands for the network that the host is on.
  package func routes(on network: UInt64 = 0, dnssec: DNSSECSettings = DNSSECSettings()) -> [Route]
  {
    var domains: [CompactName] = []
    var members: [CompactName: [RouteKey.Member]] = [:]
    func add(_ member: RouteKey.Member, to domain: CompactName) {
      if members[domain] == nil { domains.append(domain) }
      guard members[domain]?.last?.index != member.index else { return }
      members[domain, default: []].append(member)
    }
    for (index, upstream) in enumerated() {
      let member = RouteKey.Member(index: index, isInForce: upstream.isInForce)
      for domain in upstream.routedDomains { add(member, to: domain) }
      for domain in upstream.networkMatch?.withheld ?? [] {
        add(RouteKey.Member(index: index, isInForce: false), to: domain)
      }
    }
    var keys: [RouteKey] = []
    var shared: [RouteKey: [CompactName]] = [:]
    for domain in domains {
      let key = RouteKey(members: members[domain] ?? [], isDefault: domain.isRoot)
      if shared[key] == nil { keys.append(key) }
      shared[key, default: []].append(domain)
    }
    let terms = ScopeTerms(network: network, dnssec: dnssec)
    return keys.flatMap { routes(for: shared[$0] ?? [], key: $0, on: terms) }
  }

  /// Upstreams whose conditions hold replace those without any, and a group's replace both: a filtered
  /// upstream that shared a route with another would filter only some of the time.
  private func routes(for domains: [CompactName], key: RouteKey, on terms: ScopeTerms) -> [Route] {
    let candidates = key.members.map { self[$0.index] }
    let inForce = key.members.filter(\.isInForce).map { self[$0.index] }
    let conditional = inForce.filter { $0.when != nil && $0.when?.group == nil }
    let general = conditional.isEmpty ? inForce.filter { $0.when == nil } : conditional
    var routes = [general.route(for: domains, on: terms)]
    routes[0].passesOn =
      general.isEmpty && !key.isDefault && candidates.allSatisfy { $0.otherwise == .next }
    for group in inForce.compactMap(\.when?.group)
    where !routes.contains(where: { $0.group == group }) {
      var route = inForce.filter { $0.when?.group == group }.route(for: domains, on: terms)
      route.group = group
      routes.append(route)
    }
    let names = candidates.map(\.name)
    for index in routes.indices { routes[index].candidates = names }
    return routes
  }

  private func route(for domains: [CompactName], on terms: ScopeTerms) -> Route {
    let text = [UInt8](map(\.source).sorted().joined(separator: "\n").utf8)
    let seed = contains(where: \.dependsOnNetwork) ? terms.network : 0
    let scope = SeededHash(seed: seed)(text.span) ^ terms.dnssec.digest(within: domains)
    return Route(
      domains: domains, upstreams: map(\.name), cacheScope: isEmpty ? nil : scope,
      servesStale: allSatisfy(\.servesStale))
  }
}
