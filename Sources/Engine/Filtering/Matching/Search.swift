import DNSWire
import Primitives
import TextTools

/// Finds the strongest rule for a question. Queries and explanations both use it.
struct Search: ~Copyable {
  private struct Suffix {
    var hash = NameHash()
    var mask: UInt64 = 0
    var offset = 0
    var passesCombinedFilter = false
  }

  private struct Candidate {
    var match = RuleMatch(bits: 0)
    var strength = 0
    var allows = false

    init() {}

    init(_ match: RuleMatch, kind: RuleForm.Kind, tier: Tier) {
      self.match = match
      strength = tier.strength(of: kind)
      allows = tier.allows(kind)
    }

    var verdict: Verdict { strength == 0 ? .unmatched : allows ? .allowed(match) : .blocked(match) }
  }

  /// After this many expressions have hit their step limit on one name, the rest are not tried.
  private static var runawayLimit: Int { 4 }

  private let isExplaining: Bool
  private let runner: ExpressionRunner?
  private var suffixes = InlineArray<127, Suffix>(repeating: Suffix())
  /// How many of `suffixes` the name has, once they are hashed, and whether any may be listed.
  private var labelCount: Int?
  private var passesCombinedFilter = false
  private var scratch = ByteBuffer(capacity: IndexLayout.bucketLimit)
  /// For each pattern, the last search that tried it.
  private var tried: [UInt32]
  private var serial: UInt32 = 0
  private var runaways = 0
  private var best = Candidate()
  /// About the last verdict on a name.
  private(set) var typeDependence = TypeDependence.none
  /// The strength of the strongest rule that would let the name through, were the type another.
  private var strengthForOtherTypes = 0
  /// The matching `$dnsrewrite` rules, their exceptions included.
  private var rewrites: [Candidate] = []
  /// Every matching rule, when explaining.
  private var candidates: [Candidate] = []

  init(_ filter: Filter, isExplaining: Bool) {
    self.isExplaining = isExplaining
    tried = Array(repeating: 0, count: filter.patterns.count)
    runner = filter.patterns.isEmpty ? nil : ExpressionRunner()
    rewrites.reserveCapacity(16)
  }

  var beaten: [RuleMatch] {
    // Two of a client's groups may have the same list.
    var seen: Set = [best.match]
    return candidates.sorted { $0.strength > $1.strength }.map(\.match).filter {
      seen.insert($0).inserted
    }
  }

  mutating func verdict(
    in filter: Filter, for name: @_addressable Name, type: RecordType, groups: GroupSet,
    client: @_addressable ClientIdentity
  ) -> Verdict {
    best = Candidate()
    strengthForOtherTypes = 0
    typeDependence = .none
    labelCount = nil
    var hasPatterns = false
    var rest = groups
    while let number = filter.groups.takeFirst(of: &rest) {
      let selection = filter.selections[number]
      findNames(name.span.extracting(droppingLast: 1), in: filter, for: selection)
      // Resolvers ask about the root to see whether a server works, so not even `*` covers it.
      guard selection.hasPatterns, !name.isRoot else { continue }
      if !hasPatterns { beginPatterns() }
      hasPatterns = true
      findPatterns(name, type: type, client: client, in: filter, for: selection)
    }
    if hasPatterns {
      let rewrite = rewrites.isEmpty ? nil : chooseRewrite(in: filter)
      if typeDependence == .none, best.strength > 0, !best.allows,
        strengthForOtherTypes > best.strength
          || filter.pattern(of: best.match)?.conditions?.dependsOnType == true
      {
        typeDependence = .differs
      }
      if let rewrite { return .rewritten(best.match, rewrite) }
    }
    return best.verdict
  }

  mutating func verdict(
    in filter: Filter, for address: IPAddress, type: RecordType, groups: GroupSet,
    client: @_addressable ClientIdentity
  ) -> Verdict {
    best = Candidate()
    var rest = groups
    while let number = filter.groups.takeFirst(of: &rest) {
      findNetworks(
        around: address, type: type, client: client, in: filter, for: filter.selections[number])
    }
    return best.verdict
  }

  private mutating func findNetworks(
    around address: IPAddress, type: RecordType, client: @_addressable ClientIdentity,
    in filter: Filter,
    for selection: PreparedSelection
  ) {
    let allTables = filter.tables
    let tables = allTables.span
    for member in selection.addressMembers where member.ceiling > best.strength {
      filter.lists[member.list].layout.prefixLengths.forEachNetwork(around: address) {
        find($0, in: tables[member.list], member: member, selection: selection)
      }
    }
    filter.networkIndex.forEachRule(around: address) { index in
      let place = filter.patterns[index]
      let rule = filter.lists[place.list].patterns[place.number]
      guard let tier = selection.tiers[place.list], !selection.removedPatterns.contains(index),
        let conditions = rule.conditions, conditions.admits(type),
        conditions.admits(client, blocks: !tier.allows(rule.kind))
      else { return }
      let match = RuleMatch(list: place.list, form: nil, detail: place.number)
      consider(Candidate(match, kind: rule.kind, tier: tier))
    }
  }

