import DNSWire
import Filtering
import Primitives

/// Why a query got the result that it got.
package enum Ground: UInt8, CaseIterable, Sendable {
  case none, listRule, manualAllow, manualBlock, pause, rebinding, localRecord, specialUse
  case accessList, rateLimit, noRoute, portal
}

/// How one query stands with the rules so far.
struct Standing {
  var client: ClientIdentity
  var group = 0
  /// An exception for the name asked covers its whole chain of CNAMEs.
  var isExempt = false
  var ground = Ground.none
  /// A `RuleMatch` for a list's rule, the length of the domain for a manual one.
  var detail: UInt64 = 0

  var match: RuleMatch? { ground == .listRule ? RuleMatch(bits: detail) : nil }

  mutating func note(_ match: RuleMatch) { (ground, detail) = (.listRule, match.bits) }
}

/// Applies local records and rules, for the pipeline and for `pinion explain` alike.
///
/// A class that never changes, so that a query reads the policy in place and does not copy it.
final class Judge {
  enum Decision {
    case records([LocalRecord])
    case rewrite(Rewrite)
    case block
    case proceed
  }

  let policy: Policy
  private let screen: Screen
  private let circumstances: any Circumstances

  init(_ policy: Policy, circumstances: any Circumstances, after previous: Judge? = nil) {
    self.policy = policy
    self.circumstances = circumstances
    screen =
      previous.flatMap { $0.policy.filter === policy.filter ? $0.screen : nil }
      ?? Screen(policy.filter)
  }

  /// Finds the client's group, and whether blocking is paused for it.
  func identify(_ standing: inout Standing) {
    if policy.filter.needsHardwareAddresses {
      standing.client.hardwareAddress = circumstances.hardwareAddress(of: standing.client.address)
    }
    let minute = policy.filter.hasSchedules ? circumstances.minuteOfWeek : 0
    standing.group = screen.group(of: standing.client, minuteOfWeek: minute)
    if policy.overrides.isPaused(for: standing.client.address, at: circumstances.wallTime) {
      (standing.isExempt, standing.ground) = (true, .pause)
    }
  }

  func decide(_ question: @_addressable Question, _ standing: inout Standing) -> Decision {
    if question.recordClass == Question.internetClass,
      let records = policy.zone.records(for: question.name)
    {
      standing.ground = .localRecord
      return .records(records)
    }
    guard standing.isExempt else { return applyRules(to: question.name, question.type, &standing) }
    // A pause stops blocking. A rule that gives a name an address is not that.
    if standing.ground == .pause,
      case .rewritten(let match, let rewrite) = verdict(question.name, question.type, standing),
      !rewrite.records.isEmpty
    {
      standing.note(match)
      return .rewrite(rewrite)
    }
    return .proceed
  }

  /// The name in an upstream's answer that must not reach this client: a blocked CNAME target, or
  /// the name asked when it points into the local network.
  func offender(in answer: Answer, to question: Question, _ standing: inout Standing) -> Name? {
    guard !standing.isExempt else { return nil }
    var offender: Name?
    answer.forEachAlias(after: question.end) { target in
      var trial = standing
      guard case .block = applyRules(to: target, question.type, &trial) else { return true }
      (standing, offender) = (trial, target)
      return false
    }
    guard offender == nil, answer.hasPrivateAddress, policy.settings.protectsFromRebinding,
      standing.ground != .portal, !policy.routing.hasMatchDomain(for: question.name)
    else { return offender }
    standing.ground = .rebinding
    return question.name
  }

  private func applyRules(
    to name: @_addressable Name, _ type: RecordType, _ standing: inout Standing
  ) -> Decision {
    if let rule = policy.overrides.rule(for: name, at: circumstances.wallTime) {
      standing.isExempt = rule.action == .allow
      standing.ground = standing.isExempt ? .manualAllow : .manualBlock
      standing.detail = UInt64(rule.nameLength)
      return standing.isExempt ? .proceed : .block
    }
    switch verdict(name, type, standing) {
    case .unmatched: return .proceed
    case .allowed(let match):
      standing.note(match)
      standing.isExempt = true
      return .proceed
    case .blocked(let match):
      standing.note(match)
      return .block
    case .rewritten(let match, let rewrite):
      standing.note(match)
      return .rewrite(rewrite)
    }
  }

  private func verdict(_ name: @_addressable Name, _ type: RecordType, _ standing: Standing)
    -> Verdict
  {
    screen.verdict(for: name, type: type, group: standing.group, client: standing.client)
  }
}

extension Ground {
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
