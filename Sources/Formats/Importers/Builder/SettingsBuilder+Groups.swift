import Configuration
import Lists
import Primitives
import Settings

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
  /// Returns the name that the group got.
  @discardableResult
  func addGroup(
    _ name: String, clients: [ClientMatcher], _ set: RuleSet, schedule: Schedule? = nil,
    isAdditive: Bool = false
  ) -> String {
    let usual = isAdditive ? RuleSet() : general
    func changed<Item: Hashable>(_ key: KeyPath<RuleSet, [Item]>) -> [Item]? {
      let items = set[keyPath: key]
      return items != usual[keyPath: key] && reserve(items.count) ? items.withoutRepeats : nil
    }
    var group = GroupSettings(
      name: groupNames.takeName(like: Self.label(name) ?? "Group"), clients: clients,
      lists: changed(\.lists), allowlists: changed(\.allowlists), rules: changed(\.rules),
      schedule: schedule)
    group.services = changed(\.services)
    group.safeSearch = changed(\.safeSearch)
    group.isAdditive = isAdditive
    settings.groups.append(group)
    return group.name
  }
}
