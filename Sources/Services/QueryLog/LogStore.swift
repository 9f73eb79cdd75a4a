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

  private(set) var statistics = Statistics(seed: .random(in: 0...UInt64.max))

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
  /// Stored entries below this ID are not in the statistics yet.
  private var replayCursor: Int?

  /// `wake` is called, on any thread, when `health` has changed without a call to this store.
  init(path: String, wake: @escaping @Sendable () -> Void = {}) {
    self.path = path
    self.wake = wake
  }

  var health: QueryLog.Health {
    guard let other = output?.health else { return ownHealth }
    return QueryLog.Health(
      dropped: ownHealth.dropped + other.dropped, error: ownHealth.error ?? other.error)
  }

  /// When `advance` next has something to do.
  func deadline(at now: Instant) -> Instant? {
    mayBeTooLarge || replayCursor != nil
      ? now : [writeDue, expiryDue, openDue].compactMap { $0 }.min()
  }

  func configure(_ next: QueryLogSettings, at now: Instant) {
    settle(at: now)
    if next.mode == .off {
      ring = []
      statistics = Statistics(seed: .random(in: 0...UInt64.max))
    }
    ring = ring.map { $0.hiding(next.privacy) }
    statistics.forget(whatIsHiddenBy: next.privacy)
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
  }

  func add(_ batches: [QueryBatch], dropped: Int, at now: Instant) {
    ownHealth.dropped += dropped
    for whole in batches where settings.mode != .off || output != nil {
      if settings.mode != .off { statistics.add(whole, privacy: settings.privacy) }
      let batch = whole.withoutIgnored
      guard batch.count > 0 else { continue }
      // A batch keeps its lists open, and replaced lists should not stay for long.
      if pending.last?.context.filter !== batch.context.filter { settle(at: now) }
      pending.append(batch)
      pendingCount += batch.count
      if database == nil, output == nil {
        while pendingCount - pending[0].count >= Self.ringSize {
          pendingCount -= pending.removeFirst().count
        }
      } else if pendingCount >= Self.ringSize {
        settle(at: now)
      } else {
        writeDue = writeDue ?? now + Self.writeDelay
      }
    }
  }

  /// Does one short step of whatever is due.
  func advance(to now: Instant) {
    if let writeDue, writeDue <= now { settle(at: now) }
    if let openDue, openDue <= now { configure(settings, at: now) }
    do {
      try prune(at: now)
      try replay()
    } catch {
      expiryDue = now + Self.expiryInterval
      mayBeTooLarge = false
      replayCursor = nil
      report("tidy", error)
    }
  }

  func entries(matching search: LogSearch, at now: Instant) throws(Failure) -> [LogEntry] {
    settle(at: now)
    var search = search
    search.since = max(search.since, Clock.wall - settings.retention)
    guard let database else {
      return Array(ring.reversed().lazy.filter(search.matches).prefix(search.limit))
    }
    do { return try database.entries(matching: search).map { $0.hiding(settings.privacy) } } catch {
      throw Failure(describe("read", error))
    }
  }

  func close(at now: Instant) {
    settle(at: now)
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
  private func settle(at now: Instant) {
    guard !pending.isEmpty else { return }
    var entries: [LogEntry] = []
    for batch in exchange(&pending, with: []) {
      batch.forEachRecord { entries.append(LogEntry($0, in: batch).hiding(settings.privacy)) }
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
    guard let database else { return ring = Array((ring + entries).suffix(Self.ringSize)) }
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
    // SQLite would open a file that it cannot write to.
    do { _ = try File.temporary(in: Files.folder(of: path)) } catch {
      return ownHealth.error = "there is no writable state_dir, so the log is kept in memory"
    }
    do {
      let opened = try Self.openOrReplace(path)
      database = opened
      openDue = nil
      backoff = Backoff()
      ownHealth.error = nil
      statistics = Statistics(seed: .random(in: 0...UInt64.max))
      // Entries that were read from memory keep their IDs.
      lastID = max(lastID - ring.count, min(opened.lastID, 1 << 60))
      var remembered = exchange(&ring, with: [])
      number(&remembered)
      store(remembered, at: now)
      replayCursor = lastID + 1
      if !isFirstAttempt { Log.info("the query log is on disk again") }
    } catch {
      guard isFirstAttempt else { return ownHealth.error = describe("open", error) }
      report("open", error, consequence: "It is kept in memory until that works")
    }
  }

  private static func openOrReplace(_ path: String) throws(SQLite.Error) -> LogDatabase {
    do { return try LogDatabase(path: path) } catch {
      guard error.isCorruption, (try? Files.rename(path, to: path + ".damaged")) != nil else {
        throw error
      }
      Log.warning("the query log is damaged: \(error.message). It was moved to \(path).damaged.")
      for suffix in ["-wal", "-shm"] { Files.remove(path + suffix) }
      return try LogDatabase(path: path)
    }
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

  /// Rebuilds the statistics after a restart, newest first and a little at a time.
  private func replay() throws(SQLite.Error) {
    guard let cursor = replayCursor else { return }
    var search = LogSearch()
    search.before = cursor
    search.limit = Self.replayStep
    search.since = statistics.activity(at: Clock.wall)[0].start
    let entries = try database?.entries(matching: search) ?? []
    for entry in entries { statistics.add(entry.hiding(settings.privacy)) }
    replayCursor = entries.last?.id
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
