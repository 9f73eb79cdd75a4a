import DNSWire
import Forwarding
import Primitives

/// A question for DS or DNSKEY records.
struct LookUp: Hashable {
  var route: Route.ID
  var name: CompactName
  var type: RecordType
}

/// Walks from a trust anchor down to a name, a label at a time, for one validation (RFC 4035 §5.2).
///
/// A name is insecure only where a zone that is secure says so. A missing signature says nothing.
final class TrustChain {
  /// As long as the pipeline remembers a failure, so that a clock that has been set counts at once.
  private static var failureTTL: UInt32 { 3 }
  /// However long the TTLs are, a zone's keys are checked daily.
  private static var longestTTL: UInt32 { 86400 }
  /// A zone with several signers that all change their algorithm has about a dozen.
  private static var keyLimit: Int { 64 }
  /// How many labels are asked about at once.
  private static var window: Int { 4 }

  let anchors: Anchors
  private(set) var context = Context(wallTime: Timestamp(milliseconds: 0))
  /// The look-ups that have come back.
  var responses: [LookUp: Result<SignedResponse, Interruption>] = [:]
  /// The look-ups that are needed or likely to be, and have not come back.
  private(set) var wanted: [LookUp] = []
  /// What this validation made of an anchor's keys, if it was the one to check them.
  private(set) var anchorCheck: (zone: CompactName, failure: ValidationFailure?)?
  private let route: Route.ID
  private let cache: KeyCache
  /// What this validation has found out. The cache may have no room for it, or the TTL may be zero.
  private var learned: [CompactName: Delegation] = [:]
  private var now = Instant(sinceBoot: .zero)

  init(from anchors: Anchors, on route: Route.ID, cache: KeyCache) {
    self.anchors = anchors
    self.route = route
    self.cache = cache
  }

  func beginTurn(at time: Instant, wallTime: Timestamp) {
    now = time
    context.wallTime = wallTime
    context.budget.beginTurn()
    wanted = []
  }

  /// Starts over without the signatures' times. Nothing that it learns from then on is cached.
  func ignoreTime() {
    context.ignoresTime = true
    learned = [:]
  }

  /// The secure zone that must have signed what is said of a name, or nil if the name is insecure.
  ///
  /// `signers` are the zones that claim to have signed. They only save the walk to the name itself.
  func zone(of name: CompactName, signers: [CompactName] = []) throws(Interruption) -> Zone? {
    guard let anchor = anchors.anchor(for: name) else { return nil }
    let signer = signers.filter { name.isWithin($0) && $0.isWithin(anchor.zone) }
      .max { $0.count < $1.count }
    let target = signer ?? name
    var zone: Zone?
    for labels in closestCut(to: target, below: anchor.zone)...target.labelCount {
      let step = target.ancestor(labels: labels)
      let delegation: Delegation
      do { delegation = try learn(step, below: zone, anchor) } catch {
        if case .waiting = error { lookAhead(from: labels, to: target, signer != nil, anchor) }
        throw error
      }
      switch delegation {
      case .secure(let child): zone = child
      case .insecure: return nil
      case .absent: break
      case .bogus(let failure): throw .bogus(failure)
      }
    }
    // The walk starts at a cut, so there is a zone. Without one, nil would mean insecure.
    guard let zone else { throw .bogus(.missingKeys, in: anchor.zone) }
    return zone
  }

  /// The labels of the closest ancestor that is known to be a zone cut, or else of the anchor.
  private func closestCut(to name: CompactName, below anchor: CompactName) -> Int {
    var ancestor = name
    while ancestor.count > anchor.count {
      switch known(ancestor) {
      case .secure, .insecure, .bogus: return ancestor.labelCount
      case .absent, nil: ancestor = ancestor.parent
      }
    }
    return anchor.labelCount
  }

  private func known(_ name: CompactName) -> Delegation? {
    if let delegation = learned[name] { return delegation }
    let cached = cache.find(name, on: route, at: now)
    if context.ignoresTime, case .bogus = cached { return nil }
    return cached
  }

  private func learn(_ name: CompactName, below parent: Zone?, _ anchor: Anchors.Anchor)
    throws(Interruption) -> Delegation
  {
    if let delegation = known(name) { return delegation }
    var found: (delegation: Delegation, ttl: UInt32)
    var failure: ValidationFailure?
    do throws(Interruption) {
      if let parent {
        found = try delegation(of: name, in: parent)
      } else {
        guard name == anchor.zone else { throw Interruption.bogus(.missingKeys, in: name) }
        found = try keys(of: name, vouchedForBy: anchor.entryPoints)
      }
    } catch {
      // A spent budget is the question's fault, and must not count against a zone that others need.
      guard case .bogus(let cause) = error, cause.reason != .overBudget else { throw error }
      failure = cause
      found = (.bogus(cause), Self.failureTTL)
    }
    learned[name] = found.delegation
    guard !context.ignoresTime else { return found.delegation }
    if parent == nil { anchorCheck = (name, failure) }
    let end = now + .seconds(Int(min(found.ttl, Self.longestTTL)))
    cache.store(found.delegation, for: name, on: route, until: end)
    return found.delegation
  }

