import Platform
import Primitives
import Resolution
import SQLite

/// The query log on disk.
///
/// No index can find part of a name, and each index multiplies the pages that a write touches, which
/// wears out SD cards. Instead every block of 1,024 rows has a summary of the distinct values in it,
/// and a search reads only the blocks whose summaries match.
final class LogDatabase {
  private static let version = 1
  /// Blocks removed in one transaction, so that searches and new entries get their turn.
  private static let pruneStep = 16

  private static let schema = """
    BEGIN;
    CREATE TABLE queries (
      id INTEGER PRIMARY KEY, time_ms INTEGER, client TEXT, device TEXT, name TEXT, type TEXT,
      result TEXT, response_code TEXT, transport TEXT, cause TEXT, alias TEXT, rule TEXT, list TEXT,
      upstream TEXT, duration_us INTEGER);
    CREATE TABLE blocks (
      id INTEGER PRIMARY KEY, oldest_ms INTEGER, newest_ms INTEGER, is_open INTEGER,
      results TEXT, types TEXT, clients TEXT, devices TEXT, names BLOB);
    PRAGMA user_version = \(version);
    COMMIT;
    """

  private let sqlite: SQLite
  private(set) var lastID: Int

  init(path: String) throws(SQLite.Error) {
    // Made here for its mode, which SQLite gives to the journal too.
    if Files.status(of: path) == nil {
      do { try Files.write([], to: path) } catch { throw .init(message: error.message) }
    }
    sqlite = try SQLite(path: path)
    let found = try sqlite.integer("PRAGMA user_version")
    guard found <= Self.version else {
      throw .init(message: "it has format \(found), from a newer pinion")
    }
    try sqlite.execute(
      """
      PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
      PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 1048576;
      PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON;
      """)
    if found == 0 { try sqlite.execute(Self.schema) }
    lastID = try sqlite.integer("SELECT max(id) FROM queries")
  }

  /// Stores entries, whose IDs rise from above `lastID`.
  func append(_ entries: [LogEntry]) throws(SQLite.Error) {
    guard let last = entries.last else { return }
    try sqlite.transaction { () throws(SQLite.Error) in
      for entry in entries {
        try sqlite.run("INSERT INTO queries VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", entry.values)
      }
      for block in Set(entries.map { $0.id >> 10 } + [lastID >> 10]) {
        try summarise(block, isOpen: block == last.id >> 10)
      }
    }
    lastID = last.id
  }

  /// Newest first.
  func entries(matching search: LogSearch) throws(SQLite.Error) -> [LogEntry] {
    var values: [SQLite.Value] = [
      search.after, search.before, search.since.milliseconds, search.limit,
    ]
    .map { .integer($0) }
    func bound(_ text: String?) -> String {
      values.append(.text(text))
      return "?\(values.count)"
    }
    var tests: [(summary: String, row: String)] = []
    func listed(_ value: String, in column: String) -> String {
      "instr(',' || b.\(column) || ',', ',' || \(value) || ',')"
    }
    for (column, wanted) in [("result", search.result?.name), ("type", search.type)] {
      guard let value = wanted.map(bound) else { continue }
      tests.append((listed(value, in: column + "s"), "q.\(column) = \(value)"))
    }
    if let client = search.client {
      let device = bound(client.device)
      let addresses = client.addresses.map { bound("\($0)") }
      let summaries = [listed(device, in: "devices")] + addresses.map { listed($0, in: "clients") }
      let rows = ["q.device = \(device)"] + addresses.map { "q.client = \($0)" }
      tests.append((summaries.joined(separator: " OR "), rows.joined(separator: " OR ")))
    }
    if let text = search.text.map(bound) {
      tests.append(("instr(b.names, CAST(\(text) AS BLOB))", "instr(q.name, \(text))"))
    }
    let conditions = tests.map { "AND (b.is_open OR \($0.summary)) AND (\($0.row))" }
    var entries: [LogEntry] = []
    try sqlite.run(
      """
      SELECT q.* FROM blocks b CROSS JOIN queries q
      WHERE b.id BETWEEN ?1 >> 10 AND ?2 >> 10 AND b.newest_ms >= ?3
        AND q.id BETWEEN max(b.id << 10, ?1 + 1) AND min((b.id << 10) + 1023, ?2 - 1)
        \(conditions.joined(separator: " ")) AND q.time_ms >= ?3
      ORDER BY b.id DESC, q.id DESC LIMIT ?4
      """, values
    ) { entries.append(LogEntry($0)) }
    return entries
  }

