import Primitives
import Resolution
import SQLite
import Settings

/// `history.db`: the devices seen and the totals. It holds no query's name.
///
/// Changes gather in one open transaction, where reading finds them, and reach the disk at `commit`.
/// Every table of totals is in order of time, so a commit touches only its last pages.
final class HistoryDatabase {
  /// IDs of rows in `queries.db` that the totals lack. Both bounds are exclusive.
  struct Gap: Equatable {
    var after: Int
    var before: Int
  }

  private static let bucketColumns = Histogram().buckets.map {
    "within_\($0.limit.wholeMicroseconds)_us"
  }
  private static let activityColumns =
    ["queries", "blocked", "cached", "missed", "duration_us"] + bucketColumns

  private static let migrations = [
    """
    CREATE TABLE activity (
      start_ms INTEGER PRIMARY KEY, \(activityColumns.map { $0 + " INTEGER" }.joined(separator: ", ")));
    CREATE TABLE devices (
      number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, name TEXT, mac TEXT, tag TEXT,
      addresses TEXT, former_ids TEXT, first_seen_ms INTEGER, last_seen_ms INTEGER);
    CREATE TABLE device_totals (
      hour INTEGER, device INTEGER, queries INTEGER, blocked INTEGER,
      PRIMARY KEY (hour, device)) WITHOUT ROWID;
    CREATE TABLE list_totals (
      hour INTEGER, list TEXT, hits INTEGER, PRIMARY KEY (hour, list)) WITHOUT ROWID;
    CREATE TABLE gaps (after_id INTEGER, before_id INTEGER);
    INSERT INTO gaps VALUES (0, \(Int.max));
    """
  ]

  private static let addToDeviceTotals = """
    ON CONFLICT DO UPDATE SET
      queries = queries + excluded.queries, blocked = blocked + excluded.blocked
    """

  let isInMemory: Bool
  private let sqlite: SQLite
  private var lastDeviceNumber: Int

  init(path: String) throws(SQLite.Error) {
    isInMemory = path == SQLite.inMemory
    sqlite = try SQLite(stateFile: path, migrations: Self.migrations, cacheKiB: 128)
    lastDeviceNumber = min(try sqlite.integer("SELECT max(seq) FROM sqlite_sequence"), 1 << 60)
  }

  func devices() throws(SQLite.Error) -> [DeviceTable.Entry] {
    var entries: [DeviceTable.Entry] = []
    try sqlite.run(
      "SELECT * FROM devices ORDER BY last_seen_ms DESC LIMIT \(DeviceTable.capacity)"
    ) { row in
      guard let id = row.text(1).flatMap({ try? ClientMatcher(parsing: $0) }) else { return }
      func lines(_ column: Int32, limit: Int) -> [String] {
        (row.text(column) ?? "").split(separator: "\n").prefix(limit).map(String.init)
      }
      let device = SeenDevice(
        id: id, name: row.text(2), hardwareAddress: row.text(3).flatMap { HardwareAddress($0) },
        tag: row.text(4),
        addresses: lines(5, limit: SeenDevice.addressLimit).compactMap { IPAddress($0) },
        formerIDs: lines(6, limit: SeenDevice.formerIDLimit),
        firstSeen: row.time(7), lastSeen: row.time(8))
      entries.append(DeviceTable.Entry(device, number: row.integer(0)))
    }
    return entries
  }

  func gaps() throws(SQLite.Error) -> [Gap] {
    var gaps: [Gap] = []
    try sqlite.run("SELECT * FROM gaps LIMIT 64") {
      gaps.append(Gap(after: min(max($0.integer(0), 0), 1 << 60), before: max($0.integer(1), 0)))
    }
    return gaps
  }

  func add(_ slot: ActivitySlot) throws(SQLite.Error) {
    let numbers =
      [slot.start.milliseconds, slot.counts.queries, slot.counts.blocked, slot.cached, slot.missed]
      + [Int(slot.duration.sum * 1e6)] + slot.duration.buckets.map(\.count)
    let sums = Self.activityColumns.map { "\($0) = \($0) + excluded.\($0)" }
    try write(
      """
      INSERT INTO activity VALUES (\(numbers.map { _ in "?" }.joined(separator: ",")))
      ON CONFLICT DO UPDATE SET \(sums.joined(separator: ", "))
      """, numbers.map { .integer($0) })
  }

  func add(hits: Int, to list: String, hour: Int) throws(SQLite.Error) {
    try write(
      "INSERT INTO list_totals VALUES (?,?,?) ON CONFLICT DO UPDATE SET hits = hits + excluded.hits",
      [.integer(hour), .text(list), .integer(hits)])
  }

