import Configuration
import DNSWire
import Filtering
import Platform
import Primitives
import Resolution
import Settings
import Trust
import Upstreams

/// Everything that changes while pinion runs. It is a value, and nothing here does I/O.
package struct State: Sendable {
  package enum Change: Sendable {
    /// New settings, with all that had to be read for them. A restore brings manual rules too.
    case reload(LoadedSettings, AdminCredentials, Filter, PinBundle?, rules: [ManualRule]? = nil)
    case filter(Filter)
    case admin(AdminCredentials)
    case pinBundle(PinBundle?)
    case network(NetworkState)
    case hostNetwork(HostNetwork)
    /// The host has woken from sleep, perhaps on another network that looks the same.
    case resumed
    /// The wall clock has been set, so the saved rules end at other times of day.
    case clockSet
    case addRule(ManualRule)
    case removeRules(ManualRule.Target, ManualRule.Scope)
    case pause(Pause)
    /// The end of one device's pause, or of every pause.
    case resume(ClientMatcher?)
    /// The manual rules and pauses that all replicas have made. Together they may pass one replica's limits.
    case shared([ManualRule], [Pause])
    case neighbourhood(Neighbourhood)
    case openPortal([Endpoint], Interval)
    case closePortal
    /// Only drops what has expired, as every change does.
    case expire

    /// Whether it outlasts a restart. Pauses and the portal do not, so that a restart always leaves
    /// blocking and encryption on. `Replication` keeps shared pauses.
    var isSaved: Bool {
      switch self {
      case .addRule, .removeRules, .clockSet, .shared: true
      case .reload(_, _, _, _, let rules): rules != nil
      default: false
      }
    }
  }

  /// In domains, of which a service has several. Far more than anyone types. A larger set belongs in a list.
  static let ruleLimit = 10_000
  /// Counted apart, so that they take no room from the others.
  static let selfServiceRuleLimit = 1000
  static let pauseLimit = 256
  /// Long enough for any log-in page, and short enough not to be forgotten.
  static let longestPortal = Interval.hours(1)

  package private(set) var admin: AdminCredentials
  package private(set) var portal: Portal?

  private(set) var loaded: LoadedSettings
  private(set) var filter: Filter
  private(set) var pinBundle: PinBundle?
  private(set) var network: NetworkState
  private var hostNetwork: HostNetwork
  /// The configured upstreams, as they apply on the host's network.
  private(set) var upstreams: [UpstreamSettings]
  package private(set) var neighbourhood: Neighbourhood
  private(set) var resumeCount: UInt64 = 0
  /// The manual rules, oldest first.
  package private(set) var rules: [ManualRule]
  private(set) var pauses: [Pause] = []
  let loopMarker: UInt64

  init(
    _ loaded: LoadedSettings, admin: AdminCredentials = AdminCredentials(), filter: Filter = .empty,
    pinBundle: PinBundle? = nil, network: NetworkState = NetworkState(), rules: [ManualRule] = [],
    neighbourhood: Neighbourhood = Neighbourhood(), hostNetwork: HostNetwork = HostNetwork(),
    loopMarker: UInt64 = 0
  ) {
    self.loaded = loaded
    self.admin = admin
    self.filter = filter
    self.pinBundle = pinBundle
    self.network = network
    self.hostNetwork = hostNetwork
    upstreams = hostNetwork.upstreams(of: loaded.settings)
    self.rules = rules
    self.neighbourhood = neighbourhood
    self.loopMarker = loopMarker
  }

  package var settings: Settings { loaded.settings }
  package var edited: EditedSettings { loaded.edited }

  /// The addresses at which other devices can ask, which is what a router needs to be told.
  package var reachableAddresses: [IPAddress] {
    settings.listen.flatMap { endpoint in
      let bound = endpoint.address
      return bound.isUnspecified
        ? network.addresses.filter { $0.isVersion4 == bound.isVersion4 } : [bound]
    }.filter { !$0.isLoopback && !$0.isLinkLocal }
  }

  package func rules(at now: Instant) -> [ManualRule] {
    rules.filter { $0.expires.map { now < $0 } ?? true }
  }

  package func pauses(at now: Instant) -> [Pause] { pauses.filter { now < $0.until } }

  /// The configured upstreams, with the pins that a bundle has brought.
  package var upstreamsInForce: [UpstreamSettings] {
    forwarding.upstreams.map(\.settingsInForce)
  }

  var forwarding: ForwardingPlan { loaded.forwarding.applying(pinBundle).adopting(upstreams) }

  func warnings(at now: Timestamp) -> [String] {
    loaded.warnings(with: pinBundle, at: now) + orphanWarnings
  }

  /// About manual rules for a group or a configured device that has been renamed or removed.
  var orphanWarnings: [String] {
    let groups = Set(settings.groups.map(\.name))
    let devices = Set(settings.devices.map(\.name))
    let gone = rules.compactMap { rule -> String? in
      if let group = rule.group, !groups.contains(group) { return "the group \(group.quoted)" }
      if case .named(let name) = rule.device, !devices.contains(name) {
        return "the device \(name.description.quoted)"
      }
      return nil
    }
    return Set(gone).sorted().prefix(10).map {
      "Manual rules for \($0) apply to nobody, because nothing has that name now. Make them again for its new name, or remove them."
    }
  }

  /// When an `expire` is next due. What has expired no longer applies anyway.
  var nextExpiry: Instant? {
    (rules.compactMap(\.expires) + pauses.map(\.until) + [portal?.until].compactMap { $0 }).min()
  }

  /// The state after a change. Throws if the change is not valid.
  func applying(_ change: Change, at now: Instant) throws(Failure) -> State {
    var next = self

    next.rules = rules(at: now)
    next.pauses = pauses(at: now)
    if let portal, portal.until <= now { next.portal = nil }
    switch change {
    case .reload(let loaded, let admin, let filter, let pinBundle, let rules):
      next.rules = rules ?? next.rules
      next.loaded = loaded
      next.admin = admin
      next.filter = filter
      next.pinBundle = pinBundle
      next.upstreams = hostNetwork.upstreams(of: loaded.settings)
    case .filter(let filter): next.filter = filter
    case .admin(let admin): next.admin = admin
    case .pinBundle(let bundle): next.pinBundle = bundle
    case .network(let network): next.network = network
    case .hostNetwork(let network):
      next.hostNetwork = network
      next.upstreams = network.upstreams(of: settings)
    case .resumed: next.resumeCount += 1
    case .addRule(let rule): try next.add(rule)
    case .removeRules(let target, let scope):
      next.rules.removeAll { $0.target == target && $0.scope == scope }
    case .pause(let pause): try next.add(pause)
    case .resume(let device): next.pauses.removeAll { device == nil || $0.device == device }
    case .shared(let rules, let pauses):
      next.rules = rules.filter { now < $0.expires ?? .distantFuture }
      next.pauses = pauses.filter { now < $0.until }
    case .neighbourhood(let neighbourhood): next.neighbourhood = neighbourhood
    case .openPortal(let resolvers, let length):
      try next.openPortal(to: resolvers, for: length, at: now)
    case .closePortal: next.portal = nil
    case .expire, .clockSet: break
    }
    return next
  }

  /// Adds a rule in place of others for its target and scope, except that a timed rule leaves a lasting one, which
  /// applies again afterwards.
  private mutating func add(_ rule: ManualRule) throws(Failure) {

    rules.removeAll {
      $0.competes(with: rule) && ($0.expires != nil || rule.expires == nil)
    }
    rules.append(rule)
    try Self.check(rules)
  }

  static func check(_ rules: [ManualRule]) throws(Failure) {
    for case .domain(let domain) in rules.lazy.map(\.target)
    where domain.bytes.contains(UInt8(ascii: "*")) && domain.description.contains("*") {
      throw .usage("name: a manual rule takes no wildcard. Put patterns in blocking.rules.")
    }
    guard rules.count(where: \.isSelfService) <= selfServiceRuleLimit else {
      throw .usage("there are \(selfServiceRuleLimit) self-service rules already. Remove some.")
    }
    guard rules.reduce(0, { $0 + ($1.isSelfService ? 0 : $1.domains.count) }) <= ruleLimit else {
      throw .usage("manual rules cover \(ruleLimit) domains already. Move some into a list.")
    }
  }

  private mutating func add(_ pause: Pause) throws(Failure) {
    pauses.removeAll { $0.device == pause.device }
    guard pauses.count < Self.pauseLimit else {
      throw .usage("\(Self.pauseLimit) clients are paused already. Pause for everyone instead.")
    }
    pauses.append(pause)
  }

  private mutating func openPortal(to resolvers: [Endpoint], for length: Interval, at now: Instant)
    throws(Failure)
  {
    try Self.checkPortal(length: length)
    guard !resolvers.contains(where: settings.listen.contains) else {
      throw .usage("resolver: that is pinion's own address.")
    }
    portal = Portal(resolvers: resolvers, until: now + length)
  }

  package static func checkPortal(length: Interval) throws(Failure) {
    guard length <= longestPortal else {
      throw .usage("duration: portal mode lasts at most \(longestPortal).")
    }
  }
}
