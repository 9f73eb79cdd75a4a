/// The most items that each kind of list in the configuration may have. These stop a runaway
/// generator, and lie above what any real set-up brings. They are not a budget for memory.
package enum ListLimits {
  /// Addresses of one kind of listener. Each takes a socket or two on every loop.
  package static let listeners = 256
  package static let upstreams = 1024
  /// An upstream's addresses or pins, the admin listener's hosts, and a schedule's periods.
  package static let details = 1024
  /// Blocklists and allowlists. Each holds a file open, and people bring a few dozen.
  package static let sources = 500
  package static let groups = 10_000
  /// A query carries those that apply to it as the bits of one word.
  package static let additiveGroups = 64
  package static let devices = 10_000
  /// Allowed networks, or one group's clients. A large country has some 70,000 prefixes.
  package static let clients = 100_000
  /// Records, rules or match domains. Lists for split routing have some 100,000 domains.
  package static let names = 200_000
  /// The items of all lists together, which is about what the largest file can hold.
  package static let total = 250_000
}
