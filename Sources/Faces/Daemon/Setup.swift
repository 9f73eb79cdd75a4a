import Configuration
import DNSWire
import Filtering
import Primitives
import Resolution
import Trust
import Upstreams

/// Settings, with the certificates and keys that they name loaded.
struct Setup: Sendable {
  var settings: Settings
  var forwarding: ForwardingPlan
  var dot: TLSServer?
  var doh: TLSServer?

  /// A certificate that is the same as in `previous` keeps its clients' session tickets valid.
  init(_ settings: Settings, after previous: Setup? = nil) throws(Failure) {
    self.settings = settings
    forwarding = try ForwardingPlan(settings)
    guard let encrypted = settings.encrypted else { return }
    func server(_ protocols: [String], old: TLSServer?) throws(Failure) -> TLSServer {
      let new = try TLSServer(encrypted.tls, protocols: protocols)
      return old.flatMap { $0.fingerprint == new.fingerprint ? $0 : nil } ?? new
    }
    if !encrypted.dot.isEmpty { dot = try server(["dot"], old: previous?.dot) }
    if !encrypted.doh.isEmpty { doh = try server(["h2", "http/1.1"], old: previous?.doh) }
  }

  /// The files whose change calls for a reload.
  var paths: [String] {
    forwarding.all.flatMap { $0.trust?.paths ?? [] } + ((dot ?? doh)?.paths ?? [])
  }

  /// What deserves attention, some of it only as dates come near.
  func warnings(at now: Timestamp) -> [String] {
    let upstreams = forwarding.all.flatMap { plan in
      (plan.trust?.warnings(at: now) ?? []).map { "upstream \(plan.settings.name): \($0)" }
    }
    let listeners = (dot ?? doh)?.warnings(servingAs: settings.encrypted?.name ?? "", at: now) ?? []
    return settings.warnings + Set(upstreams).sorted() + listeners.map { "encrypted: \($0)" }
  }
}

extension ForwardingPlan {
  package init(_ settings: Settings) throws(Failure) {
    try self.init(upstreams: settings.upstreams, bootstrap: settings.bootstrap)
  }
}

extension Policy {
  package init(
    _ settings: Settings, filter: Filter, onLink: [IPNetwork] = [], portal: Portal? = nil,
    loopMarker: UInt64 = 0
  ) {
    var resolver = ResolverSettings()
    resolver.access = settings.allowClients
    resolver.access.onLink = onLink
    resolver.timeout = settings.timeout
    resolver.strategy = settings.strategy
    resolver.cache = settings.cache
    resolver.limits = settings.limits
    resolver.blockResponse = settings.blocking.response
    resolver.blockTTL = settings.blocking.ttl
    resolver.protectsFromRebinding = settings.blocking.rebindingProtection
    resolver.blocksPrivateRelay = settings.blocking.privateRelay
    resolver.records = settings.records
    if let encrypted = settings.encrypted, let name = Name(encrypted.name) {
      resolver.records += Discovery.records(name: name, dot: encrypted.dot, doh: encrypted.doh)
    }
    let routing = Routing(
      settings.upstreams.routes, portal: portal, blocksPrivateRelay: resolver.blocksPrivateRelay,
      loopMarker: loopMarker)
    self.init(resolver, routing: routing, filter: filter)
  }
}
