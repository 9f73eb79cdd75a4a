import DNSWire
import Forwarding
import Primitives
import Settings

/// A time in which the network's own resolvers stand in for the default route, so that its log-in
/// page can load.
package struct Portal: Hashable, Sendable {
  package let resolvers: [Endpoint]
  package let until: Instant

  package init(resolvers: [Endpoint], until: Instant) {
    self.resolvers = resolvers
    self.until = until
  }

  package var upstreams: [UpstreamSettings] {
    resolvers.map {
      var url = WebAddress(scheme: "udp", host: "\($0.address)", port: $0.port)
      url.zone = $0.host.zone
      return UpstreamSettings(name: "portal \($0.host)", url: url)
    }
  }

  /// The route does not cache: its answers point at the log-in page, and must not outlive the log-in.
  var route: Route {
    Route(
      domains: [.root], upstreams: upstreams.map(\.name), cacheScope: nil, expires: until,
      isLocalNetwork: true)
  }
}
