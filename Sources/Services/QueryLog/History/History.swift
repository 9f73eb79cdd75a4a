import DNSWire
import Filtering
import Platform
import Primitives
import Resolution
import SQLite
import Settings

/// The devices seen and the totals of 90 days, which outlast the log's rows and a restart.
///
/// Counting a query only adds to numbers in memory. Those move into the database when someone reads
/// or the slot ends, and only `save` writes to the disk.
final class History {
  static let retention = Interval.days(90)

  /// A full table of devices, each active in every hour, takes about this much.
  private static let sizeOnDisk = 32 << 20
  private static let sizeInMemory = 512 << 10

  let devices = DeviceTable()
  /// The rows of `queries.db` that are still to be counted, after an upgrade or a crash.
  var gaps: [HistoryDatabase.Gap] = []
  /// Why the file is not being written.
  private(set) var error: String?

  private let path: String
  private var database: HistoryDatabase?
  private var slot = ActivitySlot(start: Timestamp(seconds: 0))
  private var listHits: [String: Int] = [:]
  /// One batch's hits by index into its lists, so that no name is hashed for each query.
  private var batchHits: [Int] = []
  private var countsDevices = true

  init(path: String) { self.path = path }

  /// The most that a crash loses, since each save writes a few pages. After a failure, `status` should
  /// soon stop showing one that has passed.
  var saveDelay: Interval { error == nil ? .minutes(5) : .seconds(10) }

  /// Opens, erases or removes the file, as the settings ask. `lastRowID` is the log's latest.
  func configure(_ settings: QueryLogSettings, lastRowID: Int, at now: Timestamp) {
    countsDevices = settings.privacy != .hideClients
    if settings.mode == .off || !countsDevices { Files.remove(path + ".damaged") }
    guard settings.mode != .off else { return discard(at: now) }
    if database == nil { open(lastRowID: lastRowID, at: now) }
    if settings.mode != .disk { gaps = [] }
    guard !countsDevices else { return }
    devices.replaceAll(with: [], at: now)
    save(lastRowID: lastRowID, at: now)
  }

  /// `alongside` gets each record too, so that a batch is decoded once.
  @inline(always) func add(_ batch: QueryBatch, alongside: (QueryRecord) -> Void) {
    let lists = batch.context.filter.listNames
    if batchHits.count != lists.count { batchHits = lists.map { _ in 0 } }
    batch.forEachRecord { record in
      alongside(record)
      if !slot.contains(record.time) {
        collectBatchHits(of: lists)
        turn(to: record.time)
      }
      slot.count(record.result, taking: record.duration)
      if let list = record.list, list < batchHits.count { batchHits[list] &+= 1 }
      guard countsDevices, let client = record.client else { return }
      let bytes = batch.bytes.span
      devices.count(
        client, tag: bytes.extracting(record.device), isBlocked: record.result == .blocked,
        at: record.time)
    }
    collectBatchHits(of: lists)
  }

  func add(_ row: LogEntry) {
    if !slot.contains(row.time) { turn(to: row.time) }
    slot.count(row.result, taking: row.duration)
    if let list = row.hitList { listHits[list, default: 0] += 1 }
    if countsDevices { devices.count(row) }
  }

  /// Writes to the disk. Every query that was counted must have a row ID, up to `lastRowID`.
  func save(lastRowID: Int, at now: Timestamp) {
    let cutoff = now - Self.retention
    for entry in devices.entries.values where entry.device.lastSeen < cutoff {
      devices.remove(entry)
    }
    guard let database else { return }
    do {
      try stage()
      try database.commit(
        gaps: gaps + [.init(after: lastRowID, before: .max)], cutoff: cutoff,
        maximumSize: database.isInMemory ? Self.sizeInMemory : Self.sizeOnDisk)
      if !countsDevices { try database.eraseDevices() }
      if database.isInMemory { open(lastRowID: lastRowID, at: now) } else { error = nil }
    } catch { recover(from: error, to: "write") }
  }

  func close() { database = nil }

  /// Runs `body` on a database that has every query counted so far.
  func read<Answer>(_ body: (HistoryDatabase) throws(SQLite.Error) -> Answer) throws(Failure)
    -> Answer?
  {
    guard let database else { return nil }
    do {
      try stage()
      return try body(database)
    } catch {
      recover(from: error, to: "read")
      throw Failure("cannot read \(path): \(error.message)")
    }
  }

  private func collectBatchHits(of lists: [String]) {
    for index in batchHits.indices where batchHits[index] > 0 {
      listHits[lists[index], default: 0] += batchHits[index]
      batchHits[index] = 0
    }
  }

  private func turn(to time: Timestamp) {
    do { try stage() } catch { recover(from: error, to: "write") }
    slot = ActivitySlot(start: time.roundedDown(to: ActivitySlot.length))
  }

  /// Moves the counts from memory into the database's open transaction.
  private func stage() throws(SQLite.Error) {
    let counted = exchange(&slot, with: ActivitySlot(start: slot.start))
    let hits = exchange(&listHits, with: [:])
    let hour = counted.start.hour
    if counted.counts.queries > 0 { try database?.add(counted) }
    for (list, count) in hits { try database?.add(hits: count, to: list, hour: hour) }
    for removal in exchange(&devices.removals, with: []) { try database?.apply(removal) }
    for entry in devices.entries.values where entry.isChanged {
      try database?.store(entry, hour: hour)
    }
  }

  /// Takes up the file. While that cannot be done, a database in memory stands in for it.
  private func open(lastRowID: Int, at now: Timestamp) {
    func load(_ path: String) throws(SQLite.Error) {
      let opened = try HistoryDatabase(path: path)
      let stored = try opened.devices()
      gaps = try opened.gaps().map { .init(after: $0.after, before: min($0.before, lastRowID + 1)) }
      devices.replaceAll(with: countsDevices ? stored : [], at: now)
      database = opened
    }
    if SQLite.canWrite(at: path) {
      do {
        try SQLite.replacingIfDamaged(path) { () throws(SQLite.Error) in try load(path) }
        error = nil
        return
      } catch { report("cannot open \(path): \(error.message)") }
    }
    if database == nil { try? load(SQLite.inMemory) }
  }

  private func discard(at now: Timestamp) {
    database = nil
    error = nil
    gaps = []
    listHits = [:]
    slot = ActivitySlot(start: slot.start)
    devices.replaceAll(with: [], at: now)
    guard Files.status(of: path) != nil else { return }
    // A file from a newer pinion does not open, and is left alone.
    do { _ = try HistoryDatabase(path: path) } catch { guard error.isCorruption else { return } }
    SQLite.remove(path)
  }

  /// The counts since the last save are lost. The devices are stored again with the next one.
  private func recover(from failure: SQLite.Error, to action: String) {
    database?.rollBack()
    for entry in devices.entries.values { entry.isChanged = true }
    guard failure.isCorruption, SQLite.setAside(path, because: failure) else {
      return report("cannot \(action) \(path): \(failure.message)")
    }
    database = nil
    for entry in devices.entries.values { entry.number = nil }
    database = (try? HistoryDatabase(path: path)) ?? (try? HistoryDatabase(path: SQLite.inMemory))
  }

  private func report(_ problem: String) {
    guard error != problem else { return }
    error = problem
    Log.warning("query log: \(problem). Totals are not being saved.", limitedBy: "query history")
  }
}
