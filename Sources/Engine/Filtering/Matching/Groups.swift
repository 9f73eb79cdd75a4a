import DNSWire
import Primitives
import Settings

/// The groups that apply to a client. The numbers mean something only to the filter that gave them.
package struct GroupSet: Hashable, Sendable {
  /// The group that replaces the general settings, counted from 1. With 0 those apply, and with -1
  /// not even they.
  var primary: Int32 = 0
  /// One bit for each additive group, in their order.
  var additive: UInt64 = 0

  package init() {}

  /// Whether it has the one group that `group` holds.
  package func includes(_ group: GroupSet) -> Bool {
    group.additive == 0 ? primary == group.primary : additive & group.additive != 0
  }
}

/// What a client's groups come to at one time.
package struct Membership: Sendable {
  package var groups = GroupSet()
  /// Those of `groups` that have a schedule, if any has.
  package var scheduled: GroupSet?
  package var safeSearch = SafeSearch()
  /// The time until one of the client's schedules starts or ends.
  package var lasts: Interval?
}

/// A service that is blocked for a client.
package struct BlockedService: Sendable {
  package let service: Service
  /// The group that names it, or nil if the general settings do.
  package let group: String?
}

/// Finds a client's groups, without trying each group in turn.
package final class Groups: Sendable {
  private struct Group {
    var schedule: Schedule?
    var safeSearch: SafeSearch
    var serviceNames: [String]
    /// Whether it names those itself, and does not take them from the general settings.
    var hasOwnServices: Bool
    /// Its bit in `GroupSet.additive`, or 0.
    var bit: UInt64
  }

  /// Whether any group names a MAC address or a device.
  let needsLookUp: Bool
  package let hasSchedules: Bool
  /// The lists that pinion has made from `services`, as the filter numbers them.
  package let serviceLists: Set<Int>
  /// The first stands for the general settings, and has no name.
  private let all: [Group]
  private let names: [String]
  private let additiveNumbers: [Int]
  private let byName: [NameDigest: [Int32]]
  private let byHardwareAddress: [HardwareAddress: [Int32]]
  private let byTag: [DeviceName: [Int32]]
  private let networks: [(network: IPNetwork, group: Int32)]

  init(_ selections: [ListSelection]) {
    var all: [Group] = []
    var additiveNumbers: [Int] = []
    var byName: [NameDigest: [Int32]] = [:]
    var byHardwareAddress: [HardwareAddress: [Int32]] = [:]
    var byTag: [DeviceName: [Int32]] = [:]
    var networks: [(network: IPNetwork, group: Int32)] = []
    for (number, selection) in selections.enumerated() {
      let isAdditive = selection.group?.isAdditive == true
      all.append(
        Group(
          schedule: selection.group?.schedule, safeSearch: SafeSearch(selection.safeSearch),
          serviceNames: selection.serviceNames, hasOwnServices: selection.group?.services != nil,
          bit: isAdditive ? 1 << additiveNumbers.count : 0))
      if isAdditive { additiveNumbers.append(number) }
      for client in selection.group?.clients ?? [] {
        switch client {
        case .named(let name): byName[name.digest, default: []].append(Int32(number))
        case .hardwareAddress(let address):
          byHardwareAddress[address, default: []].append(Int32(number))
        case .device(let tag): byTag[tag, default: []].append(Int32(number))
        case .network(let network): networks.append((network, Int32(number)))
        }
      }
    }
    self.all = all
    self.additiveNumbers = additiveNumbers
    self.byName = byName
    self.byHardwareAddress = byHardwareAddress
    self.byTag = byTag
    self.networks = networks
    names = selections.map { $0.group?.name ?? "" }
    serviceLists = Set(selections.compactMap(\.services))
    hasSchedules = all.contains { $0.schedule != nil }
    needsLookUp = !byName.isEmpty || !byHardwareAddress.isEmpty
  }

  /// The first group that has the client and is within its schedule, and every additive one that is.
  /// `timeOfWeek` is in local time, and zero on Monday at 00:00.
  package func membership(of client: @_addressable ClientIdentity, at timeOfWeek: Interval)
    -> Membership
  {
    var found = Membership()
    if all.count > 1 { addGroups(of: client, at: timeOfWeek, to: &found) }
    found.safeSearch.formUnion(all[Int(found.groups.primary)].safeSearch)
    return found
  }

  package func number(of name: String) -> Int? { names.dropFirst().firstIndex(of: name) }

  /// The set that holds only this group.
  package func set(named name: String) -> GroupSet? {
    guard let number = number(of: name) else { return nil }
    var set = GroupSet()
    set.additive = all[number].bit
    if set.additive == 0 { set.primary = Int32(number) }
    return set
  }

  /// The primary group's name, if there is one, then the additive ones'.
  package func names(of groups: GroupSet) -> [String] {
    var found: [String] = []
    var rest = groups
    while let number = takeFirst(of: &rest) { if number > 0 { found.append(names[number]) } }
    return found
  }

  package func contains(_ number: Int, in groups: GroupSet) -> Bool {
    number == Int(groups.primary) || groups.additive & all[number].bit != 0
  }

  /// The service that a name belongs to, if one of these groups blocks it, whichever rule wins.
  package func blockedService(covering name: Name, in groups: GroupSet) -> BlockedService? {
    var rest = groups
    while let number = takeFirst(of: &rest) {
      let group = all[number]
      guard !group.serviceNames.isEmpty, let service = Service.covering(name),
        group.serviceNames.contains(service.name)
      else { continue }
      return BlockedService(service: service, group: group.hasOwnServices ? names[number] : nil)
    }
    return nil
  }

  /// Removes a group from a set, and gives its number. A closure would copy the name that it is about.
  @inline(always) func takeFirst(of groups: inout GroupSet) -> Int? {
    if groups.primary >= 0 {
      defer { groups.primary = -1 }
      return Int(groups.primary)
    }
    guard groups.additive != 0 else { return nil }
    defer { groups.additive &= groups.additive &- 1 }
    return additiveNumbers[groups.additive.trailingZeroBitCount]
  }

  private func addGroups(
    of client: @_addressable ClientIdentity, at time: Interval, to found: inout Membership
  ) {
    let minute = time.wholeSeconds / 60
    var scheduled = GroupSet()
    func add(_ number: Int32) {
      let group = all[Int(number)]
      if let schedule = group.schedule {
        let lasts = Interval.minutes(minute &+ schedule.minutesToNextEdge(from: minute)) - time
        found.lasts = min(found.lasts ?? lasts, lasts)
        guard schedule.contains(minuteOfWeek: minute) else { return }
        scheduled.additive |= group.bit
      }
      if group.bit != 0 {
        found.groups.additive |= group.bit
        found.safeSearch.formUnion(group.safeSearch)
      } else if found.groups.primary == 0 || number < found.groups.primary {
        found.groups.primary = number
      }
    }
    if let name = client.configuredName { for number in byName[name] ?? [] { add(number) } }
    if let address = client.hardwareAddress {
      for number in byHardwareAddress[address] ?? [] { add(number) }
    }
    if let tag = client.device { for number in byTag[tag] ?? [] { add(number) } }
    for (network, number) in networks where network.contains(client.address) { add(number) }
    scheduled.primary = all[Int(found.groups.primary)].schedule == nil ? -1 : found.groups.primary
    if scheduled.primary > 0 || scheduled.additive != 0 { found.scheduled = scheduled }
  }
}
