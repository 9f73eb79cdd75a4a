import DNSWire
import Platform
import Primitives
import Resolution
import Trust

/// An upstream with the files of its trust policy loaded. Two are equal when connections made for
/// one will do for the other.
package struct UpstreamPlan: Equatable, Sendable {
  package let settings: UpstreamSettings
  /// Nil for clear text.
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

  package static func == (left: Self, right: Self) -> Bool {
    let one = left.settings
    let other = right.settings
    return (one.name, one.url, one.addresses) == (other.name, other.url, other.addresses)
      && left.trust?.fingerprint == right.trust?.fingerprint
  }
}

/// Every server that a loop may talk to.
package struct ForwardingPlan: Equatable, Sendable {
  package var upstreams: [UpstreamPlan] = []
  /// Empty unless an upstream's addresses must be looked up.
  package var bootstrap: [UpstreamPlan] = []

  package init(
    upstreams: [UpstreamSettings], bootstrap: [UpstreamSettings] = []
  ) throws(Failure) {
    for settings in upstreams { self.upstreams.append(try UpstreamPlan(settings)) }
    guard !unknownHosts.isEmpty else { return }
    for settings in bootstrap { self.bootstrap.append(try UpstreamPlan(settings)) }
  }

  /// Nil goes back to the configured pins.
  package mutating func apply(_ bundle: PinBundle?) {
    upstreams = upstreams.map { $0.applying(bundle) }
    bootstrap = bootstrap.map { $0.applying(bundle) }
  }

  package var all: [UpstreamPlan] { upstreams + bootstrap }

  var unknownHosts: [String] {
    upstreams.map(\.settings).filter(\.knownAddresses.isEmpty).map(\.url.host)
  }
}
