import Primitives
import Settings

/// A device that has sent a query. Its name and its tag are untrusted text.
package struct SeenDevice: Equatable, Sendable {
  /// An IPv4 address, a link-local one, and a few days of temporary IPv6 addresses.
  static var addressLimit: Int { 8 }
  static var formerIDLimit: Int { 8 }

  package var id: ClientMatcher
  /// The last name that it was known by.
  package var name: String?
  package var hardwareAddress: HardwareAddress?
  /// What it last called itself over DoH or DoT.
  package var tag: String?
  /// The latest first.
  package var addresses: [IPAddress] = []
  /// The ids that its older rows in the log have, from before it was recognised.
  var formerIDs: [String] = []
  var firstSeen: Timestamp
  package var lastSeen: Timestamp

  package var isConfigured: Bool { if case .named = id { true } else { false } }

  /// Every id that one of its rows may have.
  var rowIDs: [String] { [id.idText] + formerIDs }

  mutating func inherit(_ ids: [String]) {
    for id in ids where formerIDs.count < Self.formerIDLimit && !rowIDs.contains(id) {
      formerIDs.append(id)
    }
  }

  mutating func note(_ address: IPAddress, isLatest: Bool) {
    if let index = addresses.firstIndex(of: address) {
      guard isLatest, index > 0 else { return }
      addresses.remove(at: index)
    }
    addresses.insert(address, at: isLatest ? 0 : addresses.count)
    guard addresses.count > Self.addressLimit else { return }
    // Rotating IPv6 addresses must not push out the one address that people know it by.
    let version4 = addresses.firstIndex(where: \.isVersion4)
    addresses.remove(at: Self.addressLimit - (version4 == Self.addressLimit ? 1 : 0))
  }

  /// How much it deserves its place in a full table. A forged or temporary address scores least: it
  /// has no MAC address or name, and does not come back.
  func priority(at now: Timestamp) -> Int {
    var score = isConfigured ? 8 : 0
    if lastSeen - firstSeen >= .hours(1), now - lastSeen < .days(30) { score += 4 }
    if hardwareAddress != nil || name != nil { score += 2 }
    if addresses.contains(where: \.isVersion4) { score += 1 }
    return score
  }
}
