import Primitives
import Settings
import Trust

/// An upstream with the files of its trust policy loaded.
package struct UpstreamPlan: Sendable {
  package let settings: UpstreamSettings
  /// The loaded trust policy, or nil for clear text.
  package let trust: TrustContext?

  package init(_ settings: UpstreamSettings, trust: TrustContext?) {
    self.settings = settings
    self.trust = trust
  }

  package init(_ settings: UpstreamSettings) throws(Failure) {
    self.settings = settings
    do {
      trust =
        settings.transport.isEncrypted
        ? try TrustContext(host: settings.url.host, policy: settings.trust) : nil
    } catch { throw error.within("upstream \(settings.name)") }
  }

  fileprivate func applying(_ bundle: PinBundle?) -> Self {
    Self(settings, trust: trust.map { TrustContext($0, pins: bundle, name: settings.name) })
  }

  /// What a connection depends on: every setting but those of routes, with the policy in force and
  /// the content of its files. Connections made for one plan will do for another with the same key.
  struct ConnectionKey: Equatable {
    fileprivate var settings: UpstreamSettings
    fileprivate var digests: [[UInt8]]
  }

  /// The settings, with the pins that a bundle has brought.
  package var settingsInForce: UpstreamSettings {
    var inForce = settings
    inForce.trust = trust?.policy ?? settings.trust
    return inForce
  }

  var connectionKey: ConnectionKey {
    var key = ConnectionKey(settings: settingsInForce, digests: trust?.digests ?? [])
    key.settings.matchDomains = []
    key.settings.servesStale = true
    return key
  }
}

/// Every server that a loop may talk to.
package struct ForwardingPlan: Sendable {
  package var upstreams: [UpstreamPlan] = []
  /// The bootstrap upstreams, if some upstream's addresses must be looked up.
  package var bootstrap: [UpstreamPlan] = []

  package init(_ upstreams: [UpstreamPlan]) { self.upstreams = upstreams }

  package init(_ settings: Settings) throws(Failure) {
    try self.init(upstreams: settings.upstreams, bootstrap: settings.bootstrap)
  }

  package init(
    upstreams: [UpstreamSettings], bootstrap: [UpstreamSettings] = []
  ) throws(Failure) {
    for settings in upstreams { self.upstreams.append(try UpstreamPlan(settings)) }
    guard !unknownHosts.isEmpty else { return }
    for settings in bootstrap { self.bootstrap.append(try UpstreamPlan(settings)) }
  }

  /// The plan with a bundle's pins, or without one, with the configured pins.
  package func applying(_ bundle: PinBundle?) -> ForwardingPlan {
    var plan = ForwardingPlan(upstreams.map { $0.applying(bundle) })
    plan.bootstrap = bootstrap.map { $0.applying(bundle) }
    return plan
  }

  package var all: [UpstreamPlan] { upstreams + bootstrap }

  var unknownHosts: [String] {
    upstreams.map(\.settings).filter(\.knownAddresses.isEmpty).map(\.url.host)
  }
}
