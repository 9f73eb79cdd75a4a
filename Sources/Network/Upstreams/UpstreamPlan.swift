import Primitives
import Settings
import Trust

/// An upstream with the files of its trust policy loaded.
package struct UpstreamPlan: Sendable {
  package fileprivate(set) var settings: UpstreamSettings
  /// The loaded trust policy, or nil for clear text.
  package let trust: TrustContext?
  /// The way through a proxy, if it has one.
  package private(set) var tunnel: ProxyTunnel?

  package init(_ settings: UpstreamSettings, trust: TrustContext?, tunnel: ProxyTunnel? = nil) {
    self.settings = settings
    self.trust = trust
    self.tunnel = tunnel
  }

  package init(_ settings: UpstreamSettings, through proxy: ProxyServer? = nil) throws(Failure) {
    self.settings = settings
    do throws(Failure) {
      trust =
        settings.transport.isEncrypted
        ? try TrustContext(host: settings.url.host, policy: settings.trust) : nil
      if proxy != nil, settings.transport.usesQUIC {
        throw Failure.usage("QUIC cannot go through a proxy. Use a tls:// or https:// URL.")
      }
      if let proxy { tunnel = try ProxyTunnel(to: settings, through: proxy) }
    } catch { throw error.within("upstream \(settings.name)") }
  }

  /// What pinion itself connects to: the proxy, or else the upstream.
  package var firstHop: WebAddress { tunnel?.proxy ?? settings.url }

  /// Where the first hop is. Empty if that takes a bootstrap query.
  package var knownEndpoints: [Endpoint] { tunnel?.proxy.knownEndpoints ?? settings.knownEndpoints }

  /// The files whose change calls for a reload.
  package var paths: [String] { (trust?.paths ?? []) + [tunnel?.passwordFile].compactMap { $0 } }

  fileprivate func applying(_ bundle: PinBundle?) -> Self {
    Self(
      settings, trust: trust.map { TrustContext($0, pins: bundle, name: settings.name) },
      tunnel: tunnel)
  }

  /// What a connection depends on: every setting but those of routes, with the policy in force and
  /// the content of its files. Connections made for one plan will do for another with the same key.
  struct ConnectionKey: Equatable {
    fileprivate var settings: UpstreamSettings
    fileprivate var digests: [[UInt8]]
    fileprivate var tunnel: ProxyTunnel?
  }

  /// The settings, with the pins that a bundle has brought.
  package var settingsInForce: UpstreamSettings {
    var inForce = settings
    inForce.trust = trust?.policy ?? settings.trust
    return inForce
  }

  var connectionKey: ConnectionKey {
    var key = ConnectionKey(
      settings: settingsInForce, digests: trust?.digests ?? [], tunnel: tunnel)
    key.settings.matchDomains = []
    key.settings.servesStale = true
    key.settings.otherwise = nil
    key.settings.networkMatch = settings.networkMatch?.path
    return key
  }
}

/// Every server that a loop may talk to.
package struct ForwardingPlan: Sendable {
  package var upstreams: [UpstreamPlan] = []
  /// The bootstrap upstreams, if there is a host to look up.
  package var bootstrap: [UpstreamPlan] = []
  private(set) var bootstrapHosts: [String] = []
  /// The host of the proxy for downloads.
  private(set) var proxyHost: String?

  package init(_ upstreams: [UpstreamPlan]) { self.upstreams = upstreams }

  package init(_ settings: Settings) throws(Failure) {
    for upstream in settings.upstreams {
      upstreams.append(try UpstreamPlan(upstream, through: settings.proxy(for: upstream)))
    }
    bootstrapHosts = settings.bootstrapHosts
    proxyHost = settings.proxy.server?.url.host
    if !bootstrapHosts.isEmpty { bootstrap = try Self(bootstrapOf: settings).upstreams }
  }

  /// The bootstrap upstreams alone.
  package init(bootstrapOf settings: Settings) throws(Failure) {
    for upstream in settings.bootstrap { upstreams.append(try UpstreamPlan(upstream)) }
  }

  /// The plan with a bundle's pins, or without one, with the configured pins.
  package func applying(_ bundle: PinBundle?) -> ForwardingPlan {
    var plan = self
    plan.upstreams = upstreams.map { $0.applying(bundle) }
    plan.bootstrap = bootstrap.map { $0.applying(bundle) }
    return plan
  }

  /// The plan with its upstreams as they apply on the host's network. `matched` is in their order.
  package func adopting(_ matched: [UpstreamSettings]) -> ForwardingPlan {
    var plan = self
    for (index, settings) in zip(upstreams.indices, matched) {
      plan.upstreams[index].settings = settings
    }
    return plan
  }

  package var all: [UpstreamPlan] { upstreams + bootstrap }
}
