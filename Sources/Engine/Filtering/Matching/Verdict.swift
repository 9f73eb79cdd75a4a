import DNSWire

/// What the rules say about one question.
package enum Verdict: Equatable, Sendable {
  case unmatched
  /// An exception matched. It also covers the CNAME targets in the answer.
  case allowed(RuleMatch)
  case blocked(RuleMatch)
  case rewritten(RuleMatch, Rewrite)

  package var match: RuleMatch? {
    switch self {
    case .unmatched: nil
    case .allowed(let match), .blocked(let match), .rewritten(let match, _): match
    }
  }
}

/// Which rule matched, in eight bytes. The `Filter` that gave it can turn it into text.
package struct RuleMatch: Hashable, Sendable {
  /// From the top: 16 bits of list, 16 for a name rule's `RuleForm`, and 32 for the length of its
  /// name or, where there is no form, for a pattern rule's place in its list.
  package let bits: UInt64

  package init(bits: UInt64) { self.bits = bits }

  init(list: Int, form: RuleForm?, detail: Int) {
    bits = UInt64(list) << 48 | UInt64(form?.bit ?? 0) << 32 | UInt64(detail)
  }

  /// An index into `Filter.listNames`.
  package var list: Int { Int(bits >> 48) }
  var form: RuleForm? { RuleForm(strongestOf: UInt16(truncatingIfNeeded: bits >> 32)) }
  var detail: Int { Int(bits & 0xFFFF_FFFF) }
}

/// The answer that a trusted rule dictates.
package struct Rewrite: Hashable, Sendable {
  package var responseCode: ResponseCode
  /// One CNAME, or records of any types, of which the answer takes those that were asked for.
  package var records: [RecordData]

  package init(responseCode: ResponseCode = .noError, records: [RecordData] = []) {
    self.responseCode = responseCode
    self.records = records
  }
}

/// A verdict with its reasons.
package struct ExplainedVerdict: Sendable {
  package var verdict: Verdict
  /// The client's group, if it is in one.
  package var group: String?
  /// The other rules that matched, strongest first.
  package var beaten: [RuleMatch]
}
