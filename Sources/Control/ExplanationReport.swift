import DNSWire
import Filtering
import Lists
import Primitives
import Resolution
import Settings

/// An `Explanation` with each rule as its list has it, for `pinion explain` and the API.
package struct ExplanationReport: Sendable {
  /// The text is untrusted.
  struct Rule: Sendable, JSONConvertible {
    var text: String?
    /// The rule's list. A local record has none.
    var list: String?
    /// The rule's line, if the list's text can be read again.
    var line: Int?

    var json: JSON { ["rule": text, "list": list, "line": line] }
  }

  let explanation: Explanation
  /// The rule or local record that decided, if one did.
  let rule: Rule?
  let beaten: [Rule]

  /// Blocks while it reads the lists that matched.
  package init(_ explanation: Explanation, lists: ListSet) {
    let filter = explanation.filter
    let name = explanation.subject ?? explanation.question.name
    let matches = [explanation.match].compactMap { $0 } + explanation.beaten
    // The lists may have been replaced while an upstream was asked.
    let origins = lists.filter === filter ? lists.origins(of: matches, for: name) : [:]
    func describe(_ match: RuleMatch) -> Rule {
      Rule(
        text: origins[match]?.text ?? filter.text(of: match, for: name),
        list: filter.listNames.dropFirst(match.list).first, line: origins[match]?.line)
    }
    self.explanation = explanation
    rule =
      explanation.match.map(describe)
      ?? explanation.rule.map { Rule(text: $0, list: explanation.list) }
    beaten = explanation.beaten.map(describe)
  }

  /// The CNAME target that the rule or record is for.
  private var alias: Name? { explanation.cause == .addressRule ? nil : explanation.subject }

  private var reason: String {
    guard !explanation.isCircular else {
      return "Its CNAME records form a circle, so it gets SERVFAIL."
    }
    return alias.map { "It is an alias of \($0). \(cause)" } ?? cause
  }

  private var cause: String {
    if let blocked = explanation.blockedService {
      let state = blocked.group.map { "blocked for the group \($0)" } ?? "a blocked service"
      return "It belongs to \(blocked.service.title), which is \(state)."
    }
    let list = rule?.list ?? ""
    return switch (explanation.cause, explanation.verdict) {
    case (.listRule, .blocked): "A rule in \(list) blocks it."
    case (.listRule, .local): "A rule in \(list) gives the answer."
    case (.listRule, _): "An exception in \(list) lets it through."
    case (.addressRule, _): "A rule in \(list) blocks an address in its answer."
    case (.rebinding, _): "Its answer holds a private address, and rebinding_protection is on."
    case (.singleLabel, _): "It has no dot, so single_label_names keeps it from the upstreams."
    case (.manualAllow, _): "It was allowed with \"pinion allow\" or the dashboard."
    case (.selfService, _): "It was allowed for this device through self-service."
    case (.manualBlock, _): "It was blocked with \"pinion block\" or the dashboard."
    case (.safeSearch, _): "Safe search points it at the engine's filtering servers."
    case (.pause, _): "Blocking is paused."
    case (.localRecord, _):
      explanation.records.isEmpty
        ? "It has local records, but none of this type." : "A local record gives the answer."
    case (.specialUse, _): "It is a special-use name or in local_domain, so it is never forwarded."
    case (.accessList, _): explanation.refusal ?? ""
    case (.noRoute, _): "No upstream's match_domains cover it."
    case (.routeNotInForce, _):
      "No upstream for it is in force, so it gets SERVFAIL and is sent nowhere."
    case (.dnssec, _), (.upstreamFilter, _):
      "Its answer fails DNSSEC validation, so it gets SERVFAIL (\(explanation.dnssecFailure ?? ""))."
    case (.portal, _): "It goes to the network's own resolvers while the portal is open."
    case (.none, .refused): "Queries of this type are never answered."
    case (.none, _), (.rateLimit, _): "No rule matches it."
    }
  }
}

extension ExplanationReport: JSONConvertible {
  package var json: JSON {
    [
      "name": explanation.question.name.description, "type": explanation.question.type.description,
      "alias": alias?.description, "incomplete": explanation.isIncomplete,
      "client": explanation.client.address, "verdict": explanation.verdict.rawValue,
      "reason": reason,
      "rule": rule?.text, "list": rule?.list, "line": rule?.line, "beaten": beaten,
      "group": explanation.groups.first, "groups": explanation.groups,
      "device": explanation.device,
      "service": Service.covering(explanation.subject ?? explanation.question.name)?.name,
      "records": explanation.records.map { "\($0.type) \($0)" },
      "match_domain": explanation.matchDomain?.description, "upstreams": explanation.upstreams,
      "conditions": conditions,
    ]
  }

  private var conditions: [JSON] {
    explanation.conditional.map { upstream in
      [
        "upstream": upstream.name, "used": explanation.upstreams.contains(upstream.name),
        "reason": upstream.conditionsReason,
      ]
    }
  }
}
