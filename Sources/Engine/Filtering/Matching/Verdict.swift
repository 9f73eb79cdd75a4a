import DNSWire
import Primitives

/// What the rules say about one question.
package enum Verdict: Equatable, Sendable {
  case unmatched
  /// An exception matched. It also covers the CNAME targets in the answer.
  case allowed(RuleMatch)
  case blocked(RuleMatch)
  case rewritten(RuleMatch, Rewrite)

  package var blocks: Bool {
    switch self {
    case .blocked: true
    case .rewritten(_, let rewrite): rewrite.blocks
    case .unmatched, .allowed: false
    }
  }

  package var match: RuleMatch? {
    switch self {
    case .unmatched: nil
    case .allowed(let match), .blocked(let match), .rewritten(let match, _): match
    }
  }
}

/// What `$dnstype` rules say about a name's other types. NXDOMAIN would deny those too.
package enum TypeDependence: Sendable {
  case none
  /// The name is blocked, but not for every type.
  case differs
  /// A rewrite gives it records of another type.
  case hasRecords
}

/// Which rule matched, in eight bytes. The `Filter` that gave it can turn it into text.
package struct RuleMatch: Hashable, Sendable {
  private static var networkFlag: UInt64 { 1 << 30 }

  /// From the top: 16 bits of list, 16 for the `RuleForm` of a rule in the name index, a spare bit,
  /// a flag for a network, and 30 bits of `detail`.
  package let bits: UInt64

  package init(bits: UInt64) { self.bits = bits }

  init(list: Int, form: RuleForm?, detail: Int) {
    bits = UInt64(list) << 48 | UInt64(form?.bit ?? 0) << 32 | UInt64(detail)
  }

  init(list: Int, form: RuleForm, network: IPNetwork) {
    bits = RuleMatch(list: list, form: form, detail: network.prefixLength).bits | Self.networkFlag
  }

  /// An index into `Filter.listNames`.
  package var list: Int { Int(bits >> 48) }
  var form: RuleForm? { RuleForm(strongestOf: UInt16(truncatingIfNeeded: bits >> 32)) }
  /// The length of a name, the prefix length of a network or, where there is no form, a pattern
  /// rule's place in its list.
  var detail: Int { Int(bits & (Self.networkFlag - 1)) }
  var isNetwork: Bool { bits & Self.networkFlag != 0 }

  /// The network of an address rule, given the reverse name of the address that it matched.
  func network(for reverseName: Name) -> IPNetwork? {
    guard isNetwork, let address = IPAddress(reverseName: reverseName) else { return nil }
    return IPNetwork(address, prefixLength: detail)
  }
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

  /// Whether it leads nowhere: it is only a response code, or 0.0.0.0.
  package var blocks: Bool { records.allSatisfy { $0.address?.isUnspecified == true } }
}

/// A verdict with its reasons.
package struct ExplainedVerdict: Sendable {
  package var verdict: Verdict

  /// The other rules that matched, strongest first.
  package var beaten: [RuleMatch]
}
