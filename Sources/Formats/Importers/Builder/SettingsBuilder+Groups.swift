import Configuration
import Lists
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

  func encloses(_ other: SummedClient) -> Bool {
    guard case .network(let outer) = matcher, case .network(let inner) = other.matcher else {
      return false
    }
    return outer.prefixLength < inner.prefixLength && outer.contains(inner.address)
  }

  fileprivate var prefixLength: Int {
    if case .network(let network) = matcher { network.prefixLength } else { 0 }
  }
}

extension SettingsBuilder {
  static var everyone: [ClientMatcher] {
    ["0.0.0.0/0", "::/0"].compactMap { IPNetwork($0) }.map { .network($0) }
  }

  /// A name for a list, group or device, out of any text.
  static func label(_ text: String) -> String? {
    let kept = text.map { $0 != "," && String($0).isWritable ? $0 : " " }
    // Room is left for a number that tells two apart.
    let scalars = String(kept).words.joined(separator: " ").unicodeScalars.prefix(56)
    return scalars.isEmpty ? nil : String(scalars).trimmed
  }

  /// Reads an address, a network or a MAC address.
  func client(_ text: String) -> ClientMatcher? {
    if let network = IPNetwork(text.trimmed) { return .network(network) }
    if let address = HardwareAddress(text.trimmed) { return .hardwareAddress(address) }
    omit(
      "the client \(text.quoted)",
      "pinion's groups do not go by host name or interface. Add its address or MAC address to them."
    )
    return nil
  }

  /// Returns what a group calls the device, or nothing if other devices have all of its addresses.
  func addDevice(_ name: String, matching matchers: [ClientMatcher]) -> ClientMatcher? {
    let match = matchers.filter { takenByDevices.insert($0).inserted }
    guard !match.isEmpty else { return nil }
    var base = Self.label(name) ?? "Device"
    if (try? ClientMatcher(parsing: base)) != .named(DeviceLabel(base)) { base = "Device" }
    var label = DeviceLabel(base)
    if takenByDevices.contains(.named(label)) {
      label = DeviceLabel("\(base) #\(settings.devices.count + 1)")
    }
    takenByDevices.insert(.named(label))
    settings.devices.append(DeviceSettings(name: label, match: match))
    return .named(label)
  }

  /// Writes only the keys that differ from `general`, or for an additive group, that hold anything.
  func addGroup(
    _ name: String, clients: [ClientMatcher], _ set: RuleSet, schedule: Schedule? = nil,
    isAdditive: Bool = false
  ) {
    let usual = isAdditive ? RuleSet() : general
    func changed<Item: Hashable>(_ key: KeyPath<RuleSet, [Item]>) -> [Item]? {
      set[keyPath: key] == usual[keyPath: key] ? nil : set[keyPath: key].withoutRepeats
    }
    var group = GroupSettings(
      name: groupNames.takeName(like: Self.label(name) ?? "Group"), clients: clients,
      lists: changed(\.lists), allowlists: changed(\.allowlists), rules: changed(\.rules),
      schedule: schedule)
    group.services = changed(\.services)
    group.safeSearch = changed(\.safeSearch)
    group.isAdditive = isAdditive
    settings.groups.append(group)
  }

  /// Gives each client the sum of its groups, and any other the sum of `defaults`.
  ///
  /// Each of the peer's groups becomes an additive one. Those cannot serve a network that holds
  /// another client, who would get them too, so such a network gets its whole sum as an ordinary
  /// group. So do the clients of groups beyond the limit for additive ones.
  func addSummed(_ groups: [SummedGroup], defaults: Set<Int>, clients: [SummedClient]) {
    func sum(_ indices: Set<Int>) -> RuleSet { .sum(indices.sorted().map { groups[$0].set }) }
    func title(_ indices: Set<Int>) -> String {
      indices.sorted().map { groups[$0].name }.joined(separator: " + ")
    }
    general = sum(defaults)
    let ranges = clients.filter { $0.matcher.address == nil }
    var members: [Int: [ClientMatcher]] = [:]
    var ordinary: [(groups: Set<Int>, rank: Int, clients: [ClientMatcher])] = []
    for client in clients {
      let isRange = client.matcher.address == nil && client.prefixLength > 0
      let device = isRange ? nil : client.name.flatMap { addDevice($0, matching: [client.matcher]) }
      let matcher = device ?? client.matcher
      let isEnclosing = client.matcher.address == nil && clients.contains(where: client.encloses)
      var base = client.groups.isSuperset(of: defaults) ? defaults : []
      if isEnclosing || client.groups.contains(where: { $0 >= ListLimits.additiveGroups }) {
        base = client.groups
      }
      for index in client.groups.subtracting(base) { members[index, default: []].append(matcher) }
      guard base != defaults || ranges.contains(where: { $0.encloses(client) }) else { continue }
      let rank = isEnclosing ? client.prefixLength : .max
      if let same = ordinary.firstIndex(where: { $0.groups == base && $0.rank == rank }) {
        ordinary[same].clients.append(matcher)
      } else {
        ordinary.append((base, rank, [matcher]))
      }
    }
    for entry in ordinary.sorted(by: { $0.rank > $1.rank }) {
      let name = entry.groups.isEmpty ? "Without the general rules" : title(entry.groups)
      let place = entry.rank == .max ? "" : " in \(entry.clients[0])"
      addGroup(name + place, clients: entry.clients, sum(entry.groups))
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

extension Schedule {
  static let days = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
  static let wholeDay = 0..<24 * 60

  /// From each day's periods, in minutes since midnight. Fails if there are none.
  init?(periods: (_ day: String) -> [Range<Int>]) {
    func clock(_ minute: Int) -> String {
      "\((minute / 60).padded(to: 2)):\((minute % 60).padded(to: 2))"
    }
    var runs: [(first: String, last: String, periods: [Range<Int>])] = []
    for day in Self.days {
      let today = periods(day).filter { !$0.isEmpty }
      if runs.last?.periods == today {
        runs[runs.count - 1].last = day
      } else {
        runs.append((day, day, today))
      }
    }
    let entries = runs.filter { !$0.periods.isEmpty }.map { run in
      let days = run.first == run.last ? run.first : "\(run.first)-\(run.last)"
      let times = run.periods.filter { $0 != Self.wholeDay }.map {
        " \(clock($0.lowerBound))-\(clock($0.upperBound))"
      }
      return days + (run.periods.contains(Self.wholeDay) ? "" : times.joined())
    }
    try? self.init(parsing: entries)
  }
}
