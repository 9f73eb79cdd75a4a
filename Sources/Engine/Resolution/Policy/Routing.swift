import DNSWire
import OpenSSL
import Primitives
import Settings

/// The upstreams that share a match domain.
package struct Route: Hashable, Sendable {
  /// The root for the route that takes every other name.
  package var domain: Name
  /// Their names, in the configuration's order.
  package var upstreams: [String]
  /// Equal while the same servers answer, so that their cached answers stay good.
  package var fingerprint: UInt64

  package init(domain: Name, upstreams: [String], fingerprint: UInt64) {
    self.domain = domain
    self.upstreams = upstreams
    self.fingerprint = fingerprint
  }
}

/// A time in which the network's own resolvers stand in for the default route.
package struct Portal: Hashable, Sendable {
  package var upstreams: [String]
  package var until: Instant

  package init(upstreams: [String], until: Instant) {
    self.upstreams = upstreams
    self.until = until
  }
}

/// Decides where a name goes that neither a record nor a rule has answered.
package struct Routing: Sendable {
  enum Destination {
    /// An index into `routes`.
    case route(Int)
    case special(SpecialUse.Zone)
    case nowhere
  }

  /// With the portal's last, if there is one.
  private(set) var routes: [Route]
  private let portal: Portal?
  private let matchDomains: SuffixMap<Int>
  private let defaultRoute: Int?
  private let specialUse: SuffixMap<SpecialUse.Zone>
  /// The label that marks this process's loop probes.
  private let loopMarker: String

  package init(
    _ routes: [Route], portal: Portal? = nil, blocksPrivateRelay: Bool = false,
    loopMarker: UInt64 = 0
  ) {
    self.routes = routes
    self.portal = portal
    self.loopMarker = loopMarker.padded(to: 16, radix: 16)
    let specific = routes.enumerated().filter { !$0.element.domain.isRoot }
    matchDomains = SuffixMap(Dictionary(specific.map { ($1.domain, $0) }) { first, _ in first })
    defaultRoute = routes.firstIndex(where: \.domain.isRoot)
    specialUse = SpecialUse.zones(blockingPrivateRelay: blocksPrivateRelay)
    if let portal {
      self.routes.append(Route(domain: .root, upstreams: portal.upstreams, fingerprint: 0))
    }
  }

  func isPortalOpen(at now: Instant) -> Bool { portal.map { now < $0.until } ?? false }
  func isPortal(_ route: Int) -> Bool { portal != nil && route == routes.count - 1 }
  func hasMatchDomain(for name: Name) -> Bool { matchDomains.closest(to: name) != nil }

  /// A matched name never goes elsewhere, not even through the portal.
  func destination(of name: Name, isPortalOpen: Bool = false) -> Destination {
    if let route = matchDomains.closest(to: name) { return .route(route) }
    if let zone = specialUse.closest(to: name), !isPortalOpen || zone.use != .privateZone {
      return .special(zone)
    }
    return isPortalOpen ? .route(routes.count - 1) : defaultRoute.map { .route($0) } ?? .nowhere
  }

  /// Nil for a name that is not forwarded.
  func fingerprint(for name: Name) -> UInt64? {
    if case .route(let index) = destination(of: name) { routes[index].fingerprint } else { nil }
  }

  /// A name that only this process has a record for. An upstream that returns that record got it
  /// by asking this process, and so is part of a loop.
  func loopProbe(below domain: Name) -> LocalRecord? {
    let text = RecordData(type: .txt, bytes: [4] + "loop".utf8)
    return Name("\(loopMarker).pinion-loop.\(domain.isRoot ? "" : domain.description)")
      .map { LocalRecord($0, text, ttl: 0) }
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
        domain: domain, upstreams: group.map(\.name), fingerprint: SeededHash(seed: 0)(text.span))
    }
  }
}
