import Platform
import Primitives
import Resolution
import SQLite
import Settings

/// A device, with its queries in some period.
package struct DeviceTotal: Sendable {
  package var device: SeenDevice
  package var counts: QueryCounts
}

extension History {
  private static let slotLimit = 96
  private static let slotLengths = [ActivitySlot.length] + [1, 2, 3, 6, 12, 24].map(Interval.hours)

  /// Every device, the most recently seen first. The period is widened to whole hours.
  func deviceTotals(in period: Period) throws(Failure) -> [DeviceTotal] {
    var counts: [Int?: QueryCounts] = [:]
    try read { database throws(SQLite.Error) in
      try database.readDeviceTotals(in: period) { counts[$1, default: QueryCounts()].add($2) }
    }
    return devices.entries.values
      .map { DeviceTotal(device: $0.device, counts: counts[$0.number] ?? QueryCounts()) }
      .sorted { $0.device.lastSeen > $1.device.lastSeen }
  }

  /// The period is widened to whole hours.
  func listHits(in period: Period) throws(Failure) -> [String: Int] {
    try read { database throws(SQLite.Error) in try database.listHits(in: period) } ?? [:]
  }

  /// The queries of everyone, or of some devices. Without `since`, it is a day's worth of slots.
  func activity(of ids: Set<ClientMatcher>?, since: Timestamp?, until: Timestamp, at now: Timestamp)
    throws(Failure) -> Activity
  {
    let finest = ids == nil ? ActivitySlot.length : .hours(1)
    let last = min(until - .milliseconds(1), now)
    let first = max(
      since ?? last.roundedDown(to: finest) + finest - .days(1), now - Self.retention)
    let length =
      Self.slotLengths.first { $0 >= finest && $0 * Self.slotLimit >= last - first } ?? .days(1)
    // Long slots follow the local day, as nearly as hourly totals can.
    let offset = Interval.hours(Clock.localOffset(at: now).wholeSeconds / 3600)
    let start = (first + offset).roundedDown(to: length) - offset
    let starts = stride(
      from: start.milliseconds, through: last.milliseconds, by: length.wholeMilliseconds)
    var activity = Activity(
      slotLength: length, slots: starts.map { (Timestamp(milliseconds: $0), QueryCounts()) })
    func add(_ time: Timestamp, _ counts: QueryCounts) {
      let index = (time - start).wholeMilliseconds / length.wholeMilliseconds
      if activity.slots.indices.contains(index) { activity.slots[index].counts.add(counts) }
    }
    let period = Period(since: first, until: last + .milliseconds(1))
    let performance = try read { database throws(SQLite.Error) -> Performance in
      guard let ids else { return try database.readActivity(in: period, add) }
      let numbers = Set(ids.compactMap { devices.entries[$0]?.number })
      try database.readDeviceTotals(in: period) { if numbers.contains($1) { add($0, $2) } }
      return Performance()
    }
    activity.performance = performance ?? Performance()
    return activity
  }
}
