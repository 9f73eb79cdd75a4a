import DNSWire
import Forwarding
import Platform
import Primitives
import Resolution
import Settings
import Trust

/// A `Resolver` on an event loop, with real links to its upstreams. The proxy's loops, the bootstrap
/// and the commands all get theirs here.
package final class LoopResolver {
  struct Member {
    var key: UpstreamPlan.ConnectionKey
    var upstream: Upstream
    var dialer: Dialer?
  }

  /// Called when a handshake has matched no pin. It runs inside the TLS library.
  package var onPinMismatch: () -> Void = {}
  package private(set) lazy var resolver = Resolver(
    host: LiveHostState(), seed: .random(in: 0 ... .max), feed: feed, loopCount: loopCount,
    wake: { [unowned self] in timer.arm(noLaterThan: $0) })
  package let budget: MemoryBudget
  private(set) var members: [Member] = []
  private let loop: EventLoop
  private let role: String?
  private let feed: QueryFeed?
  private let loopCount: Int
  /// Finds the addresses of upstreams' hosts. Being a resolver, it keeps them for their TTL, and
  /// uses them stale while the bootstrap upstreams are out of reach.
  private var bootstrap: LoopResolver?
  private var proxyHost: String?
  private lazy var timer: Timer = Timer(on: loop) { [unowned self] in resolver.advance(to: loop.now)
  }

  /// `role` is what the log calls an upstream, or nil to log nothing.
  package init(
    on loop: EventLoop, role: String? = "upstream", feed: QueryFeed? = nil, loopCount: Int = 1,
    budget: MemoryBudget = MemoryBudget()
  ) {
    self.budget = budget
    self.loop = loop
    self.role = role
    self.feed = feed
    self.loopCount = loopCount
  }

  /// Switches to a policy and the upstreams that it names. Those that are unchanged keep their connections.
  package func adopt(_ policy: Policy, plan: ForwardingPlan) {
    if !plan.bootstrap.isEmpty, bootstrap == nil {
      bootstrap = LoopResolver(on: loop, role: "bootstrap upstream", budget: budget)
      bootstrap?.onPinMismatch = { [weak self] in self?.onPinMismatch() }
    }
    bootstrap?.adopt(
      plan.bootstrapPolicy(timeout: policy.settings.timeout, network: policy.network),
      plan: ForwardingPlan(plan.bootstrap))
    proxyHost = plan.proxyHost
    members = plan.upstreams.map { upstream in
      let key = upstream.connectionKey
      return members.first { $0.key == key } ?? makeMember(upstream)
    }
    resolver.adopt(policy, upstreams: members.map(\.upstream), at: loop.now)
  }

  /// Replaces connections and forgets failures: everywhere, or only for the upstreams that are down
  /// or are now reached by another way.
  package func resetConnections(isEverywhere: Bool) {
    bootstrap?.resetConnections(isEverywhere: isEverywhere)
    resolver.forwarder.resetConnections(at: loop.now) { upstream in
      isEverywhere || upstream.isDown
        || members.contains { $0.upstream === upstream && $0.dialer?.hasPathChanged == true }
    }
  }

  /// Asks for both families, and reports later in the turn or in a later one, IPv4 first.
  package func findAddresses(
    of host: String, skippingCache: Bool = false, completion: @escaping (FoundAddresses) -> Void
  ) {
    // A company's proxy is unknown to the upstreams behind it.
    if host == proxyHost, let bootstrap {
      return bootstrap.findAddresses(of: host, skippingCache: skippingCache, completion: completion)
    }
    guard let name = Name(host) else { return loop.afterEvents { completion(FoundAddresses()) } }
    if skippingCache { _ = resolver.flushCache(name) }
    var found = [IPAddress]()
    var ttl: UInt32?
    var pending = 2
    var timer: Timer?
    timer = Timer(on: loop) { [weak self] in
      timer = nil
      let addresses = found.filter(\.isVersion4) + found.filter { !$0.isVersion4 }
      let isPortal = found.isEmpty && self?.suggestsPortal == true
      completion(
        FoundAddresses(addresses: addresses, ttl: .seconds(Int(ttl ?? 0)), suggestsPortal: isPortal)
      )
    }
    for type in [RecordType.a, .aaaa] {
      resolver.lookUp(Question(name, type), at: loop.now) { message in
        // More than this would only make a race last longer than any query.
        found += message?.answers.compactMap(\.data.address).prefix(8) ?? []
        for record in message?.answers ?? [] { ttl = min(ttl ?? .max, record.ttl) }
        pending -= 1
        // RFC 8305 §3: one family's addresses wait 50 ms for the other's.
        if pending == 0 || !found.isEmpty { timer?.arm(after: .milliseconds(50 * pending)) }
      }
    }
  }

  private var suggestsPortal: Bool {
    !members.isEmpty && members.allSatisfy(\.upstream.currentMetrics.suggestsPortal)
  }

  private func makeMember(_ plan: UpstreamPlan) -> Member {
    let verifier = plan.trust.map(Verifier.init)
    var made: Dialer?
    let isAuthenticated = verifier != nil || plan.settings.isOnLoopback
    let upstream = Upstream(
      name: plan.settings.name, isAuthenticated: isAuthenticated, isEncrypted: verifier != nil
    ) { upstream in
      let dialer = Dialer(plan, verifier: verifier, for: upstream, on: loop) {
        [weak self, loop] host, skipsCache, completion in
        guard let bootstrap = self?.bootstrap else {
          return loop.afterEvents { completion(FoundAddresses()) }
        }
        bootstrap.findAddresses(of: host, skippingCache: skipsCache, completion: completion)
      }
      made = dialer
      switch (plan.settings.transport, verifier) {
      case (.https, let verifier?):
        return DoHLink(for: upstream, dialer: dialer, verifier: verifier, budget: budget)
      case (.quic, let verifier?), (.h3, let verifier?):
        return QUICLink(for: upstream, dialer: dialer, verifier: verifier, budget: budget)
      case (.udp, nil): return DatagramLink(for: upstream, dialer: dialer)
      case (.tls, _?), (.tcp, nil): return StreamLink(for: upstream, dialer: dialer)
      default: preconditionFailure("an encrypted upstream has a trust context, and no other has")
      }
    }
    if let role { report(upstream, verifier, as: "\(role) \(upstream.name)") }
    return Member(key: plan.connectionKey, upstream: upstream, dialer: made)
  }

  private func report(_ upstream: Upstream, _ verifier: Verifier?, as label: String) {
    upstream.onEvent = { event in
      switch event {
      case .failed(let error):
        Log.warning("\(label): \(error.message)", limitedBy: "\(label) \(error.reason)")
      case .recovered: Log.info("\(label) is answering again", limitedBy: label)
      }
    }
    let isEnforced = verifier?.trust.policy.pinMode == .enforce
    verifier?.onPinMismatch = { [weak self, unowned upstream] mismatch in
      upstream.countPinFailure()
      self?.onPinMismatch()
      // An enforced mismatch is logged as the connection's failure.
      guard !isEnforced else { return }
      Log.warning(
        "\(label): \(mismatch) Queries go on, because pin_mode is report.",
        limitedBy: "\(label) report")
    }
  }
}

extension ForwardingPlan {
  fileprivate func bootstrapPolicy(timeout: Interval, network: UInt64) -> Policy {
    var settings = Settings()
    settings.timeout = timeout
    settings.cache.size = 256 << 10
    settings.cache.serveStale = .days(30)
    // A match domain lets a host such as dns.home.arpa past the special-use names.
    let names = bootstrapHosts.compactMap { Name($0) } + [.root]
    let domains = names.map(CompactName.init)
    settings.upstreams = bootstrap.map(\.settings)
    for index in settings.upstreams.indices { settings.upstreams[index].matchDomains = domains }
    return Policy(settings, network: network)
  }
}
