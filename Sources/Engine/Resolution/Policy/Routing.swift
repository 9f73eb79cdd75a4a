import DNSWire
import Forwarding
import Primitives

/// Decides where a name goes that neither a record nor a rule has answered.
///
/// It is a class, because calling a method of a large struct copies it.
final class Routing: Sendable {
  enum Destination {
    /// An index into `routes`.
    case route(Int)
    case special(SpecialUse.Zone)
    case nowhere

    var route: Int? { if case .route(let index) = self { index } else { nil } }
  }

  private struct MatchDomain {
    var route: Int32
    var nameLength: UInt8
  }

  let routes: [Route]
  private let matchDomains: SuffixMap<MatchDomain>
  /// The routes for every other name. The first that has not expired applies.
  private let defaults: [Int]
  private let specialUse: SuffixMap<SpecialUse.Zone>

  init(_ routes: [Route], blocksPrivateRelay: Bool) {
    self.routes = routes
    var matchDomains = SuffixMap<MatchDomain>()
    for (index, route) in routes.enumerated() {
      for domain in route.domains where !domain.isRoot {
        let match = MatchDomain(route: Int32(index), nameLength: UInt8(domain.count))
        matchDomains.insert(match, for: domain.name)
      }
    }
    self.matchDomains = matchDomains
    defaults = routes.indices.filter { routes[$0].domain.isRoot }
    specialUse = SpecialUse.zones(blockingPrivateRelay: blocksPrivateRelay)
  }

  func destination(of name: Name, at now: Instant) -> Destination {
    destination(of: name, matching: route(matching: name, at: now))
  }

  /// The first half of `destination`, which is all that a look in the cache needs: a special-use
  /// name is never there.
  func route(matching name: @_addressable Name, at now: Instant) -> Int? {
    if let match = matchDomains.closest(to: name) { return Int(match.route) }
    return defaults.first { now < routes[$0].expires }
  }

  /// The longest match domain that covers a name.
  func matchDomain(of name: Name) -> Name? {
    guard let match = matchDomains.closest(to: name) else { return nil }
    return Name(wire: name.span.extracting(last: Int(match.nameLength)))
  }

  /// The second half. A match domain takes even a special-use name.
  func destination(of name: @_addressable Name, matching route: Int?) -> Destination {
    if let route, !routes[route].domain.isRoot { return .route(route) }
    if let zone = specialUse.closest(to: name) {
      guard let route, routes[route].isLocalNetwork, zone.use == .privateZone else {
        return .special(zone)
      }
    }
    return route.map { .route($0) } ?? .nowhere
  }

  /// The scope of a route's cache keys. Nothing is stored under that of a route that does not cache.
  func cacheScope(of route: Int?) -> UInt64 { route.flatMap { routes[$0].cacheScope } ?? 0 }

  /// What the log and `explain` say of a name that takes a route, if they have nothing else to say.
  func cause(of route: Int) -> Cause { routes[route].isLocalNetwork ? .portal : .none }

  /// Whether private addresses are expected of a route, and so are no sign of DNS rebinding.
  func allowsPrivateAddresses(_ route: Int) -> Bool {
    routes[route].isLocalNetwork || !routes[route].domain.isRoot
  }

  /// The scope that a name is cached under once the routes that expire have done so, if it has one.
  func lastingCacheScope(of name: Name) -> UInt64? {
    destination(of: name, at: .distantFuture - .seconds(1)).route.flatMap { routes[$0].cacheScope }
  }
}
