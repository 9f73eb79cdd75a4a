import Platform
import Primitives
import Resolution
import Settings
import Trust

/// One loop's upstreams, with their links. It keeps those that a new plan leaves unchanged.
package final class UpstreamPool {
  struct Member {
    var key: UpstreamPlan.ConnectionKey
    var upstream: Upstream
    var dialer: Dialer?
  }

  /// A handshake has matched no pin. It runs inside OpenSSL.
  package var onPinMismatch: () -> Void = {}

  private(set) var members: [Member] = []
  private let loop: EventLoop
  /// What the log calls a member, or nil to log nothing.
  private let role: String?
  private var bootstrap: Bootstrap?

  package convenience init(on loop: EventLoop) { self.init(on: loop, role: "upstream") }

  init(on loop: EventLoop, role: String?) {
    self.loop = loop
    self.role = role
  }

  package func upstreams(for plan: ForwardingPlan) -> [Upstream] {
    if !plan.bootstrap.isEmpty, bootstrap == nil {
      bootstrap = Bootstrap(on: loop) { [weak self] in self?.onPinMismatch() }
    }
    bootstrap?.adopt(plan.bootstrap, for: plan.unknownHosts)
    return upstreams(for: plan.upstreams)
  }

  func upstreams(for plans: [UpstreamPlan]) -> [Upstream] {
    members = plans.map { plan in
      let key = plan.connectionKey
      return members.first { $0.key == key } ?? makeMember(plan)
    }
    return members.map(\.upstream)
  }

  /// Replaces connections and forgets penalties: everywhere, or only for the upstreams that are down
  /// or are now reached by another way.
  package func resetConnections(_ resolver: Resolver, isEverywhere: Bool) {
    bootstrap?.resetConnections(isEverywhere: isEverywhere)
    resolver.resetConnections(at: loop.now) { upstream in
      isEverywhere || upstream.isDown
        || members.contains { $0.upstream === upstream && $0.dialer?.hasPathChanged == true }
    }
  }

  private func makeMember(_ plan: UpstreamPlan) -> Member {
    let verifier = plan.trust.map(Verifier.init)
    var made: Dialer?
    let upstream = Upstream(name: plan.settings.name) { upstream in
      let dialer = Dialer(plan.settings, verifier: verifier, for: upstream, on: loop) {
        [weak self, loop] host, completion in
        guard let bootstrap = self?.bootstrap else { return loop.afterEvents { completion([]) } }
        bootstrap.findAddresses(of: host, completion: completion)
      }
      made = dialer
      switch (plan.settings.transport, verifier) {
      case (.https, let verifier?):
        return DoHLink(for: upstream, dialer: dialer, verifier: verifier)
      case (.udp, nil): return DatagramLink(for: upstream, dialer: dialer)
      case (.tls, _?), (.tcp, nil): return StreamLink(for: upstream, dialer: dialer)
      default: preconditionFailure("an encrypted upstream has a trust anchor, and no other has")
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
