import DNSWire
import Filtering
import Lists
import Primitives
import Resolution

/// An `Explanation` with each rule as its list has it, for `pinion explain` and the API.
package struct ExplanationReport: Sendable {
  /// The text is untrusted.
  package struct Rule: Sendable, JSONConvertible {
    package var text: String?
    /// The rule's list. A local record has none.
    package var list: String?
    /// The rule's line, if the list's text can be read again.
    package var line: Int?

    package var json: JSON { ["rule": text, "list": list, "line": line] }
  }

  package let question: Question
  package let client: ClientIdentity
  package let explanation: Explanation
  /// The rule or local record that decided, if one did.
  package let rule: Rule?
  package let beaten: [Rule]

  /// Blocks while it reads the lists that matched. `policy.filter` must be that of `lists`.
  package init(
    _ explanation: Explanation, of question: Question, from client: ClientIdentity, lists: ListSet
  ) {
    let matches = [explanation.match].compactMap { $0 } + explanation.beaten
    let origins = lists.origins(of: matches, for: question.name)
    func describe(_ match: RuleMatch) -> Rule {
      Rule(
        text: origins[match]?.text ?? lists.filter.text(of: match, for: question.name),
        list: lists.filter.listNames.dropFirst(match.list).first, line: origins[match]?.line)
    }
    self.question = question
    self.client = client
    self.explanation = explanation
    rule =
      explanation.match.map(describe)
      ?? explanation.rule.map { Rule(text: $0, list: explanation.list) }
    beaten = explanation.beaten.map(describe)
  }

  /// One sentence.
  package var reason: String {
    let list = rule?.list ?? ""
    return switch (explanation.cause, explanation.verdict) {
    case (.listRule, .blocked): "A rule in \(list) blocks it."
    case (.listRule, .local): "A rule in \(list) gives the answer."
    case (.listRule, _): "An exception in \(list) lets it through."
    case (.manualAllow, _): "It was allowed with \"pinion allow\" or the dashboard."
    case (.manualBlock, _): "It was blocked with \"pinion block\" or the dashboard."
    case (.pause, _): "Blocking is paused."
    case (.localRecord, _):
      explanation.records.isEmpty
        ? "It has local records, but none of this type." : "A local record gives the answer."
    case (.specialUse, _): "It is a special-use name, which is never forwarded."
    case (.accessList, _): "The client is not in allow_clients."
    case (.noRoute, _): "No upstream's match_domains cover it."
    case (.portal, _): "It goes to the network's own resolvers while the portal is open."
    case (.none, _), (.rebinding, _), (.rateLimit, _): "No rule matches it."
    }
  }
}

extension ExplanationReport: JSONConvertible {
  package var json: JSON {
    [
      "name": question.name.description, "type": question.type.description,
      "client": client.address, "verdict": explanation.verdict.rawValue, "reason": reason,
      "rule": rule?.text, "list": rule?.list, "line": rule?.line, "beaten": beaten,
      "group": explanation.group, "records": explanation.records.map { "\($0.type) \($0)" },
      "match_domain": explanation.matchDomain?.description, "upstreams": explanation.upstreams,
    ]
  }
}
