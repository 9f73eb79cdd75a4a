import Primitives
import Resolution

/// Which entries to fetch. An entry must meet every condition that is set.
package struct LogSearch: Sendable {
  /// One client, by any of the ways in which it may be known.
  package struct Client: Sendable {
    package var addresses: [IPAddress]
    package var device: String?

    package init(addresses: [IPAddress], device: String? = nil) {
      self.addresses = addresses
      self.device = device
    }
  }

  /// Part of the name, in lower case.
  package var text: String?
  package var client: Client?
  package var result: QueryResult?
  package var type: String?
  package var since = Timestamp(milliseconds: 0)
  /// Bounds on the ID, both exclusive.
  package var after = 0
  package var before = Int.max
  package var limit = 100

  package init() {}

  func matches(_ entry: LogEntry) -> Bool {
    entry.id > after && entry.id < before && entry.time >= since
      && (result ?? entry.result) == entry.result && (type ?? entry.type) == entry.type
      && text.map { entry.name?.includes($0) ?? false } ?? true
      && client.map {
        $0.addresses.contains { $0 == entry.client }
          || ($0.device != nil && $0.device == entry.device)
      } ?? true
  }
}

extension String {
  fileprivate func includes(_ part: String) -> Bool {
    utf8.indices.contains { utf8[$0...].starts(with: part.utf8) }
  }
}
