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
    return warnings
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
