import DNSWire
import Primitives
import Settings

/// Who may ask, on the network that this host is on now.
///
/// It is a class, because calling a method of a large struct copies it.
package final class AccessControl: Sendable {
  private let list: AccessList
  private let onLink: [IPNetwork]
  /// `encrypted.allow_clients`, which replaces `list` for DoT and DoH.
  private let encryptedList: AccessList?
  private let admitsKnownDevicesOnly: Bool
  private let devices: ConfiguredDevices

  init(_ settings: Settings, devices: ConfiguredDevices, onLink: [IPNetwork]) {
    list = settings.allowClients
    encryptedList = settings.encrypted?.allowClients
    admitsKnownDevicesOnly = settings.encrypted?.knownDevicesOnly == true
    self.devices = devices
    self.onLink = onLink
  }

  package func allows(_ client: IPAddress, over channel: Channel, as device: DeviceName?) -> Bool {
    guard channel == .tls || channel == .https, let encryptedList else {
      return list.allows(client, onLink: onLink)
    }
    guard encryptedList.allows(client, onLink: onLink) else { return false }
    return !admitsKnownDevicesOnly || isKnown(client, as: device)
  }

  /// Whether a client is in the top-level `allow_clients`, or names a configured device.
  package func isKnown(_ client: IPAddress, as device: DeviceName?) -> Bool {
    list.allows(client, onLink: onLink) || device.flatMap { devices.byTag[$0] } != nil
  }

  /// Why a client is refused, for `explain`, or nil if it is not. One that gives a `device:` name
  /// can only have come over DoT or DoH, and any other is taken to use port 53.
  func refusal(of client: ClientIdentity) -> String? {
    let isEncrypted = client.device != nil
    if allows(client.address, over: isEncrypted ? .tls : .udp, as: client.device) { return nil }
    let outside = "The client is not in allow_clients"
    guard let encryptedList else { return outside + "." }
    guard encryptedList.allows(client.address, onLink: onLink) else {
      return isEncrypted ? "The client is not in encrypted.allow_clients." : outside + "."
    }
    if isEncrypted { return outside + ", and names no configured device." }
    let condition = admitsKnownDevicesOnly ? ", as a configured device" : ""
    return outside + ". It may ask only over DoT or DoH\(condition)."
  }
}
