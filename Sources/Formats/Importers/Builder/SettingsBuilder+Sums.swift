import Primitives
import Settings

/// One of the groups whose rules a peer adds up.
struct SummedGroup {
  var name: String
  var set = RuleSet()
}

/// A client, with every group that it gets. Of several that match, the narrowest applies.
struct SummedClient {
  var matcher: ClientMatcher
  /// Indices of groups.
  var groups: Set<Int>
  var name: String?

  fileprivate var prefixLength: Int {
    if case .network(let network) = matcher { network.prefixLength } else { 0 }
  }
}

extension ClientMatcher {
  /// Every wider network around this address or network.
  var supernets: [ClientMatcher] {
    guard case .network(let network) = self else { return [] }
    let wider = (0..<network.prefixLength).compactMap {
      IPNetwork(network.address, prefixLength: $0)
    }
    return wider.map { .network($0) }
  }
}

/// What the clients of one ordinary group have in common. The higher rank comes first.
private struct GroupKey: Hashable {
  var groups: Set<Int>
  var rank: Int
}

extension SettingsBuilder {
  /// Gives each client the sum of its groups, and any other the sum of `defaults`.
  ///
  /// Each of the peer's groups becomes an additive one. Those cannot serve a network that holds
  /// another client, who would get them too, so such a network gets its whole sum as an ordinary
  /// group. So do the clients of groups beyond the limit for additive ones.
  func addSummed(_ groups: [SummedGroup], defaults: Set<Int>, clients: [SummedClient]) {
    func sum(_ indices: Set<Int>) -> RuleSet {
      .sum(indices.sorted().map { groups[$0].set }.filter { reserve($0.count) })
    }
    func title(_ indices: Set<Int>) -> String {
      indices.sorted().map { groups[$0].name }.joined(separator: " + ")
    }
    general = sum(defaults)
    let matchers = Set(clients.map(\.matcher))
    let enclosing = Set(clients.flatMap { $0.matcher.supernets.filter(matchers.contains) })
    var members: [Int: [ClientMatcher]] = [:]
    var keys: [GroupKey] = []
    var ordinary: [GroupKey: [ClientMatcher]] = [:]
    for client in clients {
      let isRange = client.matcher.address == nil && client.prefixLength > 0
      let device = isRange ? nil : client.name.flatMap { addDevice($0, matching: [client.matcher]) }
      let matcher = device ?? client.matcher
      let isEnclosing = enclosing.contains(client.matcher)
      var base = client.groups.isSuperset(of: defaults) ? defaults : []
      if isEnclosing || client.groups.contains(where: { $0 >= ListLimits.additiveGroups }) {
        base = client.groups
      }
      for index in client.groups.subtracting(base) { members[index, default: []].append(matcher) }
      let isEnclosed = client.matcher.supernets.contains(where: matchers.contains)
      guard base != defaults || isEnclosed else { continue }
      let key = GroupKey(groups: base, rank: isEnclosing ? client.prefixLength : .max)
      if ordinary[key] == nil { keys.append(key) }
      ordinary[key, default: []].append(matcher)
    }
    for key in keys.sorted(by: { $0.rank > $1.rank }) {
      let clients = ordinary[key] ?? []
      let name = key.groups.isEmpty ? "Without the general rules" : title(key.groups)
      let place = key.rank == .max ? "" : " in \(clients[0])"
      addGroup(name + place, clients: clients, sum(key.groups))
    }
    let used = clients.reduce(into: defaults) { $0.formUnion($1.groups) }
    for (index, group) in groups.enumerated() where group.set != RuleSet() {
      if let clients = members[index] {
        addGroup(group.name, clients: clients, group.set, isAdditive: true)
      } else if !used.contains(index) {
        omit("the group \(group.name.quoted)", "no client gets it, so its entries did nothing.")
      }
    }
  }
}
