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

    var blocks: Bool {
      switch self {
      case .block: true
      case .rewrite(let rewrite): rewrite.blocks
      case .records, .proceed: false
      }
    }

    var hasPrivateAddress: Bool {
      switch self {
      case .records(let records): records.contains { $0.data.address?.isPrivate == true }
      case .rewrite(let rewrite): rewrite.records.contains { $0.address?.isPrivate == true }
      case .block, .proceed: false
      }
    }
  }

  /// A CNAME in an upstream's answer whose target pinion answers for itself.
  struct Interception {
    var record: Record
    var target: Name
    var decision: Decision
  }

  let policy: Policy
  let host: any HostState
  /// Whether a query needs its client's MAC address and names.
  let looksUpDevices: Bool
  let hasAddressRules: Bool
  private let hasSelfServiceRules: Bool
  private let hasOverrides: Bool
  private let groups: Groups
  private let matcher: Matcher

  init(_ policy: Policy, host: any HostState, after previous: RuleEvaluator? = nil) {
    self.policy = policy
    self.host = host
    hasOverrides = !policy.overrides.isEmpty
    groups = policy.filter.groups
    hasAddressRules = policy.filter.hasAddressRules
    hasSelfServiceRules = policy.overrides.hasSelfServiceRules
    looksUpDevices = policy.identifiesDevices || policy.rateLimiter != nil
    matcher =
      previous.flatMap { $0.policy.filter === policy.filter ? $0.matcher : nil }
      ?? Matcher(policy.filter)
  }

  /// Finds the client's groups, and whether blocking is paused for it.
  func classify(_ evaluation: inout Evaluation) {
    let time = groups.hasSchedules ? host.timeOfWeek : .zero
    let membership = groups.membership(of: evaluation.client, at: time)
    evaluation.groups = membership.groups
    evaluation.safeSearch = membership.safeSearch
    evaluation.keptGroups = nil
    if let remaining = membership.lasts { evaluation.limitTTL(to: evaluation.time + remaining) }
    guard hasOverrides,
      let pause = policy.overrides.pause(for: evaluation.client, at: evaluation.time)
    else {
      return
    }
    evaluation.exemption = .fromBlocks
    evaluation.cause = .pause
    evaluation.limitTTL(to: pause.until)
    if pause.keepsSchedules { evaluation.keptGroups = membership.scheduled }
  }

  /// Decides on the question asked.
  func decide(_ question: @_addressable Question, _ evaluation: inout Evaluation) -> Decision {
    if hasSelfServiceRules { applySelfServiceRule(to: question, &evaluation) }
    return decide(question, after: question.name, &evaluation)
  }

  /// Decides on the target of a local CNAME. What led here stays the cause, unless a rule matches.
  func decide(target: @_addressable Question, _ evaluation: inout Evaluation) -> Decision {
    var trial = evaluation
    trial.cause = .none
    let decision = decide(target, &trial)
    evaluation.typeDependence = trial.typeDependence
    evaluation.validUntil = trial.validUntil
    guard trial.cause != .none, trial.cause != .localRecord else { return decision }
    evaluation = trial
    evaluation.subject = Array(target.name.span)
    return decision
  }

  /// The first CNAME in an upstream's answer whose target a record or a rule decides on.
  func intercept(
    _ answer: Answer, to question: @_addressable Question, route: Int,
    _ evaluation: inout Evaluation
  )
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
      evaluation.validUntil = trial.validUntil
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
      if guardsAgainstRebinding(on: route, evaluation) { evaluation.isFromOutside = true }
      found = Interception(record: record, target: target, decision: decision)
      return false
    }
    return found
  }

  /// Whether an answer holds an address that must not reach this client: one that a rule blocks, or
  /// one in the local network.
  func blocksAddress(
    in answer: Answer, to question: @_addressable Question, route: Int,
    _ evaluation: inout Evaluation
  )
    -> Bool
  {
    guard evaluation.exemption == .none || evaluation.keptGroups != nil else { return false }
    if hasAddressRules {
      answer.forEachRecord(after: question.end) { record in
        !record.hasAddress(in: answer.message) { blocks($0, record.type, &evaluation) }
      }
      if evaluation.cause == .addressRule { return true }
    }
    guard answer.hasPrivateAddress,
      evaluation.isFromOutside || guardsAgainstRebinding(on: route, evaluation)
    else { return false }
    evaluation.noteRebinding()
    return true
  }

  /// The reason, if any, why a name that the lists block stays blocked under a self-service rule.
  @inline(never)
  func obstacle(to question: @_addressable Question, _ evaluation: Evaluation)
    -> SelfServiceObstacle?
  {
    if groups.hasSchedules,
      let scheduled = groups.membership(of: evaluation.client, at: host.timeOfWeek).scheduled
    {
      let verdict = matcher.verdict(
        for: question.name, type: question.type, groups: scheduled, client: evaluation.client)
      if verdict.blocks { return .schedule }
    }
    let service = groups.blockedService(covering: question.name, in: evaluation.groups)
    return service == nil ? nil : .service
  }

  @inline(never)
  private func applySelfServiceRule(
    to question: @_addressable Question, _ evaluation: inout Evaluation
  ) {
    guard evaluation.exemption == .none,
      let expiry = policy.overrides.selfServiceExpiry(for: question.name, evaluation)
    else { return }
    evaluation.hasSelfServiceRule = true
    evaluation.cause = .selfService
    evaluation.limitTTL(to: expiry)
  }

  private func guardsAgainstRebinding(on route: Int, _ evaluation: Evaluation) -> Bool {
    evaluation.exemption == .none && policy.settings.blocking.rebindingProtection
      && !policy.routing.allowsPrivateAddresses(route)
  }

  private func blocks(_ address: IPAddress, _ type: RecordType, _ evaluation: inout Evaluation)
    -> Bool
  {
    let verdict = matcher.verdict(
      for: address, type: type, groups: evaluation.groups, client: evaluation.client)
    guard case .blocked(let match) = verdict else { return false }
    if let kept = evaluation.keptGroups,
      !matcher.verdict(for: address, type: type, groups: kept, client: evaluation.client).blocks
    {
      return false
    }
    evaluation.note(match, as: .addressRule)
    evaluation.subject = Array(Name(reverseOf: address).span)
    evaluation.typeDependence = .differs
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
    let decision = applyRules(to: question, after: origin, &evaluation)
    guard !evaluation.safeSearch.isEmpty, case .proceed = decision else { return decision }
    return applySafeSearch(to: question, after: origin, &evaluation)
  }

  /// An HTTPS record could carry the addresses of the engine's ordinary servers, so there is none.
  /// Other types are left alone, since mail for google.com must still arrive.
  private func applySafeSearch(
    to question: @_addressable Question, after origin: @_addressable Name,
    _ evaluation: inout Evaluation
  ) -> Decision {
    let type = question.type
    let isService = type == .https || type == .svcb
    guard isService || type == .a || type == .aaaa || type == .cname || type == .any,
      let rewrite = evaluation.safeSearch.rewrite(for: question.name),
      !rewrite.records[0].isAlias(of: origin)
    else { return .proceed }
    evaluation.cause = .safeSearch
    return isService ? .records([]) : .rewrite(rewrite)
  }

  private func applyRules(
    to question: @_addressable Question, after origin: @_addressable Name,
    _ evaluation: inout Evaluation
  ) -> Decision {
    var isExempt = evaluation.exemption == .fromBlocks
    if hasOverrides, !isExempt || evaluation.keptGroups != nil,
      let rule = policy.overrides.rule(for: question.name, evaluation, groups: groups)
    {
      evaluation.cause = rule.action == .allow ? .manualAllow : .manualBlock
      evaluation.detail = UInt64(rule.nameLength)
      guard rule.action == .allow else { return .block }
      evaluation.exemption = .fromBlocks
      evaluation.keptGroups = nil
      evaluation.limitTTL(to: rule.expires)
      return .proceed
    }
    // What a kept group blocks is decided as if there were no pause.
    if let kept = evaluation.keptGroups,
      matcher.verdict(
        for: question.name, type: question.type, groups: kept, client: evaluation.client
      ).blocks
    {
      isExempt = false
    }
    let verdict = matcher.verdict(
      for: question.name, type: question.type, groups: evaluation.groups, client: evaluation.client)
    evaluation.typeDependence = matcher.typeDependence
    if evaluation.hasSelfServiceRule, verdict.blocks, obstacle(to: question, evaluation) == nil {
      return .proceed
    }
    switch verdict {
    case .allowed(let match):
      evaluation.keptGroups = nil
      guard !isExempt else { return .proceed }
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
      return rewrite.blocks && policy.routing.isOptOut(question.name, evaluation.typeDependence)
        ? .block : .rewrite(rewrite)
    default: return .proceed
    }
  }
}

extension RecordData {
  fileprivate func isAlias(of name: @_addressable Name) -> Bool {
    type == .cname && name.span.equals(bytes.span)
  }
}
