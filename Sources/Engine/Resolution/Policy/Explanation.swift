import DNSWire
import Filtering
import Forwarding
import Primitives

/// What would happen to a question and why, short of what an upstream's answer may hold.
package struct Explanation: Sendable {
  package enum Verdict: String, Sendable { case blocked, allowed, local, forwarded, refused }

  package var verdict = Verdict.forwarded
  package var cause = Cause.none
  /// The deciding rule or local record, as text.
  package var rule: String?
  package var list: String?
  /// The deciding rule, if it comes from a list.
  package var match: RuleMatch?
  /// The list rules that matched and lost, strongest first.
  package var beaten: [RuleMatch] = []
  package var group: String?
  /// The answer's records, where pinion makes them itself.
  package var records: [RecordData] = []
  /// The match domain that chose the route, unless it is the default route.
  package var matchDomain: Name?
  package var upstreams: [String] = []

  package init(
    _ question: Question, from client: ClientIdentity, under policy: Policy,
    host: any HostState, at now: Instant
  ) {
    guard policy.access.allows(client.address) else {
      verdict = .refused
      cause = .accessList
      return
    }
    let evaluator = RuleEvaluator(policy, host: host)
    var evaluation = Evaluation(client: client, time: now)
    evaluator.identify(&evaluation)
    let decision = evaluator.decide(question, &evaluation)
    cause = evaluation.cause
    match = evaluation.match
    let decided = cause.rule(detail: evaluation.detail, name: question.name, filter: policy.filter)
    rule = decided?.text
    list = decided?.list

    let explained = policy.filter.explain(
      question.name, type: question.type, client: evaluation.client,
      minuteOfWeek: host.minuteOfWeek)
    group = explained.group
    beaten = ([explained.verdict.match].compactMap { $0 } + explained.beaten).filter { $0 != match }

    switch decision {
    case .records(let all):
      let used = all.filter { $0.data.answers(question) }
      verdict = .local
      rule = (used.first ?? all.first)?.text(for: question.name)
      records = used.map(\.data)
    case .rewrite(let rewrite):
      verdict = rewrite.records.isEmpty ? .blocked : .local
      records = rewrite.records.filter { $0.answers(question) }
    case .block: verdict = .blocked
    case .proceed: route(question.name, policy.routing, at: now)
    }
  }

  private mutating func route(_ name: Name, _ routing: Routing, at now: Instant) {
    switch routing.destination(of: name, at: now) {
    case .special: (verdict, cause) = (.local, .specialUse)
    case .nowhere: (verdict, cause) = (.refused, .noRoute)
    case .route(let index):
      let route = routing.routes[index]
      verdict = list == nil ? .forwarded : .allowed
      matchDomain = routing.matchDomain(of: name)
      upstreams = route.upstreams
      if cause == .none { cause = routing.cause(of: index) }
    }
  }
}

extension RecordData {
  func answers(_ question: Question) -> Bool {
    question.recordClass == Question.internetClass
      && (type == question.type || type == .cname || question.type == .any)
  }
}
