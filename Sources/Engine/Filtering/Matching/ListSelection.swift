import Settings

/// The lists that apply to some clients, each as an index into the filter's lists.
package struct ListSelection: Hashable, Sendable {
  /// The group, or nil for the clients in no group.
  package var group: GroupSettings?
  package var lists: [Int]
  package var allowlists: [Int]
  package var rules: Int?
  /// The list made from `blocking.addresses`, which ranks with `rules`.
  package var addresses: Int?
  /// The list made from `services`, which does too.
  package var services: Int?
  package var serviceNames: [String] = []
  package var safeSearch: [String] = []

  package init(
    group: GroupSettings? = nil, lists: [Int] = [], allowlists: [Int] = [], rules: Int? = nil
  ) {
    self.group = group
    self.lists = lists
    self.allowlists = allowlists
    self.rules = rules
  }
}