  /// What a secure zone says of a name in it.
  private func delegation(of name: CompactName, in parent: Zone) throws(Interruption) -> (
    Delegation, UInt32
  ) {
    let response = try response(to: name, .ds)
    if let set = response.answer(name, .ds) {
      let ttl = context.ttl(of: set, signedWith: try parent.verifyExact(set, context))
      let entryPoints = EntryPoints(ds: set.set.records)
      guard !entryPoints.isEmpty else { return (.insecure, ttl) }
      let (zone, keyTTL) = try keys(of: name, vouchedForBy: entryPoints)
      return (zone, min(ttl, keyTTL))
    }
    if let alias = response.answer(name, .cname), alias.isSigned(by: parent.name) {
      let signature = try parent.verify(alias, context)
      // A wildcard's CNAME is valid under any owner, so alone it could hide a zone for its whole TTL.
      if signature.isForExpansion(at: name) {
        let denial = try Denial(in: response, by: parent, context)
        guard try denial.absence(of: name, belowLabels: signature.labels) != nil else {
          throw .bogus(.missingProof, in: parent.name)
        }
      }
      return (.absent, context.ttl(of: alias, signedWith: signature))
    }
    let denial = try Denial(in: response, by: parent, context)
    let ttl = denial.verified.map { context.ttl(of: $0.set, signedWith: $0.signature) }.min() ?? 0
    switch try denial.absence(of: name, .ds) {
    case .noDS, .unprovable: return (.insecure, ttl)
    case .noData, .noName, .compactNoName: return (.absent, ttl)
    case nil:
      let failure = ValidationFailure(reason: .missingProof, zone: parent.name)
      throw .bogus(response.blamingFilter(for: failure))
    }
  }

  /// A zone's keys count once one that is vouched for has signed them all.
  private func keys(of name: CompactName, vouchedForBy entryPoints: EntryPoints)
    throws(Interruption) -> (Delegation, UInt32)
  {
    guard let set = try response(to: name, .dnskey).answer(name, .dnskey) else {
      throw .bogus(.missingKeys, in: name)
    }
    guard set.set.records.count <= Self.keyLimit else { throw .bogus(.overBudget, in: name) }
    let records = set.set.records.compactMap(DNSKEY.init)
    var trusted: [ZoneKey] = []
    for key in records.map(ZoneKey.init)
    where try entryPoints.vouch(for: key, of: name, context.budget) {
      trusted.append(key)
    }
    guard !trusted.isEmpty else { throw .bogus(.noTrustedKey, in: name) }
    let signature = try Zone(name, keys: trusted).verifyExact(set, context)
    let zone = Zone(name, keys: records.map(ZoneKey.init))
    return (.secure(zone), context.ttl(of: set, signedWith: signature))
  }

  private func response(to name: CompactName, _ type: RecordType) throws(Interruption)
    -> SignedResponse
  {
    guard let result = responses[LookUp(route: route, name: name, type: type)] else {
      want(name, type)
      throw .waiting
    }
    return try result.get()
  }

  private func want(_ name: CompactName, _ type: RecordType) {
    let lookUp = LookUp(route: route, name: name, type: type)
    if responses[lookUp] == nil, !wanted.contains(lookUp) { wanted.append(lookUp) }
  }

  /// Adds the look-ups that the next steps will probably need, so that they share a round trip.
  private func lookAhead(
    from first: Int, to target: CompactName, _ isSigner: Bool, _ anchor: Anchors.Anchor
  ) {
    // Most unsigned names leave the chain at their second label, and nearly all others at the third.
    let reach = isSigner || first > 3 ? first + Self.window - 1 : max(first, 2)
    for labels in first...min(reach, target.labelCount) {
      let name = target.ancestor(labels: labels)
      guard known(name) == nil else { continue }
      if name != anchor.zone { want(name, .ds) }
      // The middle of a long name seldom has a zone.
      let isLikelySigned = labels <= 1 || (isSigner && (labels <= 3 || name == target))
      if isLikelySigned { want(name, .dnskey) }
    }
  }
}
