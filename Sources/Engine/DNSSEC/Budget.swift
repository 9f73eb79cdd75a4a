import DNSWire

/// The work that one question may cost. A zone can be built so that a naive validator needs hours
/// (CVE-2023-50387 and CVE-2023-50868).
final class Budget {
  /// A chain of ten CNAMEs through zones that are all new needs about forty.
  private static var verificationLimit: Int { 96 }
  /// NSEC3 hashes and DS digests. A denial under ip6.arpa needs up to 35.
  private static var hashLimit: Int { 512 }
  /// A name under ip6.arpa has 34 labels, and each may be a delegation.
  private static var lookUpLimit: Int { 64 }
  /// A turn is eight verifications, and eight hashes count as one.
  private static var turnLength: Int { 64 }
  private static var verificationLength: Int { 8 }

  private var verifications = 0
  private var hashes = 0
  private var lookUps = 0
  private var turn = 0

  func beginTurn() { turn = 0 }
  func endTurn() { turn = Self.turnLength }

  func spendVerification(in zone: CompactName) throws(Interruption) {
    guard verifications < Self.verificationLimit else { throw .bogus(.overBudget, in: zone) }
    guard turn < Self.turnLength else { throw .yielding }
    verifications += 1
    turn += Self.verificationLength
  }

  /// A proof is never cut short by the end of a turn, since its hashes are not kept.
  func spendHash(in zone: CompactName) throws(Interruption) {
    guard hashes < Self.hashLimit else { throw .bogus(.overBudget, in: zone) }
    hashes += 1
    turn += 1
  }

  func spendLookUp(in zone: CompactName) throws(Interruption) {
    guard lookUps < Self.lookUpLimit else { throw .bogus(.overBudget, in: zone) }
    lookUps += 1
  }
}
