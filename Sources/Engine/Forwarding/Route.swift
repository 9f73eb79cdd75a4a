import DNSWire
import Primitives
import Settings

/// The upstreams that answer for some domains, and the terms on which their answers are used.
package struct Route: Hashable, Sendable {
  /// The match domains, or only the root for a route that takes every other name.
  package let domains: [CompactName]
  /// The shortest of `domains`, which probes ask about.
  package let domain: Name
  /// The upstreams' names, in the configuration's order.
  package let upstreams: [String]
  /// What its answers are cached under, or nil if they are not cached. It is a digest of the
  /// servers, and of the network if they depend on it, so answers outlast any other change.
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

/// What the domains of one route have in common.
private struct RouteKey: Hashable {
  /// Indices of upstreams.
  var members: [Int]
  var isDefault: Bool
}

extension UpstreamSettings {
  /// Whether its answers may hold on one network only: a router, a VPN's resolver, or whatever
  /// answers in clear text at that address. A match domain's server may turn out to be any of these.
  fileprivate var dependsOnNetwork: Bool {
    !transport.isEncrypted || (knownAddresses.isEmpty && !matchDomains.allSatisfy(\.isRoot))
      || knownAddresses.contains {
        ($0.isPrivate && !$0.isLoopback) || $0.isSharedAddressSpace
      }
  }
}

extension [UpstreamSettings] {
  /// One route for the match domains that have the same upstreams, and one for the root. `network`
  /// stands for the network that the host is on.
  package func routes(on network: UInt64 = 0) -> [Route] {
    var domains: [CompactName] = []
    var members: [CompactName: [Int]] = [:]
    for (index, upstream) in enumerated() {
      for domain in upstream.matchDomains.isEmpty ? [.root] : upstream.matchDomains {
        if members[domain] == nil { domains.append(domain) }
        if members[domain]?.last != index { members[domain, default: []].append(index) }
      }
    }
    var keys: [RouteKey] = []
    var shared: [RouteKey: [CompactName]] = [:]
    for domain in domains {
      let key = RouteKey(members: members[domain] ?? [], isDefault: domain.isRoot)
      if shared[key] == nil { keys.append(key) }
      shared[key, default: []].append(domain)
    }
    // Names, order and trust are left out: they do not change what these servers answer.
    let servers = map { "\($0.url) \($0.addresses.map(\.description).sorted())" }
    return keys.map { key in
      let text = [UInt8](key.members.map { servers[$0] }.sorted().joined(separator: "\n").utf8)
      let seed = key.members.contains { self[$0].dependsOnNetwork } ? network : 0
      return Route(
        domains: shared[key] ?? [], upstreams: key.members.map { self[$0].name },
        cacheScope: SeededHash(seed: seed)(text.span),
        servesStale: key.members.allSatisfy { self[$0].servesStale })
    }
  }
}
