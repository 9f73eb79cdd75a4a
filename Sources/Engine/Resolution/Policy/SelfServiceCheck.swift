import DNSWire
import Filtering
import Primitives
import Settings

/// A block that no self-service rule lifts.
package enum SelfServiceObstacle: Sendable {
  case service, schedule, manualBlock
  /// An address rule, or rebinding protection.
  case address
}

/// Says what self-service can do for a client, by the rules that its queries meet. It asks no
/// upstream, and is not for a query's way.
package struct SelfServiceCheck {
  private let evaluator: RuleEvaluator
  private let devices: DeviceDirectory
  private let now: Instant

  package init(_ policy: Policy, devices: DeviceDirectory, host: any HostState, at now: Instant) {
    evaluator = RuleEvaluator(policy, host: host)
    self.devices = devices
    self.now = now
  }

  package func mode(for client: ClientIdentity) -> SelfServiceMode {
    let groups = evaluator.policy.filter.groups.names(of: classified(client).groups)
    return evaluator.policy.settings.selfServiceMode(inGroups: groups)
  }

  /// What would keep a question blocked under a self-service rule. `cause` and `subject` are those of
  /// an earlier block, which may have been about a CNAME's target or an address.
  package func obstacle(
    to question: Question, from client: ClientIdentity, cause: Cause = .none, subject: Name? = nil
  ) -> SelfServiceObstacle? {
    if cause == .addressRule || cause == .rebinding { return .address }
    var evaluation = classified(client)
    evaluation.hasSelfServiceRule = true
    let links = [question, subject.map { Question($0, .cname) }].compactMap { $0 }
    for link in links {
      guard evaluator.decide(link, &evaluation).blocks else { continue }
      return evaluation.cause == .manualBlock
        ? .manualBlock : evaluator.obstacle(to: link, evaluation)
    }
    return nil
  }

  private func classified(_ client: ClientIdentity) -> Evaluation {
    var evaluation = Evaluation(client: client, time: now)
    devices.identify(&evaluation.client)
    evaluator.classify(&evaluation)
    return evaluation
  }
}
