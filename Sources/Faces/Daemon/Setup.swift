import Configuration
import DNSWire
import Filtering
import Primitives
import Resolution
import Settings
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
