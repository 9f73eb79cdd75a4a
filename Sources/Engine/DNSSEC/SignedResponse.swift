import DNSWire
import Primitives

/// A record set from an upstream, and how far the check of its signatures has come.
final class SignedSet {
  let set: RRset
  /// The signatures whose signer could be the set's zone (RFC 4035 §5.3.1).
  let signatures: [RRSIG]
  /// A signature that matches the records, and the key under which it does.
  var match: (signature: RRSIG, key: DNSKEY)?
  var failedAttempts = 0

  init(_ set: RRset) {
    let home = set.owner.home(of: set.type)
    let labels = set.owner.labelCount
    self.set = set
    signatures = set.signatures.compactMap(RRSIG.init).filter {
      home.isWithin($0.signer) && $0.labels <= labels && $0.labels >= $0.signer.labelCount
    }
  }

  var owner: CompactName { self.set.owner }
  var type: RecordType { self.set.type }
  var isDenial: Bool { type == .nsec || type == .nsec3 }

  /// Where a CNAME or DNAME leads.
  var target: CompactName? { self.set.records.first.flatMap { CompactName(reading: $0, at: 0) } }

  func isSigned(by zone: CompactName) -> Bool { signatures.contains { $0.signer == zone } }
}

/// An upstream's response, taken apart. Nothing in it is trusted yet.
struct SignedResponse {
  /// A chain of twenty CNAMEs, each from a wildcard, has under half as many.
  private static var setLimit: Int { 128 }
  /// Room for the 4,000 addresses of the largest message. Compressed names could make it far more.
  private static var byteLimit: Int { 320 << 10 }

  let code: ResponseCode
  let flags: Header.Flags
  let answers: [SignedSet]
  let authorities: [SignedSet]
  let errors: [(code: UInt16, text: String)]
  /// The memory that it holds.
  let byteCount: Int

  /// Fails if the response is over the limits.
  init?(_ answer: Answer) {
    guard let header = try? Header(reading: answer.message),
      let (sets, bytes) = answer.rrsets(atMost: Self.setLimit, bytes: Self.byteLimit)
    else { return nil }
    code = answer.responseCode
    flags = header.flags
    answers = sets.filter { $0.section == .answer }.map(SignedSet.init)
    authorities = sets.filter { $0.section == .authority }.flatMap(\.sidesOfCut).map(SignedSet.init)
    errors = answer.errors
    byteCount = bytes
  }

  func answer(_ owner: CompactName, _ type: RecordType) -> SignedSet? {
    answers.first { $0.type == type && $0.owner == owner }
  }

  /// Names the upstream's filter as the cause of a failure, if that fits. The answer fails either way.
  func blamingFilter(for failure: ValidationFailure) -> ValidationFailure {
    guard failure.reason == .missingSignature || failure.reason == .missingProof, looksFiltered
    else { return failure }
    return ValidationFailure(reason: .filtered, zone: failure.zone)
  }

  /// Filtering resolvers say so (RFC 8914 §4.16 to §4.18), give the unspecified address, or, as Quad9
  /// does, clear RA in a bare NXDOMAIN.
  private var looksFiltered: Bool {
    let blocks = ExtendedError.Code.blocked.rawValue...ExtendedError.Code.filtered.rawValue
    if errors.contains(where: { blocks.contains($0.code) }) { return true }
    if code == .nameError, authorities.isEmpty, !flags.contains(.recursionAvailable) { return true }
    let addresses = answers.filter { $0.type == .a || $0.type == .aaaa }.flatMap(\.set.records)
    return addresses.contains { $0.allSatisfy { $0 == 0 } }
  }
}

extension RRset {
  /// The set, or its two halves if it has the NSEC records of both sides of a zone cut. They share an
  /// owner, but are signed apart, and a chain from parent to child may need both (RFC 4035 §5.2).
  fileprivate var sidesOfCut: [RRset] {
    guard type == .nsec, records.count > 1 else { return [self] }
    func isAtApex(_ record: [UInt8]) -> Bool {
      guard let next = CompactName(reading: record, at: 0) else { return false }
      return TypeBitmap(record[next.count...])?.contains(.soa) == true
    }
    return [false, true].compactMap { isChild in
      var side = self
      side.records = records.filter { isAtApex($0) == isChild }
      side.signatures = signatures.filter { (RRSIG($0)?.signer == owner) == isChild }
      return side.records.isEmpty ? nil : side
    }
  }
}

extension CompactName {
  /// The name whose zone holds this name's records of a type. A DS record is on the parent's side.
  func home(of type: RecordType) -> CompactName { type == .ds ? parent : self }
}