  private mutating func find(
    _ network: IPNetwork, in table: borrowing @_addressable NameTable,
    member: PreparedSelection.Member, selection: PreparedSelection
  ) {
    let key = NetworkKey(network)
    let hash = NameHash(key.span)
    guard table.mayHold(hash, mask: hash.bloomMask) else { return }
    var forms = table.forms(of: key.span, hash: hash, scratch: &scratch)
    forms &= ~member.tier.forms(removedBy: selection.removedNetworks[network] ?? 0)
    guard let form = RuleForm(strongestOf: forms) else { return }
    let match = RuleMatch(list: member.list, form: form, network: network)
    consider(Candidate(match, kind: form.kind, tier: member.tier))
  }

  private mutating func consider(_ candidate: Candidate) {
    if candidate.strength > best.strength { best = candidate }
    if isExplaining { candidates.append(candidate) }
  }

  private mutating func findNames(
    _ name: Span<UInt8>, in filter: Filter, for selection: PreparedSelection
  ) {
    let members = selection.members
    let allTables = filter.tables
    let tables = allTables.span
    guard !members.isEmpty else { return }
    let labels = labelCount ?? hashSuffixes(of: name, in: filter)
    for index in members.indices {
      let member = members[index]
      guard passesCombinedFilter || !member.isInCombinedFilter,
        member.ceiling > best.strength || isExplaining
      else { continue }
      for label in 0..<labels
      where suffixes[label].passesCombinedFilter || !member.isInCombinedFilter {
        let suffix = suffixes[label]
        guard tables[member.list].depths &>> UInt64(truncatingIfNeeded: labels &- label) & 1 == 1,
          tables[member.list].mayHold(suffix.hash, mask: suffix.mask)
        else { continue }
        confirm(suffix, of: name, in: tables[member.list], member: member, selection: selection)
        if member.ceiling <= best.strength && !isExplaining { break }
      }
    }
  }

  private mutating func hashSuffixes(of name: Span<UInt8>, in filter: Filter) -> Int {
    var labels = 0
    var offset = 0
    var passes = 0
    while offset < name.count {
      let hash = NameHash(name.extracting(droppingFirst: offset))
      let mayBeListed = filter.bloomFilter.mayHold(hash)
      suffixes[labels] = Suffix(
        hash: hash, mask: hash.bloomMask, offset: offset, passesCombinedFilter: mayBeListed)
      passes &+= mayBeListed ? 1 : 0
      labels &+= 1
      offset &+= Int(name[offset]) &+ 1
    }
    labelCount = labels
    passesCombinedFilter = passes > 0
    return labels
  }

  private mutating func confirm(
    _ suffix: Suffix, of name: Span<UInt8>, in table: borrowing @_addressable NameTable,
    member: PreparedSelection.Member, selection: PreparedSelection
  ) {
    let listed = name.extracting(droppingFirst: suffix.offset)
    var forms = table.forms(of: listed, hash: suffix.hash, scratch: &scratch)
    forms &= suffix.offset == 0 ? RuleForm.coveringName : RuleForm.coveringSubdomains
    if forms != 0 && !selection.removedNames.isEmpty {
      scratch.removeAll()
      scratch.append(listed)
      scratch.append(0)
      let removed = Name(wire: scratch.span).flatMap { selection.removedNames[exactly: $0] } ?? 0
      forms &= ~member.tier.forms(removedBy: removed)
    }
    while let form = RuleForm(strongestOf: forms) {
      let match = RuleMatch(list: member.list, form: form, detail: listed.count)
      consider(Candidate(match, kind: form.kind, tier: member.tier))
      forms &= ~form.bit
    }
  }

  private mutating func beginPatterns() {
    if !rewrites.isEmpty { rewrites.removeAll(keepingCapacity: true) }
    runaways = 0
  }

