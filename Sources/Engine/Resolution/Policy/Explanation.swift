import DNSWire
import Filtering
import Forwarding
import Primitives
import Settings

/// What happens to a question and why, as the pipeline found by taking it the whole way.
package struct Explanation: Sendable {
  package enum Verdict: String, Sendable {
    case blocked, allowed, local, forwarded, refused, failed
  }

  package let question: Question
  package let client: ClientIdentity
  package let filter: Filter
  package var verdict = Verdict.forwarded
  package var cause = Cause.none
  /// What `cause` is about, where that is not the name asked: see `Evaluation.subject`.
  package var subject: Name?
  /// The deciding rule or local record, as text.
  package var rule: String?
  package var list: String?
  /// The deciding rule, if it comes from a list.
  package var match: RuleMatch?
  /// The service that the deciding rule was made from, if it was.
  package var blockedService: BlockedService?
  /// The list rules that matched and lost, strongest first.
  package var beaten: [RuleMatch] = []
  /// The client's groups: the one that replaces the general settings, if any, then the additive ones.
  package var groups: [String] = []
  package var device: String?
  /// Why the client may not ask at all, as a sentence.
  package var refusal: String?
  /// The answer's records, where pinion makes them itself.
  package var records: [RecordData] = []
  /// The match domain that chose the route, unless it is the default route.
  package var matchDomain: Name?
  package var upstreams: [String] = []
  /// The upstreams with conditions that could have taken the name, on the way to that route.
  package var conditional: [UpstreamSettings] = []
  /// Whether no upstream answered, so that the CNAMEs and addresses in the answer are unknown.
  package var isIncomplete = false
  /// Whether local CNAMEs lead back to one another, so that clients get SERVFAIL.
  package var isCircular = false
  /// Why the answer failed DNSSEC validation, if it did.
  package var dnssecFailure: String?
}

extension Explanation {
  /// What can be said without asking an upstream.
  package init(
    _ question: Question, from client: ClientIdentity, under policy: Policy,
    devices: DeviceDirectory = .empty,
    host: any HostState, at now: Instant
  ) {
    var explanation = Explanation(question: question, client: client, filter: policy.filter)
    var pipeline = Pipeline(
      RuleEvaluator(policy, host: host), recorder: QueryRecorder(feed: nil, host: host) { _ in },
      upstreams: NoUpstreams(), seed: 0
    ) { _ in }
    pipeline.devices = devices
    pipeline.explain(Trace(question, from: client) { explanation = $0 }, at: now)
    self = explanation
  }
}

/// Gathers an `Explanation` while the pipeline works on its question.
final class Trace: ReplySink {
  let question: Question
  let client: ClientIdentity
  /// Whether to go on as if the client had a self-service rule for the name.
  let assumesSelfService: Bool
  /// The last question that neither a record nor a rule answered.
  var routed: Question?
  var isSubjectFromUpstream = false
  var device: String?
  var isCircular = false
  var refusal: String?
  private var localRecord: String?
  private var records: [RecordData] = []
  private let completion: (Explanation) -> Void

  init(
    _ question: Question, from client: ClientIdentity, assumingSelfService: Bool = false,
    completion: @escaping (Explanation) -> Void
  ) {
    assumesSelfService = assumingSelfService
    self.question = question
    self.client = client
    self.completion = completion
  }

  func deliver(_ reply: Span<UInt8>, to client: Client) {}

  func note(_ decision: RuleEvaluator.Decision, on question: Question) {
    switch decision {
    case .records(let all):
      let used = all.filter { $0.data.answers(question) }
      localRecord = localRecord ?? (used.first ?? all.first)?.text(for: question.name)
      records += used.map(\.data).filter { !records.contains($0) }
    case .rewrite(let rewrite):
      records += rewrite.records.filter { $0.answers(question) && !records.contains($0) }
    case .block, .proceed: break
    }
  }

  func finish(_ evaluation: Evaluation, _ result: QueryResult, under evaluator: RuleEvaluator) {
    var explanation = Explanation(
      question: question, client: client, filter: evaluator.policy.filter)
    explanation.device = device
    explanation.refusal = refusal
    explanation.cause = evaluation.cause
    explanation.isCircular = isCircular
    if evaluation.cause.isDNSSECFailure {
      explanation.dnssecFailure = String(decoding: evaluation.subject ?? [], as: UTF8.self)
    } else {
      explanation.subject = evaluation.subject.flatMap { Name(wire: $0.span) }
    }
    explanation.records = result == .blocked ? [] : records
    if evaluation.cause != .accessList { addRules(evaluation, evaluator, to: &explanation) }
    if let routed { addRoute(of: routed, evaluation, evaluator.policy, to: &explanation) }
    let isExplained = isCircular || evaluation.cause.isDNSSECFailure
    explanation.isIncomplete = !explanation.upstreams.isEmpty && result == .failed && !isExplained
    explanation.verdict =
      switch result {
      case .blocked: .blocked
      case .refused, .malformed: .refused
      case .failed where evaluation.cause == .routeNotInForce || evaluation.cause.isDNSSECFailure:
        .failed
      default:
        result == .local || !records.isEmpty
          ? .local : explanation.list == nil ? .forwarded : .allowed
      }
    completion(explanation)
  }

  private func addRoute(
    of question: Question, _ evaluation: Evaluation, _ policy: Policy,
    to explanation: inout Explanation
  ) {
    switch policy.routing.destination(of: question, for: evaluation.groups, at: evaluation.time) {
    case .route(let route): explanation.upstreams = policy.routes[route].upstreams
    case .notInForce: break
    case .special, .nowhere: return
    }
    let matched = policy.routing.matchDomain(of: question.name, for: evaluation.groups)
    let shortest = matched?.count ?? 0
    explanation.matchDomain = matched
    explanation.conditional = policy.settings.upstreams.filter { upstream in
      guard upstream.conditionsReason != nil else { return false }
      let domains = upstream.routedDomains + (upstream.networkMatch?.withheld ?? [])
      return domains.contains { $0.count >= shortest && question.name.isWithin($0.name) }
    }
  }

  private func addRules(
    _ evaluation: Evaluation, _ evaluator: RuleEvaluator, to explanation: inout Explanation
  ) {
    let filter = evaluator.policy.filter
    let name = explanation.subject ?? question.name
    let decided = evaluation.cause.rule(detail: evaluation.detail, name: name, filter: filter)
    explanation.match = evaluation.match
    explanation.rule = evaluation.cause == .localRecord ? localRecord : decided?.text
    explanation.list = decided?.list
    if let match = evaluation.match, filter.groups.serviceLists.contains(match.list) {
      explanation.blockedService = filter.groups.blockedService(
        covering: name, in: evaluation.groups)
    }
    let explained = filter.explain(
      name, type: isSubjectFromUpstream ? .cname : question.type, groups: evaluation.groups,
      client: evaluation.client)
    explanation.groups = filter.groups.names(of: evaluation.groups)
    guard evaluation.cause != .addressRule else { return }
    explanation.beaten = ([explained.verdict.match].compactMap { $0 } + explained.beaten)
      .filter { $0 != evaluation.match }
  }
}

private final class NoUpstreams: DNSHandle {
  func ask(
    _ question: @_addressable Question, options: QueryOptions, route: Route.ID, priority: Priority,
    at now: Instant, completion: @escaping (Response) -> Void
  ) throws(UpstreamError) { throw .noRoute }

  func isDown(route: Route.ID) -> Bool { true }
}
