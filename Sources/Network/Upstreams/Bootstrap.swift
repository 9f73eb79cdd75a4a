import DNSWire
import Platform
import Primitives
import Resolution
import Settings

/// Finds the addresses of upstreams' hosts through the bootstrap upstreams.
///
/// It has a resolver of its own, so addresses are kept for their TTL, asked for again at the next
/// connection after that, and used stale while the bootstrap upstreams are out of reach.
final class Bootstrap {
  private let loop: EventLoop
  private let pool: UpstreamPool
  private let resolver: Resolver

  init(on loop: EventLoop, onPinMismatch: @escaping () -> Void) {
    self.loop = loop
    pool = UpstreamPool(on: loop, role: "bootstrap upstream")
    pool.onPinMismatch = onPinMismatch
    resolver = Resolver(on: loop)
  }

  func adopt(_ plans: [UpstreamPlan], for hosts: [String]) {
    var settings = Settings()
    settings.cache.size = 256 << 10
    settings.cache.serveStale = .days(30)
    // A match domain lets a host such as dns.home.arpa past the special-use names.
    let domains = hosts.filter { $0 != "localhost" }.compactMap { Name($0) } + [.root]
    settings.upstreams = plans.map { plan in
      var upstream = plan.settings
      upstream.matchDomains = domains
      return upstream
    }
    resolver.adopt(
      Policy(settings), upstreams: pool.upstreams(for: plans),
      at: loop.now)
  }

  func findAddresses(of host: String, completion: @escaping ([IPAddress]) -> Void) {
    resolver.findAddresses(of: host, on: loop, completion: completion)
  }

  func resetConnections(isEverywhere: Bool) {
    pool.resetConnections(resolver, isEverywhere: isEverywhere)
  }
}
