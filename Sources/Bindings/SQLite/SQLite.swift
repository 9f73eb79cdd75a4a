import CSQLite

/// One connection to a database, for one thread. Values are always bound, never spliced into SQL.
package final class SQLite {
  package struct Error: Swift.Error {
    package var message: String
    package var isCorruption = false

    package init(message: String, isCorruption: Bool = false) {
      self.message = message
      self.isCorruption = isCorruption
    }
  }

  package enum Value {
    case integer(Int)
    case text(String?)
  }

  /// Valid only during the call that it is passed to.
  package struct Row {
    fileprivate let statement: OpaquePointer?

    package func integer(_ column: Int32) -> Int { Int(sqlite3_column_int64(statement, column)) }

    package func text(_ column: Int32) -> String? {
      sqlite3_column_text(statement, column).map { String(cString: $0) }
    }
  }

  private var connection: OpaquePointer?
  /// By their SQL, which comes from a small fixed set.
  private var statements: [String: OpaquePointer] = [:]

  package init(path: String) throws(Error) {
    try check(sqlite3_open_v2(path, &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nil))
  }

  /// Opens another program's database, for reading only.
  package init(untrustedPath path: String) throws(Error) {
    try check(sqlite3_open_v2(path, &connection, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nil))
    try distrust()
  }

  /// The same for a database's bytes, without any file.
  package init(untrustedImage image: [UInt8]) throws(Error) {
    try check(sqlite3_open_v2(":memory:", &connection, SQLITE_OPEN_READWRITE, nil))
    let size = Int64(image.count)
    guard size >= 100, let copy = sqlite3_malloc64(UInt64(size)) else {
      throw Error(message: "file is not a database", isCorruption: true)
    }
    copy.copyMemory(from: image, byteCount: image.count)
    let bytes = copy.assumingMemoryBound(to: UInt8.self)
    // These two bytes may ask for a write-ahead log, which an image cannot have.
    (bytes + 18).update(repeating: 1, count: 2)
    let flags = UInt32(SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_READONLY)
    try check(sqlite3_deserialize(connection, "main", bytes, size, size, flags))
    try distrust()
  }

  /// Follows SQLite's advice for hostile files. Without views and virtual tables, a query reads
  /// only what is stored.
  private func distrust() throws(Error) {
    try check(pinion_sqlite_switch(connection, SQLITE_DBCONFIG_DEFENSIVE, 1))
    try check(pinion_sqlite_switch(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0))
    try check(pinion_sqlite_switch(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0))
    try check(sqlite3_drop_modules(connection, nil))
    sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, 64 << 10)
    sqlite3_busy_timeout(connection, 5000)
    // The handler is first called after this many steps of one statement, and ends it.
    sqlite3_progress_handler(connection, 10_000_000, { _ in 1 }, nil)
    try execute("PRAGMA cell_size_check = ON")
  }

  deinit {
    for statement in statements.values { sqlite3_finalize(statement) }
    sqlite3_close(connection)
  }

  package var isInTransaction: Bool { sqlite3_get_autocommit(connection) == 0 }

  /// Ends the statement that is running, with an error.
  package func interrupt() { sqlite3_interrupt(connection) }

  /// Any number of statements, without values.
  package func execute(_ script: String) throws(Error) {
    try check(sqlite3_exec(connection, script, nil, nil, nil))
  }

  package func run(_ sql: String, _ values: [Value] = [], each: (Row) -> Void = { _ in })
    throws(Error)
  {
    let statement = try prepared(sql)
    defer { sqlite3_reset(statement) }
    let copies = unsafeBitCast(-1, to: sqlite3_destructor_type.self)  // SQLITE_TRANSIENT
    for (index, value) in zip(Int32(1)..., values) {
      switch value {
      case .integer(let number): sqlite3_bind_int64(statement, index, Int64(number))
      case .text(let text?):
        sqlite3_bind_text(statement, index, text, Int32(text.utf8.count), copies)
      case .text(nil): sqlite3_bind_null(statement, index)
      }
    }
    while true {
      let status = sqlite3_step(statement)
      guard status == SQLITE_ROW else { return try check(status) }
      each(Row(statement: statement))
    }
  }

  /// The first column of each row. NULL reads as 0.
  package func integers(_ sql: String, _ values: [Value] = []) throws(Error) -> [Int] {
    var numbers: [Int] = []
    try run(sql, values) { numbers.append($0.integer(0)) }
    return numbers
  }

  package func integer(_ sql: String) throws(Error) -> Int { try integers(sql).first ?? 0 }

  package func transaction(_ body: () throws(Error) -> Void) throws(Error) {
    try run("BEGIN IMMEDIATE")
    do {
      try body()
      try run("COMMIT")
    } catch {
      // After some errors SQLite has rolled back already.
      try? run("ROLLBACK")
      throw error
    }
  }

  private func prepared(_ sql: String) throws(Error) -> OpaquePointer? {
    if let statement = statements[sql] { return statement }
    var statement: OpaquePointer?
    try check(sqlite3_prepare_v2(connection, sql, -1, &statement, nil))
    statements[sql] = statement
    return statement
  }

  private func check(_ status: Int32) throws(Error) {
    guard status != SQLITE_OK, status != SQLITE_DONE else { return }
    throw Error(
      message: String(cString: sqlite3_errmsg(connection)),
      isCorruption: status == SQLITE_CORRUPT || status == SQLITE_NOTADB)
  }
}
