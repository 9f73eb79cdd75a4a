import Platform
import Primitives
import Resolution
import SQLite
import Settings

/// Everything that the query log holds. It belongs to the log's thread.
///
/// Batches stay encoded until someone reads the log or they are due on disk, so in memory mode a
/// busy proxy never turns most of its entries into text.
final class LogStore {
  /// How many entries memory mode keeps, and the most that wait for the disk.
  static let ringSize = 2000
  private static let writeDelay = Interval.seconds(1)
  private static let expiryInterval = Interval.minutes(1)
  private static let replayStep = 2000
  private static let tallyStep = 10_000

  let history: History
  private(set) var topNames = TopNames()
  /// Only there while self-service is on.
  var recentBlocks: RecentBlocks?

  private let path: String
  private let wake: @Sendable () -> Void
  /// The health of everything but the present output.
  private var ownHealth = QueryLog.Health()
  private var output: LogOutput?
  private var settings = QueryLogSettings()
  private var pending: [QueryBatch] = []
  private var pendingCount = 0
  private var ring: [LogEntry] = []
  private var database: LogDatabase?
  /// Starting from the clock keeps IDs rising across restarts, for those who follow the log.
  private var lastID = Clock.wall.milliseconds * 1000
  private var writeDue: Instant?
  private var expiryDue: Instant?
  /// When to try again to open the database. Until then, entries are kept in memory.
  private var openDue: Instant?
  private var backoff = Backoff()
  private var mayBeTooLarge = false
  /// Stored entries below this ID are not in `topNames` yet.
  private var replayCursor: Int?
  private var topNamesReset = Clock.wall
  private var saveDue: Instant?

  /// `wake` is called, on any thread, when `health` has changed without a call to this store.
  init(folder: String, wake: @escaping @Sendable () -> Void) {
    path = Files.join(folder, "queries.db")
    history = History(path: Files.join(folder, "history.db"))
    self.wake = wake
  }

  var health: QueryLog.Health {
    let other = output?.health
    return QueryLog.Health(
      dropped: ownHealth.dropped + (other?.dropped ?? 0),
      error: ownHealth.error ?? other?.error ?? history.error)
  }

  var isOnDisk: Bool { database != nil }
  var privacy: QueryLogSettings.Privacy { settings.privacy }

  /// When `advance` next has something to do.
  func deadline(at now: Instant) -> Instant? {
    mayBeTooLarge || replayCursor != nil || (isOnDisk && !history.gaps.isEmpty)
      ? now : [writeDue, expiryDue, openDue, saveDue].compactMap { $0 }.min()
  }

  func configure(_ next: QueryLogSettings, at now: Instant) {
    flush(at: now)
    if next.mode == .off { ring = [] }
    if next.mode == .off || next.privacy == .hideNames { resetTopNames() }
    ring = ring.map { $0.hiding(next.privacy) }
    // What memory mode held was never meant for the disk.
    if next.mode == .disk, settings.mode != .disk { ring = [] }
    settings = next
    switchOutput(to: next.output)
    if next.mode != .disk {
      database = nil
      ownHealth.error = nil
      replayCursor = nil
      openDue = nil
    } else if database == nil {
      open(at: now)
    }
    expiryDue = database == nil ? nil : now
    mayBeTooLarge = database != nil
    history.configure(next, lastRowID: lastID, at: Clock.wall)
    retryHistory(at: now)
  }

  /// Entries keep the device that the old directory gave them. Only the latest are corrected, since
  /// the kernel learns a new address's MAC after its first query.
  func adopt(_ directory: DeviceDirectory, at now: Instant) {
    let time = Clock.wall
    var labeller = DeviceLabeller(directory, seen: history.devices)
    for index in ring.indices { labeller.correct(&ring[index], at: time) }
    do {
      var search = LogSearch()
      search.since = time - DeviceTable.recognitionDelay
      search.limit = Self.ringSize
      let corrected = try database?.entries(matching: search).compactMap { stored in
        var entry = stored
        return labeller.correct(&entry, at: time) ? entry : nil
      }
      try database?.replace(corrected ?? [])
    } catch { report("write", error) }
    flush(at: now) { labeller.correct(&$0, at: time) }
    history.devices.adopt(directory, at: time)
  }

