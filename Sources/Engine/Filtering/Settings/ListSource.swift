import Primitives

/// The syntaxes that lists come in.
package enum ListFormat: String, CaseIterable, Sendable {
  /// Decides line by line.
  case auto
  case hosts, names, wildcard, adblock, dnsmasq, unbound, rpz, regex
}

/// Where a list comes from and how to read it.
package struct ListSource: Hashable, Sendable {
  /// An embedded list's name, a catalogue name, a URL or an absolute path.
  package var source: String
  /// What logs and metrics call the list. By default, its file name.
  package var name: String?
  /// Whether bare names and hosts lines cover subdomains. By default, only bare names do.
  package var subdomains: Bool?
  /// Only a trusted list can point a name at an address.
  package var trusted: Bool
  package var format: ListFormat

  package init(
    source: String, name: String? = nil, subdomains: Bool? = nil, trusted: Bool = false,
    format: ListFormat = .auto
  ) {
    self.source = source
    self.name = name
    self.subdomains = subdomains
    self.trusted = trusted
    self.format = format
  }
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

/// Clients with rules of their own. Each key that is given replaces the one in `RuleSources`.
package struct GroupSettings: Hashable, Sendable {
  package var name: String
  package var clients: [ClientMatcher]
  package var lists: [ListSource]?
  package var allowlists: [ListSource]?
  package var rules: [String]?
  /// Outside its schedule, a group matches nobody.
  package var schedule: Schedule?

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