  /// Stores a device, and moves its counts into the totals.
  func store(_ entry: DeviceTable.Entry, hour: Int) throws(SQLite.Error) {
    if entry.number == nil { lastDeviceNumber += 1 }
    let number = entry.number ?? lastDeviceNumber
    let counts = exchange(&entry.counts, with: QueryCounts())
    entry.number = number
    entry.isChanged = false
    let device = entry.device
    let texts: [String?] = [
      device.id.idText, device.name, device.hardwareAddress?.description, device.tag,
      device.addresses.map(\.description).joined(separator: "\n"),
      device.formerIDs.joined(separator: "\n"),
    ]
    let times = [device.firstSeen, device.lastSeen].map { SQLite.Value.integer($0.milliseconds) }
    try write(
      "REPLACE INTO devices VALUES (?,?,?,?,?,?,?,?,?)",
      [.integer(number)] + texts.map { .text($0) } + times)
    guard counts.queries > 0 else { return }
    try write(
      "INSERT INTO device_totals VALUES (?,?,?,?) \(Self.addToDeviceTotals)",
      [hour, number, counts.queries, counts.blocked].map { .integer($0) })
  }

  /// Totals without an heir stay until they expire, under a number that is never used again.
  func apply(_ removal: DeviceTable.Removal) throws(SQLite.Error) {
    try write("DELETE FROM devices WHERE number = ?", [.integer(removal.number)])
    guard let heir = removal.heir else { return }
    let own = "FROM device_totals WHERE device = ?1 AND hour >= ?2"
    let values = [removal.number, removal.firstSeen.hour].map { SQLite.Value.integer($0) }
    try write(
      "INSERT INTO device_totals SELECT hour, ?3, queries, blocked \(own) \(Self.addToDeviceTotals)",
      values + [.integer(heir)])
    try write("DELETE \(own)", values)
  }

  /// Writes the changes, after removing what is older than `cutoff` or does not fit.
  func commit(gaps: [Gap], cutoff: Timestamp, maximumSize: Int) throws(SQLite.Error) {
    try write("DELETE FROM gaps")
    for gap in gaps {
      try write("INSERT INTO gaps VALUES (?,?)", [.integer(gap.after), .integer(gap.before)])
    }
    try write("DELETE FROM activity WHERE start_ms < ?", [.integer(cutoff.milliseconds)])
    for table in ["device_totals", "list_totals"] {
      try write("DELETE FROM \(table) WHERE hour < ?", [.integer(cutoff.hour)])
    }
    try sqlite.run("PRAGMA incremental_vacuum")
    for _ in 0..<100 {
      guard try sqlite.size() > maximumSize else { break }
      for table in ["device_totals", "list_totals"] {
        try write(
          """
          DELETE FROM \(table) WHERE hour < min(
            (SELECT min(hour) + 6 FROM \(table)), (SELECT max(hour) - 24 FROM \(table)))
          """)
      }
      try sqlite.run("PRAGMA incremental_vacuum")
    }
    try sqlite.run("COMMIT")
  }

  func rollBack() { try? sqlite.run("ROLLBACK") }

  /// Leaves no trace of any device in the file. Changes must have been committed.
  func eraseDevices() throws(SQLite.Error) {
    let any = "SELECT EXISTS (SELECT 1 FROM devices) OR EXISTS (SELECT 1 FROM device_totals)"
    guard try sqlite.integer(any) != 0 else { return }
    try sqlite.execute("DELETE FROM devices; DELETE FROM device_totals; VACUUM;")
    try sqlite.emptyJournal()
  }

  /// Visits each slot that overlaps the period.
  func readActivity(in period: Period, _ visit: (Timestamp, QueryCounts) -> Void)
    throws(SQLite.Error) -> Performance
  {
    var total = Performance()
    let bounds = [period.since.roundedDown(to: ActivitySlot.length), period.until]
    try sqlite.run(
      "SELECT * FROM activity WHERE start_ms >= ? AND start_ms < ?",
      bounds.map { .integer($0.milliseconds) }
    ) { row in
      visit(row.time(0), QueryCounts(queries: row.count(1), blocked: row.count(2)))
      total.timed += row.count(1)
      total.cached += row.count(3)
      total.missed += row.count(4)
      total.microseconds += row.count(5)
      for index in total.buckets.indices { total.buckets[index] += row.count(Int32(6 + index)) }
    }
    return total
  }

  /// Visits each device's total for each hour that overlaps the period. `GROUP BY` would sort them
  /// all in memory.
  func readDeviceTotals(in period: Period, _ visit: (Timestamp, _ device: Int, QueryCounts) -> Void)
    throws(SQLite.Error)
  {
    try sqlite.run(
      "SELECT hour * 3600000, device, queries, blocked FROM device_totals WHERE hour BETWEEN ? AND ?",
      Self.hours(of: period)
    ) { visit($0.time(0), $0.integer(1), QueryCounts(queries: $0.count(2), blocked: $0.count(3))) }
  }

  func listHits(in period: Period) throws(SQLite.Error) -> [String: Int] {
    var hits: [String: Int] = [:]
    try sqlite.run(
      "SELECT list, hits FROM list_totals WHERE hour BETWEEN ? AND ?", Self.hours(of: period)
    ) { hits[$0.text(0) ?? "", default: 0] += $0.count(1) }
    return hits
  }

  private static func hours(of period: Period) -> [SQLite.Value] {
    [.integer(period.since.hour), .integer((period.until - .milliseconds(1)).hour)]
  }

  private func write(_ sql: String, _ values: [SQLite.Value] = []) throws(SQLite.Error) {
    if !sqlite.isInTransaction { try sqlite.run("BEGIN IMMEDIATE") }
    try sqlite.run(sql, values)
  }
}
