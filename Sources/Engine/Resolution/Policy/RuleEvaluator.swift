import DNSWire
import Filtering
import Primitives
import Settings

/// Applies local records and rules to a question, and to the names and addresses in its answer.
///
/// A class that never changes, so that a query reads the policy in place and does not copy it.
final class RuleEvaluator {
  enum Decision {
    case records(ArraySlice<LocalZone.Record>)
    case rewrite(Rewrite)
    case block
    case proceed
  }

  /// A CNAME in an upstream's answer whose target pinion answers for itself.
  struct Interception {
    var record: Record
    var target: Name
    var decision: Decision
  }

  let policy: Policy
  let host: any HostState
  let hasAddressRules: Bool
  private let matcher: Matcher

  init(_ policy: Policy, host: any HostState, after previous: RuleEvaluator? = nil) {
    self.policy = policy
    self.host = host
    hasAddressRules = policy.filter.hasAddressRules
    matcher =
      previous.flatMap { $0.policy.filter === policy.filter ? $0.matcher : nil }
      ?? Matcher(policy.filter)
  }

  /// Finds the client's group, and whether blocking is paused for it.
  func identify(_ evaluation: inout Evaluation) {
    if policy.filter.needsHardwareAddresses, evaluation.client.hardwareAddress == nil {
      evaluation.client.hardwareAddress = host.hardwareAddress(of: evaluation.client.address)
    }
    let minute = policy.filter.hasSchedules ? host.minuteOfWeek : 0
    evaluation.group = matcher.group(of: evaluation.client, minuteOfWeek: minute)
    if policy.overrides.isPaused(for: evaluation.client.address, at: evaluation.time) {
      evaluation.exemption = .fromBlocks
      evaluation.cause = .pause
    }
  }

  /// Decides on the question asked.
  func decide(_ question: @_addressable Question, _ evaluation: inout Evaluation) -> Decision {
    decide(question, after: question.name, &evaluation)
  }

  /// Decides on the target of a local CNAME. What led here stays the cause, unless a rule matches.
  func decide(target: @_addressable Question, _ evaluation: inout Evaluation) -> Decision {
    var trial = evaluation
    trial.cause = .none
    let decision = decide(target, &trial)
    evaluation.typeDependence = trial.typeDependence
    guard trial.cause != .none, trial.cause != .localRecord else { return decision }
    evaluation = trial
    evaluation.subject = Array(target.name.span)
    return decision
  }

  /// The first CNAME in an upstream's answer whose target a record or a rule decides on.
  func intercept(_ answer: Answer, to question: Question, _ evaluation: inout Evaluation)
    -> Interception?
  {
    var found: Interception?
    answer.forEachRecord(after: question.end) { record in
      guard record.type == .cname, let target = record.target(in: answer.message) else {
        return true
      }
      // As in AdGuard Home, `$dnstype` sees a target as being of the type CNAME.
      let link = Question(target, .cname, recordClass: question.recordClass)
      var trial = evaluation
      let decision = decide(link, after: question.name, &trial)
      switch decision {
      case .proceed: return true
      case .block: break
      case .rewrite(let rewrite) where rewrite.records.isEmpty: break
      case .records, .rewrite:
        // Whoever asks for the CNAME itself gets nothing of what it leads to.
        if question.type == .cname || question.type == .any { return true }
      }
      evaluation = trial
      evaluation.subject = Array(target.span)
      found = Interception(record: record, target: target, decision: decision)
      return false
    }
    return found
  }

  /// Whether an answer holds an address that must not reach this client: one that a rule blocks, or
  /// one in the local network.
  func blocksAddress(
    in answer: Answer, to question: Question, route: Int, _ evaluation: inout Evaluation
  )
    -> Bool
  {
    guard evaluation.exemption == .none else { return false }
    if hasAddressRules {
      answer.forEachRecord(after: question.end) { record in
        !record.hasAddress(in: answer.message) { blocks($0, record.type, &evaluation) }
      }
      if evaluation.cause == .addressRule { return true }
    }
    guard answer.hasPrivateAddress, policy.settings.blocking.rebindingProtection,
      !policy.routing.allowsPrivateAddresses(route)
    else { return false }
    evaluation.cause = .rebinding
    evaluation.subject = nil
    return true
  }

  private func blocks(_ address: IPAddress, _ type: RecordType, _ evaluation: inout Evaluation)
    -> Bool
  {
    let verdict = matcher.verdict(
      for: address, type: type, group: evaluation.group, client: evaluation.client)
    guard case .blocked(let match) = verdict else { return false }
    evaluation.note(match, as: .addressRule)
    evaluation.subject = Array(Name(reverseOf: address).span)
    return true
  }

  /// A local CNAME does not apply to its own target, or to the names that the upstream's answer for
  /// that target, `origin`, leads to. So a wildcard or a rewrite may point below itself.
  private func decide(
    _ question: @_addressable Question, after origin: @_addressable Name,
    _ evaluation: inout Evaluation
  ) -> Decision {
    if question.recordClass == Question.internetClass,
      let records = policy.zone.records(for: question.name),
      !records.contains(where: { $0.data.isAlias(of: question.name) || $0.data.isAlias(of: origin) }
      )
    {
      evaluation.cause = .localRecord
      return .records(records)
    }
    guard evaluation.exemption != .fromRules else { return .proceed }
    let isExempt = evaluation.exemption == .fromBlocks
    if !isExempt, let rule = policy.overrides.rule(for: question.name, at: evaluation.time) {
      evaluation.cause = rule.action == .allow ? .manualAllow : .manualBlock
      evaluation.detail = UInt64(rule.nameLength)
      guard rule.action == .allow else { return .block }
      evaluation.exemption = .fromBlocks
      return .proceed
    }
    let verdict = matcher.verdict(
      for: question.name, type: question.type, group: evaluation.group, client: evaluation.client)
    evaluation.typeDependence = matcher.typeDependence
    switch verdict {
    case .allowed(let match) where !isExempt:
      evaluation.note(match)
      evaluation.exemption = .fromBlocks
      return .proceed
    case .blocked(let match) where !isExempt:
      evaluation.note(match)
      return .block
    // An exemption stops blocking. A rule that gives a name an address is not that.
    case .rewritten(let match, let rewrite) where !isExempt || !rewrite.blocks:
      if let first = rewrite.records.first,
        first.isAlias(of: question.name) || first.isAlias(of: origin)
      {
        return .proceed
      }
      evaluation.note(match)
      return rewrite.blocks && policy.routing.isOptOut(question.name) ? .block : .rewrite(rewrite)
    default: return .proceed
    }
  }
}

extension RecordData {
  fileprivate func isAlias(of name: @_addressable Name) -> Bool {
    type == .cname && name.span.equals(bytes.span)
  }
}
