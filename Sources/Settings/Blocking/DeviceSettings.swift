import Primitives

/// A phone, a tablet or a computer, with the ways to recognise it.
package struct DeviceSettings: Hashable, Sendable {
  package var name: DeviceLabel
  /// Addresses, networks, MAC addresses and `device:` names. At least one.
  package var match: [ClientMatcher]

  package init(name: DeviceLabel, match: [ClientMatcher] = []) {
    self.name = name
    self.match = match
  }
}

/// A device's name as people write it, such as `Emma's iPad`. Case does not tell two apart.
package struct DeviceLabel: Hashable, CustomStringConvertible, Sendable {
  /// In characters. A DNS label and a certificate's common name both fit.
  package static var longest: Int { 64 }

  package let description: String
  package let digest: NameDigest

  package init(_ text: some StringProtocol) {
    description = String(text.trimmed)
    digest = NameDigest(text)
  }

  package static func == (left: Self, right: Self) -> Bool { left.digest == right.digest }
  package func hash(into hasher: inout Hasher) { hasher.combine(digest) }
}

extension Settings {
  /// Each name and each way to match belongs to one device, and groups name only devices that exist.
  func checkDevices() throws(InvalidSetting) {
    var owners: [ClientMatcher: DeviceLabel] = [:]
    for (index, device) in devices.enumerated() {
      guard owners.updateValue(device.name, forKey: .named(device.name)) == nil else {
        throw InvalidSetting(
          "two devices are called \(device.name.description.quoted). Rename one, or join them.",
          at: ["devices", "\(index)"])
      }
      for matcher in device.match {
        guard let other = owners.updateValue(device.name, forKey: matcher), other != device.name
        else { continue }
        throw InvalidSetting(
          "\(matcher) matches both \(other.description.quoted) and \(device.name.description.quoted). Remove it from one.",
          at: ["devices", "\(index)"])
      }
    }
    for (index, group) in groups.enumerated() {
      for case .named(let name) in group.clients where owners[.named(name)] == nil {
        let hint = devices.map(\.name.description).suggestion(for: name.description)
        throw InvalidSetting(
          "\(name.description.quoted), in the group \(group.name.quoted), is not a client."
            + (hint ?? " Write \(ClientMatcher.forms), or add a device of that name to \"devices\"."),
          at: ["groups", "\(index)", "clients"])
      }
    }
  }

  /// The groups, each with the names of the devices whose `match` has one of its clients, or an
  /// address in one of its ranges. A device is then in the group however it is recognised.
  package var groupsWithDevices: [GroupSettings] {
    let pairs = devices.flatMap { device in device.match.map { ($0, device.name) } }
    let owners = Dictionary(pairs) { first, _ in first }
    let addresses = pairs.compactMap { matcher, name in
      matcher.address.map { (address: $0, name: name) }
    }
    return groups.map { group in
      var group = group
      for case .network(let range) in group.clients
      where ClientMatcher.network(range).address == nil {
        group.clients += addresses.filter { range.contains($0.address) }.map { .named($0.name) }
      }
      group.clients += group.clients.compactMap { owners[$0].map(ClientMatcher.named) }
      return group
    }
  }
}
