import DNSWire
import Filtering
import Primitives
import Settings

/// Why a query got the result that it got.
package enum Cause: UInt8, CaseIterable, Sendable {
  case none, listRule, manualAllow, manualBlock, pause, rebinding, localRecord, specialUse
  case accessList, rateLimit, noRoute, portal
}

/// What the rules have decided about one query so far.
struct Evaluation {
  var client: ClientIdentity
  /// When the query arrived.
  var time: Instant

  var group = 0
  /// An exception for the name asked covers its whole chain of CNAMEs.
  var isExempt = false
  var cause = Cause.none
  /// A `RuleMatch` for a list's rule, the length of the domain for a manual one.
  var detail: UInt64 = 0

  var match: RuleMatch? { cause == .listRule ? RuleMatch(bits: detail) : nil }

  mutating func note(_ match: RuleMatch) {
    cause = .listRule
    detail = match.bits
  }
}

/// Applies local records and rules, for the pipeline and for `pinion explain` alike.
///
/// A class that never changes, so that a query reads the policy in place and does not copy it.
final class RuleEvaluator {
  enum Decision {
    case records(ArraySlice<LocalZone.Record>)
    case rewrite(Rewrite)
    case block
    case proceed
  }

  let policy: Policy
  private let matcher: Matcher
  private let host: any HostState

  init(_ policy: Policy, host: any HostState, after previous: RuleEvaluator? = nil) {
    self.policy = policy
    self.host = host
    matcher =
      previous.flatMap { $0.policy.filter === policy.filter ? $0.matcher : nil }
      ?? Matcher(policy.filter)
  }

  /// Finds the client's group, and whether blocking is paused for it.
  func identify(_ evaluation: inout Evaluation) {
    if policy.filter.needsHardwareAddresses {
      evaluation.client.hardwareAddress = host.hardwareAddress(of: evaluation.client.address)
    }
    let minute = policy.filter.hasSchedules ? host.minuteOfWeek : 0
    evaluation.group = matcher.group(of: evaluation.client, minuteOfWeek: minute)
    if policy.overrides.isPaused(for: evaluation.client.address, at: evaluation.time) {
      evaluation.isExempt = true
      evaluation.cause = .pause
    }
  }

  func decide(_ question: @_addressable Question, _ evaluation: inout Evaluation) -> Decision {
    if question.recordClass == Question.internetClass,
      let records = policy.zone.records(for: question.name)
    {
      evaluation.cause = .localRecord
      return .records(records)
    }
    guard evaluation.isExempt else {
      return applyRules(to: question.name, question.type, &evaluation)
    }
    // A pause stops blocking. A rule that gives a name an address is not that.
    if evaluation.cause == .pause,
      case .rewritten(let match, let rewrite) = verdict(question.name, question.type, evaluation),
      !rewrite.records.isEmpty
    {
      evaluation.note(match)
      return .rewrite(rewrite)
    }
    return .proceed
  }

  /// The name in an upstream's answer that must not reach this client: a blocked CNAME target, or
  /// the name asked when it points into the local network.
  func blockedName(
    in answer: Answer, to question: Question, route: Int, _ evaluation: inout Evaluation
  )
    -> Name?
  {
    guard !evaluation.isExempt else { return nil }
    var blockedName: Name?
    answer.forEachAlias(after: question.end) { target in
      var trial = evaluation
      guard case .block = applyRules(to: target, question.type, &trial) else { return true }
      evaluation = trial
      blockedName = target
      return false
    }
    guard blockedName == nil, answer.hasPrivateAddress,
      policy.settings.blocking.rebindingProtection,
      !policy.routing.allowsPrivateAddresses(route)
    else { return blockedName }
    evaluation.cause = .rebinding
    return question.name
  }

  private func applyRules(
    to name: @_addressable Name, _ type: RecordType, _ evaluation: inout Evaluation
  ) -> Decision {
    if let rule = policy.overrides.rule(for: name, at: evaluation.time) {
      evaluation.isExempt = rule.action == .allow
      evaluation.cause = evaluation.isExempt ? .manualAllow : .manualBlock
      evaluation.detail = UInt64(rule.nameLength)
      return evaluation.isExempt ? .proceed : .block
    }
    switch verdict(name, type, evaluation) {
    case .unmatched: return .proceed
    case .allowed(let match):
      evaluation.note(match)
      evaluation.isExempt = true
      return .proceed
    case .blocked(let match):
      evaluation.note(match)
      return .block
    case .rewritten(let match, let rewrite):
      evaluation.note(match)
      return .rewrite(rewrite)
    }
  }

  private func verdict(_ name: @_addressable Name, _ type: RecordType, _ evaluation: Evaluation)
    -> Verdict
  {
    matcher.verdict(for: name, type: type, group: evaluation.group, client: evaluation.client)
  }
}

extension Cause {
  /// The rule and its list as people read them, given the name that it matched.
  func rule(detail: UInt64, name: Name, filter: Filter) -> (text: String?, list: String)? {
    switch self {
    case .listRule:
      let match = RuleMatch(bits: detail)
      guard filter.listNames.indices.contains(match.list) else { return nil }
      return (filter.text(of: match, for: name), filter.listNames[match.list])
    case .manualAllow, .manualBlock:
      let domain = Name(wire: name.span.extracting(last: Int(clamping: detail)))
      return (domain.map { "\(self == .manualAllow ? "@@" : "")||\($0)^" }, "manual")
    default: return nil
    }
  }
}
