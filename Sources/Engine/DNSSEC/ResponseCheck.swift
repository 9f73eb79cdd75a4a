import DNSWire

/// What is left of a response that is not bogus.
struct Validated {
  /// Whether every part is proven. If not, some part is proven to be unsigned.
  var isSecure = true
  var answers: [RRset] = []
  var authorities: [RRset] = []
  /// The seconds until the first of its signatures ends.
  var lifetime = UInt32.max
}

/// Judges one response: each link of its chain, and the proof for whatever it says is absent.
final class ResponseCheck {
  let response: SignedResponse
  private let type: RecordType
  private let aliases: AliasChain
  private let trust: TrustChain
  /// The proofs so far, by name and closest encloser, so that no later turn pays for their hashes.
  private var proofs: [(name: CompactName, labels: Int?, absence: Absence?)] = []
  /// The zones found so far, by the place of their link. Nil is an insecure one.
  private var zones: [Int: Zone?] = [:]
  private var result = Validated()

  init(_ response: SignedResponse, to question: Question, trust: TrustChain) throws(Interruption) {
    self.response = response
    self.trust = trust
    type = question.type
    aliases = try AliasChain(of: response, to: question, under: trust.anchors)
  }

  private var context: Context { trust.context }

  func run() throws(Interruption) -> Validated {
    result = Validated()
    let zones = try findZones()
    for (link, zone) in zip(aliases.links, zones) { try check(link, in: zone) }
    let last = zones.last ?? nil
    switch aliases.ending {
    case .data: try expect(.noError, in: last)
    case .overflow: try expect(.nameExists, in: last)
    case .nothing(let name): try checkAbsence(of: name, in: last)
    }
    if !result.isSecure { keepUnverifiedAuthorities() }
    return result
  }

  /// The zone of each link, and then of the name that is denied. Their look-ups go out together.
  private func findZones() throws(Interruption) -> [Zone?] {
    var subjects = aliases.links.map { link in
      (name: link.set.owner.home(of: link.set.type), signers: link.set.signatures.map(\.signer))
    }
    if case .nothing(let name) = aliases.ending {
      let signers = response.authorities.flatMap(\.signatures).map(\.signer)
      subjects.append((name.home(of: type), signers))
    }
    for (index, subject) in subjects.enumerated() where zones[index] == nil {
      do { zones[index] = .some(try trust.zone(of: subject.name, signers: subject.signers)) } catch
      {
        guard case .waiting = error else { throw error }
      }
    }
    guard zones.count == subjects.count else { throw .waiting }
    return zones.sorted { $0.key < $1.key }.map(\.value)
  }

  private func check(_ link: AliasChain.Link, in zone: Zone?) throws(Interruption) {
    var set = link.set.set
    if let zone {
      let mayExpand = set.type != .dname && set.type != .ds
      let signature =
        try mayExpand ? zone.verify(link.set, context) : zone.verifyExact(link.set, context)
      set = accept(set, signedWith: signature)
      if signature.isForExpansion(at: set.owner) {
        guard let absence = try prove(set.owner, belowLabels: signature.labels, in: zone) else {
          throw .bogus(.missingProof, in: zone.name)
        }
        if absence == .unprovable { result.isSecure = false }
      }
    } else {
      result.isSecure = false
    }
    result.answers.addOnce(set)
    if var alias = link.synthesized {
      alias.ttl = set.ttl
      result.answers.addOnce(alias)
    }
  }

  /// The response code is not signed, so it must be the one that the signed records imply.
  private func expect(_ code: ResponseCode, in zone: Zone?) throws(Interruption) {
    if let zone, response.code != code { throw .bogus(.contradiction, in: zone.name) }
  }

  private func checkAbsence(of name: CompactName, in zone: Zone?) throws(Interruption) {
    guard let zone else {
      result.isSecure = false
      return
    }
    guard let absence = try prove(name, belowLabels: nil, in: zone) else {
      // The signatures may be for an earlier link, and the name may lie in an unsigned zone below.
      if let closest = try trust.zone(of: name.home(of: type)) {
        throw .bogus(.missingProof, in: closest.name)
      }
      result.isSecure = false
      return
    }
    guard absence.fits(response.code) else { throw .bogus(.contradiction, in: zone.name) }
    if absence == .unprovable { result.isSecure = false }
    if let soa = response.authorities.first(where: { $0.type == .soa && $0.owner == zone.name }) {
      let signature = try zone.verifyExact(soa, context)
      result.authorities.insert(accept(soa.set, signedWith: signature), at: 0)
    }
  }

  /// What the zone's denials prove: of the type asked, or with `labels` of a wildcard's right to answer.
  private func prove(_ name: CompactName, belowLabels labels: Int?, in zone: Zone)
    throws(Interruption) -> Absence?
  {
    let denial = try Denial(in: response, by: zone, context)
    for (set, signature) in denial.verified {
      result.authorities.addOnce(accept(set.set, signedWith: signature))
    }
    if let known = proofs.first(where: { $0.name == name && $0.labels == labels }) {
      return known.absence
    }
    let absence: Absence?
    if let labels {
      absence = try denial.absence(of: name, belowLabels: labels)
    } else {
      absence = try denial.absence(of: name, type)
    }
    proofs.append((name, labels, absence))
    return absence
  }

  private func accept(_ set: RRset, signedWith signature: RRSIG) -> RRset {
    var set = set
    set.ttl = min(set.ttl, signature.originalTTL)
    result.lifetime = min(result.lifetime, context.lifetime(of: signature))
    return set
  }

  /// An insecure denial needs its SOA to be cached, and a client with anchors of its own needs the
  /// NSEC records.
  private func keepUnverifiedAuthorities() {
    var denied: CompactName?
    if case .nothing(let name) = aliases.ending { denied = name }
    for set in response.authorities {
      let isSOA = set.type == .soa && denied != nil
      if isSOA, result.authorities.contains(where: { $0.type == .soa }) { continue }
      if isSOA || set.isDenial { result.authorities.addOnce(set.set) }
    }
  }
}

extension [RRset] {
  fileprivate mutating func addOnce(_ set: RRset) {
    if !contains(where: { $0.type == set.type && $0.owner == set.owner }) { append(set) }
  }
}
