import DNSWire

/// What NSEC or NSEC3 records prove about a name and a type.
enum Absence {
  case noName
  case noData
  /// The name has a record that says that it does not exist (RFC 9824), so either code is true.
  case compactNoName
  /// The name is a delegation that has no DS record.
  case noDS
  /// An opt-out span covers the name, or the zone's hashes cost too much. It may be unsigned.
  case unprovable

  func fits(_ code: ResponseCode) -> Bool {
    switch self {
    case .noName: code == .nameError
    case .noData, .noDS: code == .noError
    case .compactNoName, .unprovable: code == .noError || code == .nameError
    }
  }
}

/// The NSEC and NSEC3 records that one zone has signed in a response.
struct Denial {
  /// The sets that the proofs rest on, each with its signature.
  private(set) var verified: [(set: SignedSet, signature: RRSIG)] = []
  private var nsec: NSECChain
  private var nsec3: NSEC3Chain

  init(in response: SignedResponse, by zone: Zone, _ context: Context) throws(Interruption) {
    nsec = NSECChain(zone: zone.name)
    nsec3 = NSEC3Chain(zone: zone.name, budget: context.budget)
    for set in response.authorities where set.isDenial && set.isSigned(by: zone.name) {
      let signature = try zone.verify(set, context)
      // A wildcard's NSEC is valid under any owner that it expands to, so there it proves nothing.
      guard !signature.isForExpansion(at: set.owner) else { continue }
      verified.append((set, signature))
      // A name has one such record. A zone that signs thousands must not make each a candidate.
      let records = set.set.records
      guard let record = records.first, records.allSatisfy({ $0 == record }) else { continue }
      if set.type == .nsec {
        nsec.add(record, at: set.owner)
      } else {
        nsec3.add(record, at: set.owner)
      }
    }
  }

  /// What is proven about a name in the zone, if anything is.
  func absence(of name: CompactName, _ type: RecordType) throws(Interruption) -> Absence? {
    if let absence = nsec.absence(of: name, type) { return absence }
    return try nsec3.absence(of: name, type)
  }

  /// Whether a wildcard below the ancestor with so many labels may answer for a name: `noName` if it is
  /// proven that nothing closer exists (RFC 4035 §5.3.4, RFC 5155 §8.8).
  func absence(of name: CompactName, belowLabels labels: Int) throws(Interruption) -> Absence? {
    if nsec.closestEncloser(of: name) == labels { return .noName }
    return try nsec3.absence(ofNextCloser: name.ancestor(labels: labels + 1))
  }
}

extension TypeBitmap {
  /// Whether this is the parent's side of a zone cut.
  private var isDelegation: Bool { contains(.ns) && !contains(.soa) }

  /// Whether the names below are another zone's, or are redirected. Its record then says nothing
  /// about them (RFC 6840 §4.1).
  var hidesDescendants: Bool { isDelegation || contains(.dname) }

  /// What the record of the very name proves about a type (RFC 4035 §5.4, RFC 6840 §4.3 and §4.4).
  func absence(of type: RecordType, at name: CompactName) -> Absence? {
    guard !contains(type), !contains(.cname) else { return nil }
    if isDelegation { return type == .ds ? .noDS : nil }
    // A zone cannot speak of its own DS record, except for the root, which has no parent.
    if type == .ds, contains(.soa), !name.isRoot { return nil }
    if contains(.nxname) { return .compactNoName }
    return type == .any && !isEmpty ? nil : .noData
  }

  /// The same for the record of the wildcard that answers for a name, which makes no delegation.
  func absence(of type: RecordType, atWildcard wildcard: CompactName) -> Absence? {
    absence(of: type, at: wildcard) == .noData ? .noData : nil
  }
}
