import Primitives
import Resolution
import Settings

/// What someone means by `--client`.
struct ClientSelection {
  /// The devices whose totals count.
  var devices: Set<ClientMatcher> = []
  var rows = LogSearch.Client()
}

extension DeviceTable {
  /// Reads any way of naming a device. A name that no device has now may be one that a device was
  /// last seen with, or one for which `hasRows` finds something in the log.
  func selection(typed text: String, hasRows: (LogSearch.Client) throws(Failure) -> Bool)
    throws(Failure) -> ClientSelection
  {
    let seen = entries.values.map(\.device)
    let matcher = try ClientMatcher(parsing: text)
    var selection = ClientSelection()
    var found: [SeenDevice] = []
    switch matcher {
    case .network:
      let id = try directory.id(typed: text)
      selection.devices = [id]
      selection.rows.addresses = [matcher.address].compactMap { $0 }
      guard let address = id.address, entries[id] == nil else { break }
      // Its owner may be asleep, and so unknown to the directory.
      let owner = seen.filter { $0.addresses.contains(address) }.max { $0.lastSeen < $1.lastSeen }
      found = [owner].compactMap { $0 }
    case .hardwareAddress(let mac):
      selection.devices = [matcher, try directory.id(typed: text)]
      found = seen.filter { $0.hardwareAddress == mac }
    case .device(let tag):
      selection.devices = [try directory.id(typed: text)]
      selection.rows.tag = tag.description
    case .named(let name):
      // A tag may be typed without `device:`.
      selection.rows.tag = DeviceName(name.description)?.description
      if let id = try? directory.id(typed: text) {
        selection.devices = [id]
        selection.rows.tag = configuredTag(of: id) ?? selection.rows.tag
        break
      }
      selection.rows.name = name.description
      found = seen.filter { $0.isCalled(name) }
      guard found.isEmpty, try !hasRows(selection.rows) else { break }
      throw unknown(name, among: seen)
    }
    selection.devices.formUnion(found.map(\.id))
    selection.rows.ids = selection.devices.flatMap { entries[$0]?.device.rowIDs ?? [$0.idText] }
    // Other clients may share the address that a tag came from, so the tag alone picks the rows.
    if let tag = selection.rows.tag {
      selection.devices.formUnion(seen.filter { $0.tag == tag && !$0.isConfigured }.map(\.id))
    }
    return selection
  }

  /// The tag of a configured device, which finds its rows from before it was configured.
  private func configuredTag(of id: ClientMatcher) -> String? {
    guard let tag = entries[id]?.device.tag else { return nil }
    return (try? directory.id(typed: "device:\(tag)")) == id ? tag : nil
  }

  private func unknown(_ name: DeviceLabel, among seen: [SeenDevice]) -> Failure {
    let known = Set(seen.flatMap { [$0.name?.printable, $0.tag] }.compactMap { $0 }).sorted()
    if let hint = known.suggestion(for: name.description) {
      return .usage("no device is called \(name.description.quoted).\(hint)")
    }
    do { _ = try directory.id(typed: name.description) } catch { return error }
    return .usage("no device is called \(name.description.quoted).")
  }
}

extension SeenDevice {
  /// With or without its domain.
  fileprivate func isCalled(_ label: DeviceLabel) -> Bool {
    guard let name else { return false }
    return [NameDigest(name), NameDigest(name.hostPart)].contains(label.digest)
  }
}
