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
  /// Blocks removed in one transaction, so that searches and new entries get their turn.
  private static let pruneStep = 16

  /// `device` is what an encrypted client called itself. A row without a `device_id` belongs to its
  /// address, so format 2 rewrites no row, and takes no longer for a large file.
  private static let migrations = [
    """
    CREATE TABLE queries (
      id INTEGER PRIMARY KEY, time_ms INTEGER, client TEXT, device TEXT, name TEXT, type TEXT,
      result TEXT, response_code TEXT, transport TEXT, cause TEXT, alias TEXT, rule TEXT, list TEXT,
      upstream TEXT, duration_us INTEGER);
    CREATE TABLE blocks (
      id INTEGER PRIMARY KEY, oldest_ms INTEGER, newest_ms INTEGER, is_open INTEGER,
      results TEXT, types TEXT, clients TEXT, devices TEXT, names BLOB);
    """,
    """
    ALTER TABLE queries ADD COLUMN device_id TEXT;
    ALTER TABLE queries ADD COLUMN device_name TEXT;
    ALTER TABLE blocks ADD COLUMN device_ids TEXT;
    ALTER TABLE blocks ADD COLUMN device_names TEXT;
    """,
  ]

  private let sqlite: SQLite
  private(set) var lastID: Int

  init(path: String) throws(SQLite.Error) {
    sqlite = try SQLite(stateFile: path, migrations: Self.migrations, cacheKiB: 1024)
    lastID = try sqlite.integer("SELECT max(id) FROM queries")
  }

  /// Stores entries, whose IDs rise from above `lastID`.
  func append(_ entries: [LogEntry]) throws(SQLite.Error) {
    guard let last = entries.last else { return }
    try sqlite.transaction { () throws(SQLite.Error) in
      for entry in entries {
        try sqlite.run(Self.insertion, entry.values)
      }
      for block in Set(entries.map { Self.block(of: $0.id) } + [Self.block(of: lastID)]) {
        try summarise(block, isOpen: block == Self.block(of: last.id))
      }
    }
    lastID = last.id
  }

  /// Stores entries in place of those with their IDs.
  func replace(_ entries: [LogEntry]) throws(SQLite.Error) {
    guard !entries.isEmpty else { return }
    try sqlite.transaction { () throws(SQLite.Error) in
      for entry in entries { try sqlite.run(Self.insertion, entry.values) }
      for block in Set(entries.map { Self.block(of: $0.id) }) {
        try summarise(block, isOpen: block == Self.block(of: lastID))
      }
    }
  }

  /// Newest first.
  func entries(matching search: LogSearch) throws(SQLite.Error) -> [LogEntry] {
    var entries: [LogEntry] = []
    try select("q.*", matching: search) { entries.append(LogEntry($0)) }
    return entries
  }

  /// Counts the newest rows that match, up to the search's limit. Returns the lowest ID among them.
  func tally(_ search: LogSearch, into tally: inout RowTally) throws(SQLite.Error) -> Int? {
    var lowest: Int?
    let columns = """
      q.id, q.name, q.result = 'blocked', coalesce(q.device_id, q.client),
      iif(q.cause = 'manual', NULL, q.list)
      """
    try select(columns, matching: search) { row in
      lowest = row.integer(0)
      tally.add(
        name: row.text(1), isBlocked: row.integer(2) != 0, deviceID: row.text(3), list: row.text(4))
    }
    return lowest
  }

  private func select(_ columns: String, matching search: LogSearch, each: (SQLite.Row) -> Void)
    throws(SQLite.Error)
  {
    var values: [SQLite.Value] = [
      search.after, search.before, search.since.milliseconds, search.limit,
      search.until.milliseconds,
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
      // As JSON, so that the statement is the same for any number of them.
      let ids = "SELECT value FROM json_each(\(bound(client.ids.json.text)))"
      let addresses = "SELECT value FROM json_each(\(bound(client.addresses.json.text)))"
      let tag = bound(client.tag)
      let name = "lower(\(bound(client.name)))"
      let summaries = [
        "EXISTS (\(ids) WHERE \(listed("value", in: "device_ids")) OR \(listed("value", in: "clients")))",
        "EXISTS (\(addresses) WHERE \(listed("value", in: "clients")))",
        listed(tag, in: "devices"), "instr(lower(b.device_names), \(name))",
      ]
      let rows = [
        "coalesce(q.device_id, q.client) IN (\(ids))", "q.client IN (\(addresses))",
        "q.device = \(tag)",
        "(\(name) NOT NULL AND instr(lower(q.device_name) || '.', \(name) || '.') = 1)",
      ]
      tests.append((summaries.joined(separator: " OR "), rows.joined(separator: " OR ")))
    }
    if let text = search.text.map(bound) {
      tests.append(("instr(b.names, CAST(\(text) AS BLOB))", "instr(q.name, \(text))"))
    }
    let conditions = tests.map { "AND (b.is_open OR \($0.summary)) AND (\($0.row))" }
    try sqlite.run(
      """
      SELECT \(columns) FROM blocks b CROSS JOIN queries q
      WHERE b.id BETWEEN ?1 >> 10 AND ?2 >> 10 AND b.newest_ms >= ?3 AND b.oldest_ms < ?5
        AND q.id BETWEEN max(b.id << 10, ?1 + 1) AND min((b.id << 10) + 1023, ?2 - 1)
        \(conditions.joined(separator: " ")) AND q.time_ms >= ?3 AND q.time_ms < ?5
      ORDER BY b.id DESC, q.id DESC LIMIT ?4
      """, values, each: each)
  }

  /// The time of the oldest entry, if there is one.
  func oldestTime() throws(SQLite.Error) -> Timestamp? {
    var oldest: Timestamp?
    try sqlite.run("SELECT oldest_ms FROM blocks ORDER BY oldest_ms LIMIT 1") {
      oldest = $0.time(0)
    }
    return oldest
  }

  /// Removes some of the entries from before `cutoff`.
  func removeSome(olderThan cutoff: Timestamp) throws(SQLite.Error) {
    let limit = SQLite.Value.integer(cutoff.milliseconds)
    let blocks = try sqlite.integers(
      "SELECT id FROM blocks WHERE oldest_ms < ? LIMIT \(Self.pruneStep)", [limit])
    try remove(blocks, before: limit)
    if !blocks.isEmpty { try sqlite.emptyJournal() }
  }

  /// Removes some of the oldest entries if the file is too large. False if it was not.
  func removeSome(toFit size: Int) throws(SQLite.Error) -> Bool {
    let excess = try sqlite.size() - size
    guard excess > 0 else { return false }
    // A block takes upwards of 64 KiB.
    let blocks = try sqlite.integers(
      "SELECT id FROM blocks WHERE NOT is_open ORDER BY id LIMIT ?",
      [.integer(min((excess >> 17) + 1, Self.pruneStep))])
    try remove(blocks, before: .integer(.max))
    return !blocks.isEmpty
  }

  private func remove(_ blocks: [Int], before limit: SQLite.Value) throws(SQLite.Error) {
    guard !blocks.isEmpty else { return }
    try sqlite.transaction { () throws(SQLite.Error) in
      for block in blocks {
        try sqlite.run(
          "DELETE FROM queries WHERE \(Self.inBlock) AND time_ms < ?2", [.integer(block), limit])
        try summarise(block, isOpen: block == Self.block(of: lastID))
      }
      try sqlite.run("PRAGMA incremental_vacuum")
    }
  }

  private static let insertion = "REPLACE INTO queries VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)"
  private static let inBlock = "id BETWEEN ?1 << 10 AND (?1 << 10) + 1023"

  /// The number of the block that holds a row. The SQL shifts by the same ten bits.
  private static func block(of id: Int) -> Int { id >> 10 }

  /// The block that is still filling lists no values, and every search reads it.
  private func summarise(_ block: Int, isOpen: Bool) throws(SQLite.Error) {
    let lists = ["result", "type", "client", "device", "name", "device_id", "device_name"].map {
      isOpen ? "NULL" : "group_concat(DISTINCT \($0))"
    }
    try sqlite.run("DELETE FROM blocks WHERE id = ?", [.integer(block)])
    try sqlite.run(
      """
      INSERT INTO blocks SELECT ?1, min(time_ms), max(time_ms), \(isOpen ? 1 : 0),
        \(lists[..<4].joined(separator: ", ")), CAST(\(lists[4]) AS BLOB), \(lists[5]), \(lists[6])
      FROM queries WHERE \(Self.inBlock) GROUP BY NULL
      """, [.integer(block)])
  }
}

extension LogEntry {
  fileprivate var values: [SQLite.Value] {
    let texts = [
      client?.description, tag, name, type, result.name, responseCode, transport, cause, alias,
      rule, list, upstream,
    ]
    return [.integer(id), .integer(time.milliseconds)] + texts.map { .text($0) }
      + [.integer(duration.wholeMicroseconds), .text(deviceID), .text(deviceName)]
  }

  fileprivate init(_ row: SQLite.Row) {
    self.init(
      id: row.integer(0), time: row.time(1),
      client: row.text(2).flatMap { IPAddress($0) }, tag: row.text(3), deviceID: row.text(15),
      deviceName: row.text(16), name: row.text(4),
      type: row.text(5) ?? "", result: row.text(6).flatMap(QueryResult.init(name:)) ?? .failed,
      responseCode: row.text(7) ?? "", transport: row.text(8) ?? "", cause: row.text(9),
      alias: row.text(10), rule: row.text(11), list: row.text(12), upstream: row.text(13),
      duration: .microseconds(Int(UInt32(clamping: row.integer(14)))))
  }
}
