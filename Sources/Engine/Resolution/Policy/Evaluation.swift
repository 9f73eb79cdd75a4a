import DNSWire
import Filtering
import Primitives

/// Why a query got the result that it got.
package enum Cause: UInt8, CaseIterable, Sendable {
  case none, listRule, manualAllow, manualBlock, pause, rebinding, localRecord, specialUse
  case accessList, rateLimit, noRoute, portal, singleLabel, safeSearch
  /// A list's rule for an address in the answer.
  case addressRule
  /// A rule that was made at `/help`.
  case selfService
  /// The name's upstreams are for another network or other clients.
  case routeNotInForce
  /// The answer failed DNSSEC validation.
  case dnssec
  /// The same, because the upstream blocked a name in a signed zone.
  case upstreamFilter
}

/// What the rules have decided about one query so far.
struct Evaluation {
  enum Exemption {
    case none
    /// A pause, or an exception for the name asked, which covers its whole chain of CNAMEs.
    case fromBlocks
    /// One of pinion's own look-ups, which only local records answer.
    case fromRules
  }

  var client: ClientIdentity
  /// When the query arrived.
  var time: Instant

  var groups = GroupSet()
  var safeSearch = SafeSearch()
  /// The groups that go on blocking during a pause that keeps schedules.
  var keptGroups: GroupSet?
  /// When a schedule, a pause or a timed rule next changes what this client gets. No TTL outlasts it.
  var validUntil = Instant.distantFuture
  var exemption = Exemption.none
  /// Whether a self-service rule has the name asked. It covers the whole chain of CNAMEs, but each
  /// link still meets services, scheduled groups and manual blocks.
  var hasSelfServiceRule = false
  var cause = Cause.none
  /// A `RuleMatch` for a list's rule, the length of the domain for a manual one.
  var detail: UInt64 = 0
  /// What `cause` is about, in wire format, where that is not the name asked: a CNAME's target, or
  /// the reverse name of an address in the answer. For a DNSSEC failure, it is the text that says why.
  var subject: [UInt8]?
  /// Whether a public name's CNAME has led to a local answer, while rebinding protection is on.
  var isFromOutside = false
  /// What the rules say about other types of the name last decided on.
  var typeDependence = TypeDependence.none

  var match: RuleMatch? {
    cause == .listRule || cause == .addressRule ? RuleMatch(bits: detail) : nil
  }

  mutating func limitTTL(to end: Instant) { validUntil = min(validUntil, end) }

  /// The name itself exists, and may have a public address of the other family.
  mutating func noteRebinding() {
    cause = .rebinding
    subject = nil
    typeDependence = .differs
  }

  mutating func note(_ match: RuleMatch, as cause: Cause = .listRule) {
    self.cause = cause
    detail = match.bits
  }
}

extension Cause {
  /// The rule and its list as people read them, given the name that it matched.
  func rule(detail: UInt64, name: Name, filter: Filter) -> (text: String?, list: String)? {
    switch self {
    case .listRule, .addressRule:
      let match = RuleMatch(bits: detail)
      guard filter.listNames.indices.contains(match.list) else { return nil }
      return (filter.text(of: match, for: name), filter.listNames[match.list])
    case .manualAllow, .manualBlock:
      let domain = Name(wire: name.span.extracting(last: Int(clamping: detail)))
      return (domain.map { "\(self == .manualAllow ? "@@" : "")||\($0)^" }, "manual")
    case .selfService: return ("@@|\(name)^", "self-service")
    default: return nil
    }
  }
}
