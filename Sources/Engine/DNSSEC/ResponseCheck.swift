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

/// Checks one response: each link of its chain, and the proof for whatever it says is absent.
///
/// It keeps what it has found, so that a run after an interruption repeats no work.
final class ResponseCheck {
  let response: SignedResponse
  private let type: RecordType
  private let aliases: AliasChain
  private let trust: TrustChain
  /// The zones found so far, by the place of their link. Nil is an insecure one.
  private var zones: [Int: Zone?] = [:]
  private var checkedLinks = 0
  private var denials: [CompactName: Denial] = [:]
  /// What is proven of the name that the links lead to, once that has been worked out.
  private var absence: Absence??
  private var result = Validated()

  init(_ response: SignedResponse, to question: Question, trust: TrustChain) throws(Interruption) {
    self.response = response
    self.trust = trust
    type = question.type
    aliases = try AliasChain(of: response, to: question, under: trust.anchors)
  }

  private var context: Context { trust.context }

  func run() throws(Interruption) -> Validated {
    let zones = try findZones()
    while checkedLinks < aliases.links.count {
      try check(aliases.links[checkedLinks], in: zones[checkedLinks])
      checkedLinks += 1
    }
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
      // A CNAME stands in for the type asked, so only the parent may give one for a DS record.
      let home = link.set.owner.home(of: link.set.type == .cname ? type : link.set.type)
      return (name: home, signers: link.set.signatures.map(\.signer))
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
        let denial = try denial(by: zone)
        guard let absence = try denial.absence(of: set.owner, belowLabels: signature.labels) else {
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
    if absence == nil { absence = .some(try denial(by: zone).absence(of: name, type)) }
    guard let absence = absence ?? nil else {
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

  /// The zone's NSEC and NSEC3 records, which become part of the result.
  private func denial(by zone: Zone) throws(Interruption) -> Denial {
    if let known = denials[zone.name] { return known }
    let denial = try Denial(in: response, by: zone, context)
    for (set, signature) in denial.verified {
      result.authorities.addOnce(accept(set.set, signedWith: signature))
    }
    denials[zone.name] = denial
    return denial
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
    if case .nothing(let name) = aliases.ending,
      !result.authorities.contains(where: { $0.type == .soa }),
      let soa = response.authorities.first(where: { $0.type == .soa && name.isWithin($0.owner) })
    {
      result.authorities.insert(soa.set, at: 0)
    }
    for set in response.authorities where set.isDenial { result.authorities.addOnce(set.set) }
  }
}

extension [RRset] {
  fileprivate mutating func addOnce(_ set: RRset) {
    let isKnown = contains {
      $0.type == set.type && $0.owner == set.owner && $0.records == set.records
    }
    if !isKnown { append(set) }
  }
}
