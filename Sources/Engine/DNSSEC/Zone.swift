import DNSWire
import OpenSSL
import Primitives

/// What one validation brings to the check of a signature.
struct Context {
  /// How far this host's clock may be behind a signer's. It is the least that unbound allows.
  private static var clockSkew: Int { 3600 }

  let budget = Budget()
  var wallTime: Timestamp
  /// Whether a genuine signature counts whatever its times.
  var ignoresTime = false

  func timeFault(of signature: RRSIG) -> ValidationFailure.Reason? {
    if signature.secondsUntilValid(at: wallTime) > Self.clockSkew { return .notYetValid }
    return signature.secondsLeft(at: wallTime) < 0 ? .expired : nil
  }

  /// For how many more seconds a signature vouches for its records.
  func lifetime(of signature: RRSIG) -> UInt32 {
    ignoresTime ? .max : UInt32(clamping: signature.secondsLeft(at: wallTime))
  }

  /// For how many seconds a verified set may be kept (RFC 4035 §5.3.3).
  func ttl(of set: SignedSet, signedWith signature: RRSIG) -> UInt32 {
    min(set.set.ttl, signature.originalTTL, lifetime(of: signature))
  }
}

/// A zone with the keys that are trusted to sign for it.
final class Zone {
  /// Pairs of a signature and a key that are tried for one set, as in unbound.
  private static var attemptLimit: Int { 8 }
  private static var recentLimit: Int { 16 }
  /// An allowance for what OpenSSL holds for a key that is in use.
  private static var keyOverhead: Int { 2048 }
  /// A digest in an array of its own.
  private static var recentLength: Int { 88 }

  let name: CompactName
  private let keys: [ZoneKey]
  /// Digests of the SOA, NSEC and NSEC3 sets that were last verified, newest last. Most of a zone's
  /// denials repeat them.
  private var recent: [[UInt8]] = []

  init(_ name: CompactName, keys: [ZoneKey]) {
    self.name = name
    self.keys = keys
  }

  var byteCount: Int {
    keys.reduce(Self.recentLimit * Self.recentLength) {
      $0 + $1.record.data.count + Self.keyOverhead
    }
  }

  /// The signature with which this zone vouches for a set now (RFC 4035 §5.3).
  func verify(_ set: SignedSet, _ context: Context) throws(Interruption) -> RRSIG {
    let signature = try genuineSignature(of: set, context)
    if !context.ignoresTime, let fault = context.timeFault(of: signature) {
      throw .bogus(fault, in: name)
    }
    return signature
  }

  /// The same, for the types that never come from a wildcard.
  func verifyExact(_ set: SignedSet, _ context: Context) throws(Interruption) -> RRSIG {
    let signature = try verify(set, context)
    guard !signature.isForExpansion(at: set.owner) else { throw .bogus(.badSignature, in: name) }
    return signature
  }

  private func genuineSignature(of set: SignedSet, _ context: Context) throws(Interruption) -> RRSIG
  {
    // Validations share their look-ups, and another one may have trusted other keys.
    if let match = set.match, match.signature.signer == name,
      keys.contains(where: { $0.record.data == match.key.data })
    {
      return match.signature
    }
    guard set.isSigned(by: name) else { throw .bogus(.missingSignature, in: name) }
    for (signature, key) in attempts(for: set, context).dropFirst(set.failedAttempts) {
      if try matches(signature, key, set, context.budget) {
        set.match = (signature, key.record)
        return signature
      }
      set.failedAttempts += 1
      context.budget.endTurn()
    }
    throw .bogus(.badSignature, in: name)
  }

  /// Signatures for another time come last. They are tried only to tell a wrong clock from a forgery.
  private func attempts(for set: SignedSet, _ context: Context) -> [(RRSIG, ZoneKey)] {
    var attempts: [(RRSIG, ZoneKey)] = []
    for isCurrent in [true, false] {
      for signature in set.signatures
      where signature.signer == name && (context.timeFault(of: signature) == nil) == isCurrent {
        for key in keys where key.couldHaveMade(signature) {
          attempts.append((signature, key))
          if attempts.count == Self.attemptLimit { return attempts }
        }
      }
    }
    return attempts
  }

  private func matches(_ signature: RRSIG, _ key: ZoneKey, _ set: SignedSet, _ budget: Budget)
    throws(Interruption) -> Bool
  {
    let data = signature.signedData(of: set.set)
    let digest =
      set.isDenial || set.type == .soa
      ? Self.digest(of: [data, signature.signature, key.record.data]) : nil
    if let digest, let index = recent.firstIndex(of: digest) {
      recent.append(recent.remove(at: index))
      return true
    }
    try budget.spendVerification(in: name)
    guard key.verifies(signature, of: data) else { return false }
    if let digest { recent.append(digest) }
    if recent.count > Self.recentLimit { recent.removeFirst() }
    return true
  }

  /// Each part follows its length, so that no bytes can move from one part to the next.
  private static func digest(of parts: [[UInt8]]) -> [UInt8]? {
    var bytes: [UInt8] = []
    for part in parts {
      bytes.append(bigEndian: UInt64(part.count))
      bytes += part
    }
    return DigestAlgorithm.sha256(bytes)
  }
}
