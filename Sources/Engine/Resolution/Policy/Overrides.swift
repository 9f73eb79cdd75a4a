import DNSWire
import Primitives

/// A rule made with `pinion allow` or `pinion block`. It covers the name and everything below it.
package struct ManualRule: Hashable, Sendable {
  package enum Action: String, CaseIterable, Sendable { case allow, block }

  private let compactName: CompactName
  package var name: Name { compactName.name }
  package var action: Action
  package var expires: Instant?

  package init(_ action: Action, _ name: Name, expires: Instant? = nil) {
    compactName = CompactName(name)
    self.action = action
    self.expires = expires
  }
}

/// A time without blocking.
package struct Pause: Hashable, Sendable {
  /// The client, or nil for everyone.
  package var client: IPAddress?
  package var until: Instant

  package init(client: IPAddress? = nil, until: Instant) {
    self.client = client
    self.until = until
  }
}

/// What people have asked for while the proxy runs. It beats every list and inline rule, and each
/// part ends by itself, without a timer.
package struct Overrides: Sendable {
  struct Entry {
    var action: ManualRule.Action
    var expires: Instant?
    var nameLength: Int
  }

  private let rules: SuffixMap<[Entry]>
  private let pauses: [Pause]

  /// The rule for the closest domain wins; for one domain, the last that has not expired.
  package init(rules: [ManualRule] = [], pauses: [Pause] = []) {
    var entries = SuffixMap<[Entry]>()
    for rule in rules {
      let entry = Entry(action: rule.action, expires: rule.expires, nameLength: rule.name.count)
      entries.update(rule.name, from: []) { $0.append(entry) }
    }
    self.rules = entries
    self.pauses = pauses
  }

  func isPaused(for client: IPAddress, at now: Instant) -> Bool {
    pauses.contains { ($0.client ?? client) == client && now < $0.until }
  }

  func rule(for name: @_addressable Name, at now: Instant) -> Entry? {
    var found: Entry?
    _ = rules.closest(to: name) { entries, _ in
      found = entries.last { $0.expires.map { now < $0 } ?? true }
      return found != nil
    }
    return found
  }
}