  /// The time of the oldest entry, if there is one.
  func oldestTime() throws(SQLite.Error) -> Timestamp? {
    try sqlite.integers("SELECT oldest_ms FROM blocks ORDER BY oldest_ms LIMIT 1").first
      .map(Timestamp.init(stored:))
  }

  /// Removes some of the entries from before `cutoff`.
  func removeSome(olderThan cutoff: Timestamp) throws(SQLite.Error) {
    let limit = SQLite.Value.integer(cutoff.milliseconds)
    let blocks = try sqlite.integers(
      "SELECT id FROM blocks WHERE oldest_ms < ? LIMIT \(Self.pruneStep)", [limit])
    try remove(blocks, before: limit)
    // Old copies of their pages would stay readable in the journal.
    if !blocks.isEmpty { try sqlite.run("PRAGMA wal_checkpoint(TRUNCATE)") }
  }

  /// Removes some of the oldest entries if the file is too large. False if it was not.
  func removeSome(toFit size: Int) throws(SQLite.Error) -> Bool {
    let excess = try sqlite.integer("PRAGMA page_count") * sqlite.integer("PRAGMA page_size") - size
    guard excess > 0 else { return false }
    // A block takes upwards of 64 KiB.
    let blocks = try sqlite.integers(
      "SELECT id FROM blocks WHERE NOT is_open ORDER BY id LIMIT ?",
      [.integer(min(excess >> 17 + 1, Self.pruneStep))])
    try remove(blocks, before: .integer(.max))
    return !blocks.isEmpty
  }

  private func remove(_ blocks: [Int], before limit: SQLite.Value) throws(SQLite.Error) {
    guard !blocks.isEmpty else { return }
    try sqlite.transaction { () throws(SQLite.Error) in
      for block in blocks {
        try sqlite.run(
          "DELETE FROM queries WHERE \(Self.inBlock) AND time_ms < ?2", [.integer(block), limit])
        try summarise(block, isOpen: block == lastID >> 10)
      }
      try sqlite.run("PRAGMA incremental_vacuum")
    }
  }

  private static let inBlock = "id BETWEEN ?1 << 10 AND (?1 << 10) + 1023"

  /// The block that is still filling lists no values, and every search reads it.
  private func summarise(_ block: Int, isOpen: Bool) throws(SQLite.Error) {
    let lists = ["result", "type", "client", "device", "name"].map {
      isOpen ? "NULL" : "group_concat(DISTINCT \($0))"
    }
    try sqlite.run("DELETE FROM blocks WHERE id = ?", [.integer(block)])
    try sqlite.run(
      """
      INSERT INTO blocks SELECT ?1, min(time_ms), max(time_ms), \(isOpen ? 1 : 0),
        \(lists[..<4].joined(separator: ", ")), CAST(\(lists[4]) AS BLOB)
      FROM queries WHERE \(Self.inBlock) GROUP BY NULL
      """, [.integer(block)])
  }
}

extension LogEntry {
  fileprivate var values: [SQLite.Value] {
    let texts = [
      client?.description, device, name, type, result.name, responseCode, transport, cause, alias,
      rule, list, upstream,
    ]
    return [.integer(id), .integer(time.milliseconds)] + texts.map { .text($0) }
      + [.integer(duration.wholeMicroseconds)]
  }

  fileprivate init(_ row: SQLite.Row) {
    self.init(
      id: row.integer(0), time: Timestamp(stored: row.integer(1)),
      client: row.text(2).flatMap { IPAddress($0) }, device: row.text(3), name: row.text(4),
      type: row.text(5) ?? "", result: row.text(6).flatMap(QueryResult.init(name:)) ?? .failed,
      responseCode: row.text(7) ?? "", transport: row.text(8) ?? "", cause: row.text(9),
      alias: row.text(10), rule: row.text(11), list: row.text(12), upstream: row.text(13),
      duration: .microseconds(Int(UInt32(clamping: row.integer(14)))))
  }
}

extension Timestamp {
  /// The file may hold anything, and arithmetic on the result must not overflow.
  fileprivate init(stored milliseconds: Int) {
    self.init(milliseconds: min(max(milliseconds, 0), 1 << 48))
  }
}
