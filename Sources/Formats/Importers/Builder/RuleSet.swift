import Primitives
import Settings

/// What is blocked for some clients.
struct RuleSet: Hashable {
  var lists: [ListSource] = []
  var allowlists: [ListSource] = []
  var rules: [String] = []
  var services: [String] = []
  var safeSearch: [String] = []

  var count: Int { lists.count + allowlists.count + rules.count }

  /// Adds the other's lists and rules.
  mutating func add(_ other: RuleSet) {
    lists += other.lists
    allowlists += other.allowlists
    rules += other.rules
  }

  static func sum(_ sets: [RuleSet]) -> RuleSet {
    RuleSet(
      lists: sets.flatMap(\.lists).withoutRepeats,
      allowlists: sets.flatMap(\.allowlists).withoutRepeats,
      rules: sets.flatMap(\.rules).withoutRepeats,
      services: sets.flatMap(\.services).withoutRepeats,
      safeSearch: sets.flatMap(\.safeSearch).withoutRepeats)
  }
}
