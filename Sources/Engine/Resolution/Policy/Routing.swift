import DNSWire
import Filtering
import Forwarding
import Primitives
import Settings

/// Decides where a name goes that neither a record nor a rule has answered.
///
/// It is a class, because calling a method of a large struct copies it.
final class Routing: Sendable {
  enum Destination {
    /// An index into `routes`.
    case route(Int)
    case special(SpecialUse.Zone)
    /// Its upstreams are for another network or other clients.
    case notInForce
    case nowhere

    var route: Int? { if case .route(let index) = self { index } else { nil } }
  }

  /// All that the routing depends on.
  struct Inputs: Equatable {
    let upstreams: [UpstreamSettings]
    let blocksPrivateRelay: Bool
    let localDomain: CompactName?
    let singleLabelNames: SingleLabelNames
    let portal: Portal?
    let network: UInt64
    let dnssec: DNSSECSettings
    /// The groups that upstreams are for.
    private(set) var groups: [String: GroupSet] = [:]

    init(_ settings: Settings, groups: Groups, portal: Portal?, network: UInt64) {
      upstreams = settings.upstreams
      blocksPrivateRelay = settings.blocking.privateRelay
      localDomain = settings.localDomain
      singleLabelNames = settings.singleLabelNames
      self.portal = portal
      self.network = network
      dnssec = settings.dnssec
      for name in upstreams.compactMap(\.when?.group) {
        self.groups[name] = groups.set(named: name)
      }
    }
  }

  private struct MatchDomain {
    var route: Int32
    var nameLength: UInt8
  }

  private struct GroupRoute {
    var group: GroupSet
    var route: Int
  }

  let routes: [Route]
  /// For each route, those that groups take in its place. Empty if no upstream is for a group.
  private let groupRoutes: [[GroupRoute]]
  /// Clients' groups that between them take every route: none, then each one alone.
  private let audiences: [GroupSet]
  private let matchDomains: SuffixMap<MatchDomain>
  /// The routes for every other name. The first that has not expired applies.
  private let defaults: [Int]
  private let specialUse: SuffixMap<SpecialUse.Zone>

  /// The routes that do not get the addresses of names without a dot asked of them.
  private let keepsSingleLabels: [Bool]
  /// Each with whether it gets NXDOMAIN even when no rule blocks it.
  private let optOutNames: SuffixMap<Bool>
  let inputs: Inputs

  init(_ inputs: Inputs) {
    let routes =
      [inputs.portal?.route].compactMap { $0 }
      + inputs.upstreams.routes(on: inputs.network, dnssec: inputs.dnssec)
    self.inputs = inputs
    self.routes = routes
    var matchDomains = SuffixMap<MatchDomain>()
    var groupRoutes = [[GroupRoute]](repeating: [], count: routes.count)
    var general = 0
    for (index, route) in routes.enumerated() {
      guard let name = route.group else {
        general = index
        continue
      }
      guard let group = inputs.groups[name] else { continue }
      groupRoutes[general].append(GroupRoute(group: group, route: index))
    }
    self.groupRoutes = inputs.groups.isEmpty ? [] : groupRoutes
    audiences = [GroupSet()] + inputs.groups.values
    for (index, route) in routes.enumerated() where route.group == nil {
      if route.passesOn, groupRoutes[index].isEmpty { continue }
      for domain in route.domains where !domain.isRoot {
        let match = MatchDomain(route: Int32(index), nameLength: UInt8(domain.count))
        matchDomains.insert(match, for: domain.name)
      }
    }
    self.matchDomains = matchDomains
    defaults = routes.indices.filter { routes[$0].domain.isRoot && routes[$0].group == nil }
    let zones = SpecialUse.zones(
      blockingPrivateRelay: inputs.blocksPrivateRelay, localDomain: inputs.localDomain)
    specialUse = zones
    let nearby = Set(inputs.upstreams.filter(\.mayKnowSingleLabels).map(\.name))
    keepsSingleLabels = routes.map { route in
      let mayKnow = route.isLocalNetwork || route.upstreams.contains(where: nearby.contains)
      return inputs.singleLabelNames == .auto ? !mayKnow : inputs.singleLabelNames == .local
    }
    var optOutNames = SuffixMap<Bool>()
    for name in SpecialUse.optOutNames.compactMap({ Name($0) }) {
      optOutNames.insert(zones.closest(to: name) != nil, for: name)
    }
    self.optOutNames = optOutNames
  }

  func destination(of question: Question, for groups: GroupSet, at now: Instant) -> Destination {
    destination(of: question, matching: route(matching: question.name, for: groups, at: now))
  }

