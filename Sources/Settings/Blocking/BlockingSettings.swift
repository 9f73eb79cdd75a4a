import Primitives

package struct BlockingSettings: Equatable, Sendable {
  package var sources = RuleSources()
  /// An answer that holds an address in one of these is blocked, for every client.
  package var addresses: [IPNetwork] = []
  /// Names from `pinion services`.
  package var services: [String] = []
  /// The names of search engines.
  package var safeSearch: [String] = []
  /// For clients in no group.
  package var selfService = SelfServiceMode.off
  package var response = BlockResponse.nullIP
  package var ttl = Interval.seconds(10)
  package var refresh = Interval.hours(24)
  package var rebindingProtection = false
  /// Answers NXDOMAIN for the names that iCloud Private Relay needs.
  package var privateRelay = false

  package init() {}
}

package enum BlockResponse: String, CaseIterable, Sendable {
  case nullIP = "null_ip"
  case nxdomain, nodata, refused
}

/// The rules for clients that are in no group.
package struct RuleSources: Hashable, Sendable {
  package var lists: [ListSource]
  package var allowlists: [ListSource]
  package var rules: [String]

  package init(
    lists: [ListSource] = [ListSource(source: "builtin")], allowlists: [ListSource] = [],
    rules: [String] = []
  ) {
    self.lists = lists
    self.allowlists = allowlists
    self.rules = rules
  }
}

/// Clients with rules of their own. Each key that is given replaces the general one, unless
/// the group is additive.
package struct GroupSettings: Hashable, Sendable {
  package var name: String
  package var clients: [ClientMatcher]
  package var lists: [ListSource]?
  package var allowlists: [ListSource]?
  package var rules: [String]?
  /// Outside its schedule, a group matches nobody.
  package var schedule: Schedule?
  /// Whether the file has `schedule:` with nothing after it, which is likely a slip.
  package var hasEmptySchedule = false
  package var services: [String]?
  package var safeSearch: [String]?
  package var selfService: SelfServiceMode?
  /// Whether its keys add to whatever else applies to its clients, wherever it stands.
  package var isAdditive = false

  package init(
    name: String = "", clients: [ClientMatcher] = [], lists: [ListSource]? = nil,
    allowlists: [ListSource]? = nil, rules: [String]? = nil, schedule: Schedule? = nil
  ) {
    self.name = name
    self.clients = clients
    self.lists = lists
    self.allowlists = allowlists
    self.rules = rules
    self.schedule = schedule
  }
}