  private mutating func findPatterns(
    _ name: @_addressable Name, type: RecordType, client: @_addressable ClientIdentity,
    in filter: Filter,
    for selection: PreparedSelection
  ) {
    serial &+= 1
    if serial == 0 {
      for index in tried.indices { tried[index] = 0 }
      serial = 1
    }
    let text = Self.dotted(name)
    let dotted = text.span.extracting(first: name.count - 1)
    filter.patternIndex.forEachCandidate(for: dotted) { index in
      let place = filter.patterns[index]
      guard tried[index] != serial, let tier = selection.tiers[place.list] else { return }
      tried[index] = serial
      let rule = filter.lists[place.list].patterns[place.number]
      guard matches(rule.pattern, dotted), !selection.removedPatterns.contains(index) else {
        return
      }
      let match = RuleMatch(list: place.list, form: nil, detail: place.number)
      var candidate = Candidate(match, kind: rule.kind, tier: tier)
      guard let conditions = rule.conditions else { return consider(candidate) }
      var blocks = !candidate.allows
      if case .answer(let rewrite) = conditions.rewrite, !rewrite.blocks { blocks = false }
      guard conditions.admits(client, blocks: blocks), !conditions.spares(name) else { return }
      let isRewrite = conditions.rewrite != nil && tier != .allowlist
      if isRewrite { candidate.strength = tier.rewriteStrength }
      if !conditions.admits(type) {
        // An exception and a rewrite each give an answer. An exception to rewrites gives none.
        guard candidate.allows != isRewrite else { return }
        if case .answer(let rewrite) = conditions.rewrite, isRewrite {
          if !rewrite.blocks { typeDependence = .hasRecords }
        } else {
          strengthForOtherTypes = max(strengthForOtherTypes, candidate.strength)
        }
      } else if isRewrite {
        rewrites.append(candidate)
      } else {
        consider(candidate)
      }
    }
  }

  /// Puts a dot before each label. A dot inside one becomes another byte, so that it cannot pass
  /// for the start of a label.
  private static func dotted(_ name: @_addressable Name) -> InlineArray<255, UInt8> {
    var text = InlineArray<255, UInt8>(repeating: 0)
    let wire = name.span
    var nextLabel = 0
    for offset in 0..<wire.count - 1 {
      if offset == nextLabel {
        text[offset] = UInt8(ascii: ".")
        nextLabel &+= Int(wire[offset]) &+ 1
      } else {
        text[offset] = wire[offset] == "." ? 0xFF : wire[offset]
      }
    }
    return text
  }

  private mutating func matches(_ pattern: PatternRule.Pattern, _ dotted: Span<UInt8>) -> Bool {
    switch pattern {
    case .wildcard(let wildcard): return wildcard.matches(dotted)
    case .network: return false
    case .expression(let expression, _):
      guard runaways < Self.runawayLimit else { return false }
      let outcome = runner?.run(expression, on: dotted.extracting(droppingFirst: 1))
      if outcome == .gaveUp { runaways += 1 }
      return outcome == .match
    }
  }

  /// Of the rewrites in the highest tier that no exception turns off, a response code wins, then a
  /// CNAME, and otherwise their records add up.
  private mutating func chooseRewrite(in filter: Filter) -> Rewrite? {
    func rewriting(_ candidate: Candidate) -> RuleConditions.Rewriting? {
      filter.pattern(of: candidate.match)?.conditions?.rewrite
    }
    // Within a tier, only an important exception turns off an important rewrite.
    func rank(_ candidate: Candidate) -> (Int, Int) {
      (candidate.strength, filter.pattern(of: candidate.match)?.kind.isImportant == true ? 1 : 0)
    }
    // Exceptions come first, so that each rewrite is compared only with those.
    rewrites.sort {
      $0.allows == $1.allows
        ? ($1.strength, $0.match.bits) < ($0.strength, $1.match.bits) : $0.allows
    }
    let exceptions = rewrites.prefix(while: \.allows)
    var chosen: Rewrite?
    var combined: Set<RecordData> = []
    for candidate in rewrites.dropFirst(exceptions.count) {
      if isExplaining { candidates.append(candidate) }
      let isOff = exceptions.contains {
        rank($0) >= rank(candidate)
          && (rewriting($0) == .any || rewriting($0) == rewriting(candidate))
      }
      guard !isOff, candidate.strength >= best.strength,
        case .answer(let next) = rewriting(candidate)
      else { continue }
      if next.precedence > chosen?.precedence ?? -1 {
        chosen = next
        best = candidate
      } else if chosen?.precedence == 0 {
        if combined.isEmpty { combined = Set(chosen?.records ?? []) }
        for record in next.records where combined.insert(record).inserted {
          chosen?.records.append(record)
        }
        if isExplaining { candidates.removeLast() }
      }
    }
    return chosen
  }
}

extension Rewrite {
  fileprivate var precedence: Int {
    responseCode != .noError ? 2 : records.first?.type == .cname ? 1 : 0
  }
}