  /// The first half of `destination`, which is all that a look in the cache needs: a special-use
  /// name is never there.
  func route(matching name: @_addressable Name, for groups: GroupSet, at now: Instant) -> Int? {
    guard groupRoutes.isEmpty else { return groupRoute(matching: name, for: groups, at: now) }
    if let match = matchDomains.closest(to: name) { return Int(match.route) }
    return defaults.first { now < routes[$0].expires }
  }

  /// The longest match domain that covers a name and does not pass it on.
  func matchDomain(of name: Name, for groups: GroupSet) -> Name? {
    guard let match = closestMatch(to: name, for: groups) else { return nil }
    return Name(wire: name.span.extracting(last: Int(match.nameLength)))
  }

  /// The first route that some client's question takes and that `isWanted`.
  func route(of question: Question, at now: Instant, where isWanted: (Route) -> Bool) -> Int? {
    for groups in audiences {
      let route = destination(of: question, for: groups, at: now).route
      if let route, isWanted(routes[route]) { return route }
    }
    return nil
  }

  /// The second half. A match domain takes even a special-use name.
  func destination(of question: @_addressable Question, matching route: Int?) -> Destination {
    if let route, !routes[route].domain.isRoot { return destination(on: route) }
    if let zone = specialUse.closest(to: question.name) {
      guard let route, routes[route].isLocalNetwork, zone.use == .privateZone else {
        return .special(zone)
      }
    }
    guard let route else { return .nowhere }
    // Other types are left alone: they are how a validator asks about a top-level domain.
    if question.name.isSingleLabel, keepsSingleLabels[route],
      question.type == .a || question.type == .aaaa || question.type == .https
    {
      return .special(SpecialUse.Zone(use: .singleLabel, nameLength: question.name.count))
    }
    return destination(on: route)
  }

  /// Whether only NXDOMAIN blocks this name, because a client reads anything else as permission.
  /// A rule for some types only, such as one against AAAA, is not meant to turn Private Relay off.
  func isOptOut(_ name: @_addressable Name, _ dependence: TypeDependence) -> Bool {
    optOutNames[exactly: name].map { $0 || dependence == .none } ?? false
  }

  /// The scope of a route's cache keys. Nothing is stored under that of a route that does not cache.
  func cacheScope(of route: Int?) -> UInt64 { route.flatMap { routes[$0].cacheScope } ?? 0 }

  /// What the log and `explain` say of a name that takes a route, if they have nothing else to say.
  func cause(of route: Int) -> Cause { routes[route].isLocalNetwork ? .portal : .none }

  /// Whether private addresses are expected of a route, and so are no sign of DNS rebinding.
  func allowsPrivateAddresses(_ route: Int) -> Bool {
    routes[route].isLocalNetwork || !routes[route].domain.isRoot
  }

  /// Whether a name is cached under this scope, once the routes that expire have done so.
  func caches(_ question: Question, under scope: UInt64) -> Bool {
    route(of: question, at: .distantFuture - .seconds(1)) { $0.cacheScope == scope } != nil
  }

  private func destination(on route: Int) -> Destination {
    routes[route].upstreams.isEmpty ? .notInForce : .route(route)
  }

  @inline(never)
  private func groupRoute(matching name: @_addressable Name, for groups: GroupSet, at now: Instant)
    -> Int?
  {
    if let match = closestMatch(to: name, for: groups) {
      return route(inPlaceOf: Int(match.route), for: groups)
    }
    guard let general = defaults.first(where: { now < routes[$0].expires }) else { return nil }
    return route(inPlaceOf: general, for: groups)
  }

  private func closestMatch(to name: @_addressable Name, for groups: GroupSet) -> MatchDomain? {
    matchDomains.closest(to: name) { match, _ in
      !routes[route(inPlaceOf: Int(match.route), for: groups)].passesOn
    }
  }

  /// A client in several groups takes the route of the upstream that is listed first.
  private func route(inPlaceOf general: Int, for groups: GroupSet) -> Int {
    guard !groupRoutes.isEmpty else { return general }
    return groupRoutes[general].first { groups.includes($0.group) }?.route ?? general
  }
}

extension UpstreamSettings {
  /// Whether it may be a router or an office's server, which know their machines by one label.
  fileprivate var mayKnowSingleLabels: Bool {
    !transport.isEncrypted || knownAddresses.contains { $0.isPrivate || $0.isSharedAddressSpace }
  }
}

extension UpstreamError {
  static var notInForce: Self {
    Self(
      "not_in_force", .query, "this name's upstream is for another network or group",
      code: .noReachableAuthority)
  }
}
