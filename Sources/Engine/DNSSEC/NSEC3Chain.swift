import DNSWire
import OpenSSL
import Primitives

/// Proofs from a zone's verified NSEC3 records (RFC 5155 §8).
struct NSEC3Chain {
  private struct Link {
    var owner: [UInt8]
    var next: [UInt8]
    var isOptOut: Bool
    var types: TypeBitmap

    /// The zone's last record leads back to its first.
    func covers(_ hash: [UInt8]) -> Bool {
      let isAfterOwner = owner.lexicographicallyPrecedes(hash)
      let isBeforeNext = hash.lexicographicallyPrecedes(next)
      return owner.lexicographicallyPrecedes(next)
        ? isAfterOwner && isBeforeNext : isAfterOwner || isBeforeNext
    }
  }

  private struct Parameters: Equatable {
    var iterations: Int
    var salt: [UInt8]
  }

  /// RFC 9276 §3.2 lets a validator call a costlier zone's denials insecure.
  private static var iterationLimit: Int { 50 }
  /// SHA-1 is the only hash that is defined, as algorithm 1.
  private static var hashLength: Int { 20 }

  private let zone: CompactName
  private let budget: Budget
  private var parameters: Parameters?
  private var links: [Link] = []

  init(zone: CompactName, budget: Budget) {
    self.zone = zone
    self.budget = budget
  }

  /// Leaves out a record with an unknown hash or flag, or with other parameters than the first (§8.2).
  mutating func add(_ record: [UInt8], at owner: CompactName) {
    guard record.count > 5, record[0] == 1, record[1] <= 1, owner.isBelow(zone),
      owner.parent == zone, let hash = Self.hash(spelled: owner.firstLabel)
    else { return }
    let saltEnd = 5 + Int(record[4])
    let nextEnd = saltEnd + 1 + Self.hashLength
    guard nextEnd <= record.count, record[saltEnd] == Self.hashLength,
      let types = TypeBitmap(record[nextEnd...])
    else { return }
    let own = Parameters(
      iterations: Int(record.span.uint16(at: 2)), salt: Array(record[5..<saltEnd]))
    guard own == parameters ?? own else { return }
    parameters = own
    let next = Array(record[saltEnd + 1..<nextEnd])
    links.append(Link(owner: hash, next: next, isOptOut: record[1] == 1, types: types))
  }

  func absence(of name: CompactName, _ type: RecordType) throws(Interruption) -> Absence? {
    guard let parameters else { return nil }
    guard parameters.iterations <= Self.iterationLimit else { return .unprovable }
    var nextCloser = try hash(name, parameters)
    if let link = link(at: nextCloser) { return link.types.absence(of: type, at: name) }
    // The closest encloser proof of §8.3.
    for labels in stride(from: name.labelCount - 1, through: zone.labelCount, by: -1) {
      let candidate = try hash(name.ancestor(labels: labels), parameters)
      guard let encloser = link(at: candidate) else {
        nextCloser = candidate
        continue
      }
      guard !encloser.types.hidesDescendants, let span = link(covering: nextCloser) else {
        return nil
      }
      if span.isOptOut { return .unprovable }
      let wildcard = name.wildcard(belowLabels: labels)
      let hashed = try hash(wildcard, parameters)
      if let link = link(at: hashed) { return link.types.absence(of: type, atWildcard: wildcard) }
      return link(covering: hashed) == nil ? nil : .noName
    }
    return nil
  }

  func absence(ofNextCloser name: CompactName) throws(Interruption) -> Absence? {
    guard let parameters else { return nil }
    guard parameters.iterations <= Self.iterationLimit else { return .unprovable }
    guard let span = link(covering: try hash(name, parameters)) else { return nil }
    return span.isOptOut ? .unprovable : .noName
  }

  private func link(at hash: [UInt8]) -> Link? { links.first { $0.owner == hash } }
  private func link(covering hash: [UInt8]) -> Link? { links.first { $0.covers(hash) } }

  /// RFC 5155 §5.
  private func hash(_ name: CompactName, _ parameters: Parameters) throws(Interruption) -> [UInt8] {
    try budget.spendHash(in: zone)
    var hash = name.bytes
    for _ in 0...parameters.iterations {
      guard let next = DigestAlgorithm.sha1(hash + parameters.salt) else {
        throw .bogus(.missingProof, in: zone)
      }
      hash = next
    }
    return hash
  }

  /// Reads base 32 with the extended hexadecimal alphabet (RFC 4648 §7), eight digits at a time.
  private static func hash(spelled label: ArraySlice<UInt8>) -> [UInt8]? {
    guard label.count == hashLength * 8 / 5, label.allSatisfy({ $0.isDigit || $0.isLetter })
    else { return nil }
    var hash: [UInt8] = []
    for start in stride(from: label.startIndex, to: label.endIndex, by: 8) {
      let digits = String(decoding: label[start..<start + 8], as: UTF8.self)
      guard let bits = UInt64(digits, radix: 32) else { return nil }
      hash += stride(from: 32, through: 0, by: -8).map { UInt8(truncatingIfNeeded: bits >> $0) }
    }
    return hash
  }
}
