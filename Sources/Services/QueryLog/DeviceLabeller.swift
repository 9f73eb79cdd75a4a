import Primitives
import Resolution
import Settings

/// Writes each client's device into a run of entries, asking the directory once for each client.
struct DeviceLabeller {
  private struct Client: Hashable {
    var address: IPAddress
    var tag: String?
  }

  private let directory: DeviceDirectory
  private let seen: DeviceTable
  private var labels: [Client: (id: String?, name: String?)] = [:]

  /// `seen` has the last name of a device that the directory has no name for.
  init(_ directory: DeviceDirectory, seen: DeviceTable) {
    self.directory = directory
    self.seen = seen
  }

  mutating func label(_ entry: inout LogEntry) {
    guard let client = entry.client.map({ Client(address: $0, tag: entry.tag) }) else { return }
    let label = labels[client] ?? label(of: client)
    labels[client] = label
    entry.deviceID = label.id
    entry.deviceName = label.name
  }

  /// Labels an entry that is so recent that its address may only now have been recognised. True if
  /// that has changed it.
  @discardableResult
  mutating func correct(_ entry: inout LogEntry, at now: Timestamp) -> Bool {
    guard entry.deviceID == nil, now - entry.time <= DeviceTable.recognitionDelay else {
      return false
    }
    let name = entry.deviceName
    label(&entry)
    entry.deviceName = entry.deviceName ?? name
    return entry.deviceID != nil || entry.deviceName != name
  }

  private func label(of client: Client) -> (id: String?, name: String?) {
    let device = directory.device(
      of: ClientIdentity(address: client.address, device: client.tag.flatMap { DeviceName($0) }))
    guard device.id.address == nil else { return (nil, device.name) }
    return (device.id.idText, device.name ?? seen.entries[device.id]?.device.name)
  }
}