  func add(_ batches: [QueryBatch], dropped: Int, at now: Instant) {
    ownHealth.dropped += dropped
    for whole in batches where settings.mode != .off || output != nil {
      if settings.mode != .off {
        // The batch may have been made just before the privacy setting changed.
        let countsNames = settings.privacy != .hideNames
        history.add(whole) { if countsNames { topNames.add($0, of: whole) } }
        saveDue = saveDue ?? now + history.saveDelay
      }
      let batch = whole.withoutIgnored
      guard batch.count > 0 else { continue }
      recentBlocks?.add(batch, directory: history.devices.directory)
      // A batch keeps its lists open, and replaced lists should not stay for long.
      if pending.last?.context.filter !== batch.context.filter { flush(at: now) }
      pending.append(batch)
      pendingCount += batch.count
      if database == nil, output == nil {
        while pendingCount - pending[0].count >= Self.ringSize {
          pendingCount -= pending.removeFirst().count
        }
      } else if pendingCount >= Self.ringSize {
        flush(at: now)
      } else {
        writeDue = writeDue ?? now + Self.writeDelay
      }
    }
  }

  /// Does one short step of whatever is due.
  func advance(to now: Instant) {
    if let writeDue, writeDue <= now { flush(at: now) }
    if let openDue, openDue <= now { configure(settings, at: now) }
    if let saveDue, saveDue <= now { saveHistory(at: now) }
    do {
      try prune(at: now)
      try replay()
      try fillHistory(at: now)
    } catch {
      expiryDue = now + Self.expiryInterval
      mayBeTooLarge = false
      replayCursor = nil
      history.gaps = []
      report("tidy", error)
    }
  }

  func entries(matching search: LogSearch, at now: Instant) throws(Failure) -> [LogEntry] {
    flush(at: now)
    var search = search
    search.since = max(search.since, Clock.wall - settings.retention)
    guard let database else {
      return Array(ring.reversed().lazy.filter(search.matches).prefix(search.limit))
    }
    do { return try database.entries(matching: search).map { $0.hiding(settings.privacy) } } catch {
      throw Failure(describe("read", error))
    }
  }

  /// Counts some of the entries that match, newest first. Returns the ID to go on below, if any.
  func tally(_ search: LogSearch, into tally: inout RowTally, at now: Instant) throws(Failure)
    -> Int?
  {
    var search = search
    search.limit = Self.tallyStep
    guard let database else {
      for entry in try entries(matching: search, at: now) {
        tally.add(
          name: entry.name, isBlocked: entry.result == .blocked, deviceID: entry.effectiveDeviceID,
          list: entry.hitList)
      }
      return nil
    }
    if search.before == .max { flush(at: now) }
    search.since = max(search.since, Clock.wall - settings.retention)
    do { return try database.tally(search, into: &tally) } catch {
      throw Failure(describe("read", error))
    }
  }

  /// The time of the oldest entry that can be read, or else the present.
  func oldestTime() throws(Failure) -> Timestamp {
    let now = Clock.wall
    do {
      return max(try database?.oldestTime() ?? ring.first?.time ?? now, now - settings.retention)
    } catch { throw Failure(describe("read", error)) }
  }

  /// The time of the first query that `topNames` was given.
  func topNamesStart() throws(Failure) -> Timestamp { min(topNamesReset, try oldestTime()) }

  func close(at now: Instant) {
    flush(at: now)
    saveHistory(at: now)
    history.close()
    database = nil
    settings.mode = .off
    switchOutput(to: nil)
  }

  private func switchOutput(to destination: QueryLogSettings.Output?) {
    guard destination != output?.destination else { return }
    output?.close()
    ownHealth.dropped += output?.health.dropped ?? 0
    output = destination.map { LogOutput($0, onHealthChange: wake) }
  }

  /// Turns the waiting batches into entries, and writes and stores them.
  private func flush(at now: Instant, correct: (inout LogEntry) -> Void = { _ in }) {
    guard !pending.isEmpty else { return }
    var labeller = DeviceLabeller(history.devices.directory, seen: history.devices)
    var entries: [LogEntry] = []
    entries.reserveCapacity(pendingCount)
    for batch in exchange(&pending, with: []) {
      batch.forEachRecord { record in
        var entry = LogEntry(record, in: batch).hiding(settings.privacy)
        labeller.label(&entry)
        correct(&entry)
        entries.append(entry)
      }
    }
    pendingCount = 0
    writeDue = nil
    // Each loop hands over its entries at its own pace.
    entries.sort { $0.time < $1.time }
    number(&entries)
    output?.write(entries, maximumSize: settings.maximumSize)
    if settings.mode != .off { store(entries, at: now) }
  }

  private func number(_ entries: inout [LogEntry]) {
    for index in entries.indices { entries[index].id = lastID + 1 + index }
    lastID += entries.count
  }

