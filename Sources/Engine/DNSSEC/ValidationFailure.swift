import DNSWire
import Forwarding

/// Why an answer is bogus, and the zone in which that showed.
package struct ValidationFailure: Equatable, CustomStringConvertible, Sendable {
  package enum Reason: Sendable {
    case badSignature, missingSignature, missingProof
    /// The signature is genuine, but not for this time.
    case expired, notYetValid
    case missingKeys, noTrustedKey
    /// The response code or a CNAME says other than the signed records do.
    case contradiction
    /// The unsigned answer looks like one of the upstream's own blocks.
    case filtered
    /// The upstream answered a look-up of keys with an error.
    case keysUnavailable
    case overBudget
  }

  package var reason: Reason
  package var zone: CompactName

  /// Whether a wrong clock would explain it.
  package var isAboutTime: Bool { reason == .expired || reason == .notYetValid }

  package var description: String {
    // With the cause, this much fits in the smallest reply beside the longest question.
    let name = zone.description
    let shown = name.count > 100 ? "..." + name.suffix(100) : name
    return "\(zone.isRoot ? "the root zone" : shown): \(cause)"
  }

  /// The Extended DNS Errors that clients get.
  var errors: [(code: UInt16, text: String)] {
    let first = (code.rawValue, description)
    return reason == .filtered ? [first, (ExtendedError.Code.filtered.rawValue, "")] : [first]
  }

  private var code: ExtendedError.Code {
    switch reason {
    case .badSignature, .contradiction, .filtered, .overBudget: .dnssecBogus
    case .expired: .signatureExpired
    case .notYetValid: .signatureNotYetValid
    case .missingKeys, .noTrustedKey, .keysUnavailable: .dnskeyMissing
    case .missingSignature: .rrsigsMissing
    case .missingProof: .nsecMissing
    }
  }

  private var cause: String {
    switch reason {
    case .badSignature: "a signature does not match the records"
    case .missingSignature: "the zone is signed, but records came without its signature"
    case .missingProof: "nothing proves that a name or record is absent"
    case .expired: "a signature has expired, or this host's clock is ahead"
    case .notYetValid: "a signature is not valid yet, or this host's clock is behind"
    case .missingKeys: "the zone is signed, but the upstream gave no keys for it"
    case .noTrustedKey: "none of its keys matches its DS record or trust anchor"
    case .contradiction: "the answer contradicts its signed records"
    case .filtered: "the upstream blocked the name, and a block has no signature"
    case .keysUnavailable: "the upstream could not fetch its keys"
    case .overBudget: "validating it takes more work than is allowed"
    }
  }
}

/// Why a validation stops short of an answer. After the first two it starts again from the top, and
/// passes quickly over what it has already verified.
enum Interruption: Error {
  /// It needs look-ups that have not come back.
  case waiting
  /// It has had its turn, and lets other queries go first.
  case yielding
  case bogus(ValidationFailure)
  case unreachable(UpstreamError)

  static func bogus(_ reason: ValidationFailure.Reason, in zone: CompactName) -> Interruption {
    .bogus(ValidationFailure(reason: reason, zone: zone))
  }
}
