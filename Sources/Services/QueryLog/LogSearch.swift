import Primitives
import Resolution

/// Which entries to fetch. An entry must meet every condition that is set.
package struct LogSearch: Sendable {
  /// One client. An entry is its own if any of these says so.
  struct Client: Sendable {
    var ids: [String] = []
    var addresses: [IPAddress] = []
    var tag: String?
    /// A device's name at the time, with or without its domain. The case of ASCII letters is ignored.
    var name: String?

    func matches(_ entry: LogEntry) -> Bool {
      if let id = entry.effectiveDeviceID, ids.contains(id) { return true }
      if let address = entry.client, addresses.contains(address) { return true }
      if let tag, tag == entry.tag { return true }
      guard let name, let own = entry.deviceName else { return false }
      return (own + ".").utf8.map(\.lowercased).starts(with: (name + ".").utf8.map(\.lowercased))
    }
  }

  /// Part of the name, in lower case.
  package var text: String?
  var client: Client?
  package var result: QueryResult?
  package var type: String?
  package var since = Timestamp(milliseconds: 0)
  /// The first moment that is too late.
  package var until = Timestamp(milliseconds: .max)
  /// Bounds on the ID, both exclusive.
  package var after = 0
  package var before = Int.max
  package var limit = 100

  package init() {}

  func matches(_ entry: LogEntry) -> Bool {
    entry.id > after && entry.id < before && entry.time >= since && entry.time < until
      && (result ?? entry.result) == entry.result && (type ?? entry.type) == entry.type
      && text.map { entry.name?.includes($0) ?? false } ?? true
      && client?.matches(entry) ?? true
  }
}
