import DNSWire
import Forwarding
import Primitives

/// What the chain of trust has shown about a name.
enum Delegation {
  /// A signed zone starts here.
  case secure(Zone)
  /// Nothing at or below the name can be validated.
  case insecure
  /// No zone starts here.
  case absent
  case bogus(ValidationFailure)
}

/// The delegations that have been validated, for each route, bounded in bytes.
///
/// It has two generations. An entry that is used moves to the young one, and when that is full the old
/// one is dropped, so the keys of the root and of busy zones stay.
final class KeyCache {
  private struct Key: Hashable {
    var route: Route.ID
    var name: CompactName
  }

  private struct Entry {
    var delegation: Delegation
    var expires: Instant
    var cost: Int
  }

  private struct Generation {
    var entries: [Key: Entry] = [:]
    var byteCount = 0

    mutating func remove(_ key: Key) {
      byteCount -= entries.removeValue(forKey: key)?.cost ?? 0
    }
  }

  /// An entry's share of a table that is three eighths full, and its name's allocation.
  private static var overhead: Int { 200 }

  private var capacity = 0
  private var young = Generation()
  private var old = Generation()

  var byteCount: Int { young.byteCount + old.byteCount }

  func resize(to bytes: Int) {
    if bytes < capacity { removeAll { _, _ in true } }
    capacity = bytes
  }

  func find(_ name: CompactName, on route: Route.ID, at now: Instant) -> Delegation? {
    let key = Key(route: route, name: name)
    if let entry = young.entries[key] { return now < entry.expires ? entry.delegation : nil }
    guard let entry = old.entries[key], now < entry.expires else { return nil }
    insert(entry, for: key)
    return entry.delegation
  }

  func store(
    _ delegation: Delegation, for name: CompactName, on route: Route.ID, until end: Instant
  ) {
    var cost = Self.overhead + name.count
    if case .secure(let zone) = delegation { cost += zone.byteCount }
    insert(
      Entry(delegation: delegation, expires: end, cost: cost), for: Key(route: route, name: name))
  }

  func removeAll(where isUnwanted: (CompactName, Route.ID) -> Bool) {
    for key in Array(young.entries.keys) + old.entries.keys where isUnwanted(key.name, key.route) {
      young.remove(key)
      old.remove(key)
    }
  }

  private func insert(_ entry: Entry, for key: Key) {
    young.remove(key)
    old.remove(key)
    guard entry.cost <= capacity / 2 else { return }
    if young.byteCount + entry.cost > capacity / 2 { old = exchange(&young, with: Generation()) }
    young.entries[key] = entry
    young.byteCount += entry.cost
  }
}
