import DNSWire
import Filtering
import Primitives
import Settings

/// What people have asked for while the proxy runs. It beats every list and inline rule, and each
/// part ends by itself, without a timer.
package final class Overrides: Sendable {
  /// A rule for one domain. It holds no reference, so that a query retains nothing.
  struct Entry {
    var action: ManualRule.Action
    var expires: Instant
    var nameLength: UInt8
    fileprivate var scope: Scope

    fileprivate func isForGroup(in some: GroupSet?, of groups: Groups) -> Bool {
      guard let some, case .group(let number) = scope else { return false }
      return groups.contains(Int(number), in: some)
    }
  }

  fileprivate enum Scope {
    case everyone
    /// As the filter numbers it.
    case group(Int32)
    /// An index into `devices`.
    case device(Int32)

    var narrowness: Int {
      switch self {
      case .everyone: 0
      case .group: 1
      case .device: 2
      }
    }
  }

  /// Whether any rule or pause is for a MAC address or a configured device.
  let needsLookUp: Bool
  let hasSelfServiceRules: Bool
  let isEmpty: Bool
  private let rules: SuffixMap<[Entry]>
  /// Apart from `rules`, so that they can hide none of those.
  private let selfServiceRules: SuffixMap<[Entry]>
  private let devices: [ClientMatcher]
  private let pauses: [Pause]

  /// A rule for a group that `filter` does not have applies to nobody.
  package init(rules: [ManualRule] = [], pauses: [Pause] = [], filter: Filter = .empty) {
    var entries = SuffixMap<[Entry]>()
    var selfServiceEntries = SuffixMap<[Entry]>()
    var devices: [ClientMatcher] = []
    for rule in rules {
      var scope = Scope.everyone
      if let name = rule.group {
        guard let number = filter.groups.number(of: name) else { continue }
        scope = .group(Int32(number))
      } else if let device = rule.device {
        scope = .device(Int32(devices.count))
        devices.append(device)
      }
      for domain in rule.domains {
        let entry = Entry(
          action: rule.action, expires: rule.expires ?? .distantFuture,
          nameLength: UInt8(domain.count), scope: scope)
        if rule.isSelfService {
          selfServiceEntries.update(domain.name, from: []) { $0.append(entry) }
        } else {
          entries.update(domain.name, from: []) { $0.append(entry) }
        }
      }
    }
    self.rules = entries
    selfServiceRules = selfServiceEntries
    hasSelfServiceRules = !selfServiceEntries.isEmpty
    self.devices = devices
    self.pauses = pauses
    isEmpty = rules.isEmpty && pauses.isEmpty
    needsLookUp = (devices + pauses.compactMap(\.device)).contains(where: \.needsLookUp)
  }

  /// The pause that lifts the most for a client, and of those the one that ends last.
  func pause(for client: @_addressable ClientIdentity, at now: Instant) -> (
    until: Instant, keepsSchedules: Bool
  )? {
    var found: (until: Instant, keepsSchedules: Bool)?
    for index in pauses.indices
    where now < pauses[index].until && pauses[index].device?.matches(client) != false {
      let until = pauses[index].until
      let keepsSchedules = pauses[index].keepsSchedules
      if let found {
        let isStronger =
          found.keepsSchedules == keepsSchedules ? until > found.until : !keepsSchedules
        guard isStronger else { continue }
      }
      found = (until, keepsSchedules)
    }
    return found
  }

  /// When the last of a client's self-service rules for exactly this name ends.
  func selfServiceExpiry(for name: @_addressable Name, _ evaluation: Evaluation) -> Instant? {
    var latest: Instant?
    for entry in selfServiceRules[exactly: name] ?? []
    where entry.expires > latest ?? evaluation.time {
      guard case .device(let index) = entry.scope else { continue }
      if devices[Int(index)].matches(evaluation.client) { latest = entry.expires }
    }
    return latest
  }

  /// The narrowest scope wins, then the closest domain, then the latest rule. A block that a pause or
  /// an exception has lifted takes no part.
  func rule(for name: @_addressable Name, _ evaluation: @_addressable Evaluation, groups: Groups)
    -> Entry?
  {
    var found: Entry?
    _ = rules.closest(to: name) { entries, _ in
      for entry in entries.reversed()
      where evaluation.time < entry.expires
        && entry.scope.narrowness > found?.scope.narrowness ?? -1
      {
        let isLifted =
          evaluation.exemption == .fromBlocks && entry.action != .allow
          && !entry.isForGroup(in: evaluation.keptGroups, of: groups)
        if isLifted { continue }
        switch entry.scope {
        case .everyone: found = entry
        case .group(let number):
          if groups.contains(Int(number), in: evaluation.groups) { found = entry }
        case .device(let index): if devices[Int(index)].matches(evaluation.client) { found = entry }
        }
      }
      return false
    }
    return found
  }
}
