import Platform
import Resolution
import Settings
import Trust
import Upstreams

/// All that a query loop needs of the state. A loop takes it up whole, between two queries.
package struct LoopConfiguration: Sendable {
  package let policy: Policy
  package internal(set) var devices: DeviceDirectory
  package let forwarding: ForwardingPlan
  package let dot: TLSServer?
  package let doh: TLSServer?

  /// A pure function of the state. `previous` only saves building its tables again.
  init(_ state: State, after previous: LoopConfiguration? = nil) {
    var settings = state.settings
    settings.upstreams = state.upstreams
    settings.dnssec = state.loaded.dnssec
    policy = Policy(
      settings, filter: state.filter,
      overrides: Overrides(rules: state.rules, pauses: state.pauses, filter: state.filter),
      hosts: state.loaded.hosts.records,
      onLink: state.network.onLink, hostAddresses: state.network.addresses,
      network: state.network.identity &+ state.resumeCount,
      portal: state.portal, loopMarker: state.loopMarker,
      after: previous?.policy)
    devices = DeviceDirectory(policy, neighbourhood: state.neighbourhood)
    var plan = state.forwarding
    plan.upstreams += (state.portal?.upstreams ?? []).map { UpstreamPlan($0, trust: nil) }
    forwarding = plan
    dot = state.loaded.dot
    doh = state.loaded.doh
  }
}
