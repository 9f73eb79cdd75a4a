import Configuration
import Primitives
import Settings
import SharedState
import Trust
import Upstreams

/// Settings, with the hosts files and the upstreams' and DNS listeners' certificates and keys loaded.
package struct LoadedSettings: Sendable {
  package let edited: EditedSettings
  let forwarding: ForwardingPlan
  let hosts: HostsFiles
  let dnssec: DNSSECSettings
  let store: StorePlan?
  private(set) var dot: TLSServer?
  private(set) var doh: TLSServer?

  /// Reads the files. A certificate that is the same as in `previous` keeps its clients' session
  /// tickets valid.
  package init(_ edited: EditedSettings, after previous: LoadedSettings? = nil) throws(Failure) {
    let settings = edited.settings
    self.edited = edited
    forwarding = try ForwardingPlan(settings)
    hosts = try HostsFiles(settings.hostsFiles)
    dnssec = settings.dnssec.withSystemAnchors
    store = try settings.sharedState.map(StorePlan.init)
    guard let encrypted = settings.encrypted else { return }
    func server(_ protocols: [String], old: TLSServer?) throws(Failure) -> TLSServer {
      let new = try TLSServer(encrypted.tls, protocols: protocols)
      return old.flatMap { $0.fingerprint == new.fingerprint ? $0 : nil } ?? new
    }
    if !encrypted.dot.isEmpty { dot = try server(["dot"], old: previous?.dot) }
    if !encrypted.doh.isEmpty { doh = try server(["h2", "http/1.1"], old: previous?.doh) }
  }

  package var settings: Settings { edited.settings }

  /// The files whose change calls for a reload.
  var paths: [String] {
    settings.hostsFiles + forwarding.all.flatMap(\.paths)
      + (settings.dnssec.usesSystemAnchors ? [TrustAnchor.systemFile] : [])
      + ((dot ?? doh)?.paths ?? []) + (store?.paths ?? [])
  }

  /// What deserves attention, some of it only as dates come near.
  package func warnings(with bundle: PinBundle?, at now: Timestamp) -> [String] {
    let upstreams = forwarding.applying(bundle).all.flatMap { plan in
      (plan.trust?.warnings(at: now) ?? []).map { "upstream \(plan.settings.name): \($0)" }
    }
    let listeners = (dot ?? doh)?.warnings(servingAs: settings.encrypted?.name ?? "", at: now) ?? []
    return edited.problems + settings.warnings + hosts.warnings + Set(upstreams).sorted()
      + listeners.map { "encrypted: \($0)" } + (store?.warnings(at: now) ?? [])
  }
}