  /// Adds entries to the database, or else to the ring.
  private func store(_ entries: [LogEntry], at now: Instant) {
    guard !entries.isEmpty else { return }
    guard let database else {
      let kept = entries.suffix(Self.ringSize)
      ring.removeFirst(max(ring.count + kept.count - Self.ringSize, 0))
      ring.reserveCapacity(Self.ringSize)
      ring += kept
      return
    }
    expiryDue = expiryDue ?? now + Self.expiryInterval
    do {
      try database.append(entries)
      if ownHealth.error.take() != nil { Log.info("the query log is being written again") }
      mayBeTooLarge = true
    } catch {
      ownHealth.dropped += entries.count
      report("write", error)
    }
  }

  private func open(at now: Instant) {
    let isFirstAttempt = openDue == nil
    openDue = now + backoff.next()
    guard SQLite.canWrite(at: path) else {
      ownHealth.error = "there is no writable state_dir, so the log is kept in memory"
      return
    }
    do {
      let opened = try SQLite.replacingIfDamaged(path) { () throws(SQLite.Error) in
        try LogDatabase(path: path)
      }
      database = opened
      openDue = nil
      backoff = Backoff()
      ownHealth.error = nil
      resetTopNames()
      // Entries that were read from memory keep their IDs.
      lastID = max(lastID - ring.count, min(opened.lastID, 1 << 60))
      var remembered = exchange(&ring, with: [])
      number(&remembered)
      store(remembered, at: now)
      replayCursor = lastID + 1
      if !isFirstAttempt { Log.info("the query log is on disk again") }
    } catch {
      guard isFirstAttempt else {
        ownHealth.error = describe("open", error)
        return
      }
      report("open", error, consequence: "It is kept in memory until that works")
    }
  }

  private func resetTopNames() {
    topNames = TopNames()
    topNamesReset = Clock.wall
  }

  private func saveHistory(at now: Instant) {
    // In memory mode no ID matters, and the batches can stay encoded.
    if isOnDisk { flush(at: now) }
    saveDue = nil
    history.save(lastRowID: lastID, at: Clock.wall)
    retryHistory(at: now)
  }

  private func retryHistory(at now: Instant) {
    guard history.error != nil else { return }
    saveDue = min(saveDue ?? .distantFuture, now + history.saveDelay)
  }

  private func prune(at now: Instant) throws(SQLite.Error) {
    if mayBeTooLarge {
      mayBeTooLarge = try database?.removeSome(toFit: settings.maximumSize) ?? false
    }
    guard let due = expiryDue, due <= now else { return }
    let cutoff = Clock.wall - settings.retention
    try database?.removeSome(olderThan: cutoff)
    expiryDue = try database?.oldestTime().map {
      $0 < cutoff ? now : now + max($0 - cutoff, Self.expiryInterval)
    }
  }

  /// Rebuilds the top names after a restart, newest first and a little at a time.
  private func replay() throws(SQLite.Error) {
    guard let cursor = replayCursor else { return }
    var search = LogSearch()
    search.before = cursor
    search.limit = Self.replayStep
    search.since = Clock.wall - .days(1)
    let entries = try database?.entries(matching: search) ?? []
    for entry in entries { topNames.add(entry.hiding(settings.privacy)) }
    replayCursor = entries.last?.id
  }

  /// Counts some of the stored rows that the totals lack, newest first.
  private func fillHistory(at now: Instant) throws(SQLite.Error) {
    guard let database, let gap = history.gaps.last else { return }
    var search = LogSearch()
    search.after = gap.after
    search.before = gap.before
    search.limit = Self.replayStep
    search.since = Clock.wall - History.retention
    let entries = try database.entries(matching: search)
    for entry in entries { history.add(entry) }
    history.gaps.removeLast()
    if let last = entries.last {
      history.gaps.append(.init(after: gap.after, before: last.id))
      saveDue = saveDue ?? now + history.saveDelay
    } else {
      history.devices.reconcile(at: Clock.wall)
    }
  }

  private func describe(_ action: String, _ error: SQLite.Error) -> String {
    let remedy = error.isCorruption ? ". Stop pinion and remove the file" : ""
    return "cannot \(action) \(path): \(error.message)\(remedy)"
  }

  private func report(
    _ action: String, _ error: SQLite.Error, consequence: String = "DNS is not affected"
  ) {
    ownHealth.error = describe(action, error)
    Log.warning("query log: \(describe(action, error)). \(consequence).", limitedBy: "query log")
  }
}
