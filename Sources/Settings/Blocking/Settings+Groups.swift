import Primitives

extension Settings {
  /// A warning for each group that no query can ever be in.
  var groupWarnings: [String] {
    var warnings: [String] = []
    var taken = TakenClients()
    for group in groupsWithDevices {
      let obstacles = group.clients.lazy.map { obstacle(to: $0, in: group, after: taken) }
      if let first = obstacles.first ?? nil, obstacles.allSatisfy({ $0 != nil }) {
        warnings.append("the group \(group.name.quoted) can never match: \(first).")
      }
      if !group.isAdditive { taken.add(group) }
    }
    let unscheduled = groups.filter(\.hasEmptySchedule).map {
      "the group \($0.name.quoted) has an empty schedule, so it always applies. Give times, or remove that key."
    }
    return warnings + unscheduled + unownedTagWarnings
  }

  /// A configured device may use only its own `device:` names, or it could choose its group. So
  /// configuring a device takes it out of a group that knows it by another.
  private var unownedTagWarnings: [String] {
    func isTag(_ matcher: ClientMatcher) -> Bool {
      if case .device = matcher { true } else { false }
    }
    let owned = Set(devices.flatMap(\.match))
    guard encrypted != nil, devices.contains(where: { !$0.match.contains(where: isTag) }) else {
      return []
    }
    return groups.compactMap { group in
      group.clients.first { isTag($0) && !owned.contains($0) }.map {
        "the group \(group.name.quoted) has \($0), which is in no device's match, and so does not count for "
          + "any of \"devices\". Add it to the match of the device that uses it."
      }
    }
  }

  private func obstacle(
    to client: ClientMatcher, in group: GroupSettings, after taken: TakenClients
  )
    -> String?
  {
    if let earlier = taken.group(hiding: client, during: group.schedule), !group.isAdditive {
      return "\(earlier.name.quoted) comes first and also has \(client). Move it above that group"
    }
    switch client {
    case .device where encrypted == nil:
      return "a device names itself only over DoT or DoH. Add \"encrypted\", or use its address"
    case .network(let network)
    where !allowClients.mayAllow(anyOf: network)
      && encrypted?.allowClients?.mayAllow(anyOf: network) != true:
      return "\(client) is not in allow_clients. Add it there"
    default: return nil
    }
  }
}

/// The clients of the groups so far, by network, so that thousands of groups are quick to check.
private struct TakenClients {
  private var groups: [ClientMatcher: [GroupSettings]] = [:]
  private var prefixLengths: Set<Int> = []

  mutating func add(_ group: GroupSettings) {
    for client in group.clients {
      groups[client, default: []].append(group)
      if case .network(let network) = client { prefixLengths.insert(network.prefixLength) }
    }
  }

  /// An earlier group that takes the client whenever the schedule holds.
  func group(hiding client: ClientMatcher, during schedule: Schedule?) -> GroupSettings? {
    var covering = [client]
    if case .network(let network) = client {
      covering = prefixLengths.filter { $0 <= network.prefixLength }.sorted()
        .compactMap { IPNetwork(network.address, prefixLength: $0) }.map { .network($0) }
    }
    return covering.lazy.flatMap { groups[$0] ?? [] }.first {
      $0.schedule?.covers(schedule) ?? true
    }
  }
}

extension AccessList {
  /// `private` also admits the IPv6 prefixes of the host's links, which may be any.
  fileprivate func mayAllow(anyOf network: IPNetwork) -> Bool {
    allows(network.address, onLink: []) || networks.contains { network.contains($0.address) }
      || (allowsPrivate && (!network.address.isVersion4 || network.prefixLength < 16))
  }
}
