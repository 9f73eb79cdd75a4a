import Primitives

/// The busiest names, clients and lists, most frequent first.
package struct Rankings: Sendable {
  package typealias Ranking = [(name: String, count: Int)]

  package static var longest: Int { TopCounter.leaders }

  /// The names that were not blocked.
  package var names: Ranking = []
  package var blocked: Ranking = []
  package var clients: [DeviceTotal] = []
  package var lists: Ranking = []
  /// The time from which names are known, if that is later than the period's start.
  package var namesSince: Timestamp?
}

/// What a report is about. Without times, it is the last 24 hours.
package struct ReportScope: Sendable {
  /// Any way of naming a device.
  package var client: String?
  package var since: Timestamp?
  package var until: Timestamp?

  package init(client: String? = nil, since: Timestamp? = nil, until: Timestamp? = nil) {
    self.client = client
    self.since = since
    self.until = until
  }

  func period(at now: Timestamp) -> Period {
    let start = since ?? min(until ?? now, now) - .days(1)
    return Period(since: start, until: until ?? max(start, now) + .minutes(1))
  }
}

/// Counts of texts, in bounded memory. When it is full it forgets the rarer half, so a count can be
/// too low, but never too high.
struct Tally {
  private static var capacity: Int { 3000 }

  private(set) var counts: [String: Int] = [:]

  init(_ counts: [String: Int] = [:]) { self.counts = counts }

  mutating func add(_ key: String?) {
    guard let key else { return }
    counts[key, default: 0] += 1
    guard counts.count > Self.capacity else { return }
    let median = counts.values.sorted()[Self.capacity / 2]
    counts = counts.filter { $0.value > median }
  }

  func ranking(limit: Int) -> Rankings.Ranking {
    counts.sorted { ($1.value, $0.key) < ($0.value, $1.key) }.prefix(limit).map { ($0, $1) }
  }
}

/// What the log's rows add up to.
struct RowTally {
  var names = Tally()
  var blocked = Tally()
  var deviceIDs = Tally()
  var lists = Tally()

  mutating func add(name: String?, isBlocked: Bool, deviceID: String?, list: String?) {
    if isBlocked { blocked.add(name) } else { names.add(name) }
    deviceIDs.add(deviceID)
    lists.add(list)
  }
}
