import Primitives
import Settings

package enum PinVerdict: Equatable, Sendable {
  case unpinned
  /// `pins_expire` has passed, so the pins were not compared.
  case expired
  case matched
  case mismatched(TrustFailure)
}

extension TrustPolicy {
  /// `chain` holds the pins of a verified chain, leaf first.
  func verdict(on chain: [Pin], at now: Timestamp) -> PinVerdict {
    guard hasPins else { return .unpinned }
    if let pinsExpire, now >= pinsExpire { return .expired }
    let holdsPins = pins.isEmpty || chain.contains(where: pins.contains)
    let holdsLeafPins = leafPins.isEmpty || chain.prefix(1).contains(where: leafPins.contains)
    if holdsPins && holdsLeafPins { return .matched }
    let seen = chain.map(\.description).joined(separator: ", ")
    return .mismatched(
      TrustFailure(
        .pinMismatch,
        "no \(holdsPins ? "leaf pin" : "pin") matches. The server's chain has \(seen), leaf first."
          + TrustFailure.referral))
  }
}
