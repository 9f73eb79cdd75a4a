import Platform
import Primitives
import SQLite

// What the databases in the state folder have in common.
extension SQLite {
  /// Opens or makes a private file, and brings it to the latest format. `migrations[n]` leads from
  /// format n to the next. All of them run in one transaction, so a crash leaves the old format.
  convenience init(stateFile path: String, migrations: [String], cacheKiB: Int) throws(Error) {
    // Made here for its mode, which SQLite gives to the journal too.
    if path != Self.inMemory, Files.status(of: path) == nil {
      do { try Files.write([], to: path) } catch { throw .init(message: error.message) }
    }
    try self.init(path: path)
    let found = try integer("PRAGMA user_version")
    guard found <= migrations.count else {
      throw .init(message: "it has format \(found), from a newer pinion")
    }
    guard found >= 0 else { throw .init(message: "it has format \(found)", isCorruption: true) }
    // Setting auto_vacuum writes to the file, and only a new one needs it.
    if found == 0 { try execute("PRAGMA auto_vacuum = INCREMENTAL") }
    try execute(
      """
      PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
      PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 1048576;
      PRAGMA cache_size = -\(cacheKiB); PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON;
      """)
    guard found < migrations.count else { return }
    try transaction { () throws(Error) in
      try execute(migrations[found...].joined() + "PRAGMA user_version = \(migrations.count);")
    }
  }

  static let inMemory = ":memory:"

  /// Calls `open`. If the file is damaged, sets it aside and calls `open` again.
  static func replacingIfDamaged<Database>(_ path: String, open: () throws(Error) -> Database)
    throws(Error) -> Database
  {
    do { return try open() } catch {
      guard error.isCorruption, setAside(path, because: error) else { throw error }
      return try open()
    }
  }

  static func setAside(_ path: String, because error: Error) -> Bool {
    guard (try? Files.rename(path, to: path + ".damaged")) != nil else { return false }
    Log.warning("the query log is damaged: \(error.message). It was moved to \(path).damaged.")
    remove(path)
    return true
  }

  static func remove(_ path: String) {
    for suffix in ["", "-wal", "-shm"] { Files.remove(path + suffix) }
  }

  /// SQLite would open a file that it cannot write to.
  static func canWrite(at path: String) -> Bool {
    (try? File.temporary(in: Files.folder(of: path))) != nil
  }

  func size() throws(Error) -> Int {
    try integer("PRAGMA page_count") * integer("PRAGMA page_size")
  }

  /// Old copies of deleted pages would stay readable in the journal.
  func emptyJournal() throws(Error) { try run("PRAGMA wal_checkpoint(TRUNCATE)") }
}

// A file may hold anything, and arithmetic on what is read from it must not overflow.
extension SQLite.Row {
  func time(_ column: Int32) -> Timestamp {
    Timestamp(milliseconds: min(max(integer(column), 0), 1 << 48))
  }

  func count(_ column: Int32) -> Int { min(max(integer(column), 0), 1 << 40) }
}
