import DNSWire
import Primitives
import Settings

/// The upstreams that answer for a domain, and the terms on which their answers are used.
package struct Route: Hashable, Sendable {
  /// The match domain, or the root for a route that takes every other name.
  package let domain: Name
  /// The upstreams' names, in the configuration's order.
  package let upstreams: [String]
  /// What its answers are cached under, or nil if they are not cached. It is a digest of the
  /// servers, so answers outlast any change that leaves those the same.
  package let cacheScope: UInt64?
  /// When the route stops applying.
  package let expires: Instant
  /// Whether these are the resolvers of the network that the host is on. They may know names in
  /// private zones, and give private addresses.
  package let isLocalNetwork: Bool
  package let id: ID

  package init(
    domain: Name, upstreams: [String], cacheScope: UInt64?, expires: Instant = .distantFuture,
    isLocalNetwork: Bool = false
  ) {
    self.domain = domain
    self.upstreams = upstreams
    self.cacheScope = cacheScope
    self.expires = expires
    self.isLocalNetwork = isLocalNetwork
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

extension [UpstreamSettings] {
  /// One route for each match domain, with the upstreams that share it.
  package var routes: [Route] {
    var domains: [Name] = []
    var members: [Name: [UpstreamSettings]] = [:]
    for upstream in self {
      for domain in upstream.matchDomains.isEmpty ? [.root] : upstream.matchDomains {
        if members[domain] == nil { domains.append(domain) }
        if members[domain]?.last != upstream { members[domain, default: []].append(upstream) }
      }
    }
    return domains.map { domain in
      let group = members[domain] ?? []
      // Names, order and trust are left out: they do not change what these servers answer.
      let servers = group.map { "\($0.url) \($0.addresses.map(\.description).sorted())" }.sorted()
      let text = [UInt8](servers.joined(separator: "\n").utf8)
      return Route(
        domain: domain, upstreams: group.map(\.name), cacheScope: SeededHash(seed: 0)(text.span))
    }
  }
}
