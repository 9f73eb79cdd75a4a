import DNSWire
import Primitives

/// Any rule of a higher tier beats every rule of a lower one.
enum Tier: Int, CaseIterable {
  case list, allowlist, inline

  /// Of two rules that match, the one with the greater strength decides.
  func strength(of kind: RuleForm.Kind) -> Int {
    rawValue * 8 + (self == .allowlist ? 1 : max(Int(kind.rawValue), 1))
  }

  var rewriteStrength: Int { rawValue * 8 + 7 }

  func allows(_ kind: RuleForm.Kind) -> Bool { self == .allowlist || kind.isException }

  /// What a `$badfilter` of this tier removes: a form's bit for this tier and for each below it,
  /// 16 bits apart.
  func removal(of form: RuleForm) -> UInt64 {
    (0...rawValue).reduce(0) { $0 | UInt64(form.bit) << (16 * $1) }
  }

  /// The `RuleForm` bits that some removals take from this tier.
  func forms(removedBy removals: UInt64) -> UInt16 {
    UInt16(truncatingIfNeeded: removals >> (16 * rawValue))
  }
}

/// A selection in the form that a search needs. As a struct, it would be copied for each query.
final class PreparedSelection: Sendable {
  struct Member {
    var list: Int
    var tier: Tier
    /// The strength of the list's strongest name rule.
    var ceiling: Int
    var isInCombinedFilter: Bool
  }

  /// The lists that have name rules, highest tier first.
  let members: [Member]
  /// The lists that have address rules in their index.
  let addressMembers: [Member]
  /// For each of the filter's lists. Nil where it does not apply.
  let tiers: [Tier?]
  let hasPatterns: Bool
  /// What `$badfilter` rules remove, from their own tier and those below it.
  let removedNames: SuffixMap<UInt64>
  let removedNetworks: [IPNetwork: UInt64]
  /// As numbered in `Filter.patterns`.
  let removedPatterns: Set<Int>

  /// What follows from a selection's lists alone, and so is shared by groups with the same ones.
  private struct Ranking {
    var members: [Member] = []
    var addressMembers: [Member] = []
    var tiers: [Tier?]

    init(_ selection: ListSelection, lists: [CompiledList], combined: Set<Int>) {
      tiers = Array(repeating: nil, count: lists.count)
      let inline = [selection.rules, selection.services, selection.addresses].compactMap { $0 }
      for (tier, numbers) in [
        (Tier.inline, inline), (.allowlist, selection.allowlists), (.list, selection.lists),
      ] {
        for list in numbers where tiers[list] == nil {
          tiers[list] = tier
          let layout = lists[list].layout
          guard let form = RuleForm(strongestOf: layout.forms) else { continue }
          let member = Member(
            list: list, tier: tier, ceiling: tier.strength(of: form.kind),
            isInCombinedFilter: combined.contains(list))
          if layout.depths != 0 { members.append(member) }
          if !layout.prefixLengths.isEmpty { addressMembers.append(member) }
        }
      }
    }
  }

  private struct Removals {
    var names = SuffixMap<UInt64>()
    var networks: [IPNetwork: UInt64] = [:]
    var patterns: Set<Int> = []
  }

  /// Prepares each selection. Groups share their tables wherever those come out the same, so that
  /// the cost is not that of the groups times the patterns.
  static func all(
    _ selections: [ListSelection], lists: [CompiledList], patterns: [Filter.PatternPlace],
    combined: Set<Int>
  ) -> [PreparedSelection] {
    var rankings: [ListSelection: Ranking] = [:]
    var removalsByTiers: [[Tier?]: Removals] = [:]
    return selections.map { selection in
      var ungrouped = selection
      ungrouped.group = nil
      let ranking = rankings[ungrouped] ?? Ranking(selection, lists: lists, combined: combined)
      rankings[ungrouped] = ranking
      let tiers = zip(lists, ranking.tiers).map { $0.patterns.isEmpty ? nil : $1 }
      let removed =
        removalsByTiers[tiers] ?? removals(lists: lists, tiers: tiers, patterns: patterns)
      removalsByTiers[tiers] = removed
      return PreparedSelection(
        ranking, removed, hasPatterns: tiers.contains { $0 != nil })
    }
  }

  private init(_ ranking: Ranking, _ removed: Removals, hasPatterns: Bool) {
    members = ranking.members
    addressMembers = ranking.addressMembers
    tiers = ranking.tiers
    self.hasPatterns = hasPatterns
    removedNames = removed.names
    removedNetworks = removed.networks
    removedPatterns = removed.patterns
  }

  private static func removals(
    lists: [CompiledList], tiers: [Tier?], patterns: [Filter.PatternPlace]
  ) -> Removals {
    var removals = Removals()
    var identities: [String: Int] = [:]
    for place in patterns {
      let rule = lists[place.list].patterns[place.number]
      guard rule.isBadFilter, let tier = tiers[place.list] else { continue }
      if let (text, form) = rule.nameRule, let name = Name(listed: text) {
        removals.names.update(name, from: 0) { $0 |= tier.removal(of: form) }
      } else if let network = rule.plainNetwork {
        removals.networks[network, default: 0] |= tier.removal(of: RuleForm(network: rule.kind))
      } else {
        identities[rule.identity] = max(identities[rule.identity] ?? 0, tier.rawValue)
      }
    }
    let removed = (identities.isEmpty ? 0..<0 : patterns.indices).filter { index in
      let place = patterns[index]
      guard let tier = tiers[place.list] else { return false }
      return identities[lists[place.list].patterns[place.number].identity] ?? -1 >= tier.rawValue
    }
    removals.patterns = Set(removed)
    return removals
  }
}
