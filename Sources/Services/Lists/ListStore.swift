import Platform
import Primitives

/// The `lists` folder in the state folder, and the places that stand in for it when it is missing,
/// full or not ours to write.
struct ListStore: Sendable {
  /// The end of a file's name. An index and a record have their format's version inside; a copy
  /// is exactly what its publisher sent, so its name has the version.
  enum Kind: String {
    case index = "index"
    case copy = "v1.list"
    case record = "json"
  }

  enum Place: Equatable {
    case store(String)
    case temporary(String)
    case memory
  }

  /// The copy of a subscription outlives it for a while, in case it comes back without a network.
  private static let gracePeriod = Interval.days(30)

  private let folder: String
  private let isWritable: Bool

  init(stateFolder: String, isWritable: Bool) {
    folder = Files.join(stateFolder, "lists")
    self.isWritable = isWritable
  }

  /// Best first. `/var/tmp` comes before `/tmp`, which is often memory.
  var places: [Place] {
    let temporary = [Environment.value(of: "TMPDIR"), "/var/tmp", "/tmp"].compactMap { $0 }
    return (isWritable ? [.store(folder)] : [])
      + temporary.filter { !$0.isEmpty }.map(Place.temporary) + [.memory]
  }

  func path(_ key: String, _ kind: Kind) -> String {
    Files.join(folder, "\(key).\(kind.rawValue)")
  }

  func open(_ key: String, _ kind: Kind) -> FileStore? {
    let path = path(key, kind)
    guard Files.status(of: path)?.isRegular == true else { return nil }
    return (try? File(reading: path)).map(FileStore.init)
  }

  /// Runs `work` with a new file in each place in turn, until it gives a result. It throws only
  /// what another place might cure.
  func withStagedFile<Value>(
    _ key: String, _ kind: Kind, _ work: (StagedFile) throws(Failure) -> Value
  )
    throws(Failure) -> Value
  {
    var first: Failure?
    for place in places {
      do {
        let value = try work(StagedFile(name: "\(key).\(kind.rawValue)", in: place))
        if let first, case .store = places[0] {
          Log.warning(
            "\(first). Lists work, but will not survive a restart", limitedBy: "list store")
        }
        return value
      } catch { first = first ?? error }
    }
    throw first ?? Failure("there is nowhere to write")
  }

  /// Whether a file of this size could be written now. It tries, since quotas show in no other way.
  func hasRoom(for size: Int) -> Bool {
    guard isWritable, let staged = try? StagedFile(name: "probe", in: .store(folder)) else {
      return false
    }
    return staged.file.reserve(size)
  }

  /// Losing this file costs only a download.
  func save(record: JSON, for key: String) {
    guard case .store = places[0],
      let staged = try? StagedFile(name: "\(key).\(Kind.record.rawValue)", in: places[0])
    else { return }
    let bytes = Array(record.text.utf8)
    if (try? staged.file.write(bytes.span)) != nil { staged.keep(isDurable: false) }
  }

  /// For a command whose whole point is to fill the store. Run by root, it first becomes the state
  /// folder's owner, because the proxy runs as that user and must be able to read the files.
  func requireWriting() throws(Failure) {
    let stateFolder = Files.folder(of: folder)
    if Environment.isRoot, let owner = Files.status(of: stateFolder)?.owner, !owner.isRoot {
      do { try owner.become() } catch {
        throw error.failure(to: "become the owner of \(stateFolder.printable)")
      }
    }
    do { _ = try StagedFile(name: "probe", in: .store(folder)) } catch {
      throw Failure("\(error). Run this with sudo, or set state_dir.")
    }
  }

  func removeLeftovers() {
    if isWritable { Replacement.removeLeftovers(in: folder) }
  }

  func removeAll(except keys: Set<String>) {
    guard isWritable else { return }
    for name in Files.names(in: folder) {
      let key = String(name.prefix { $0 != "." })
      let path = Files.join(folder, name)
      guard !keys.contains(key), let kind = Kind(rawValue: String(name.dropFirst(key.count + 1))),
        let status = Files.status(of: path)
      else { continue }
      if kind == .index || Clock.wall - status.modified > Self.gracePeriod { Files.remove(path) }
    }
  }
}

/// A file being written. Unless it is in the state folder and is kept, it lasts only while it is open.
struct StagedFile {
  let file: File
  private let place: ListStore.Place
  private let replacement: Replacement?

  init(name: String, in place: ListStore.Place) throws(Failure) {
    self.place = place
    if case .store(let folder) = place {
      try Files.makeFolder(folder)
      let replacement = try Replacement(of: Files.join(folder, name))
      file = replacement.file
      self.replacement = replacement
    } else {
      file = try Self.scratch(in: place)
      replacement = nil
    }
  }

  /// Another file in the same place, without a name.
  func scratch() throws(Failure) -> File { try Self.scratch(in: place) }

  /// False if it is not in the state folder now. The open file serves this process either way.
  @discardableResult
  func keep(isDurable: Bool) -> Bool {
    do { try replacement?.commit(isDurable: isDurable) } catch {
      Log.warning("\(error). The list will not survive a restart", limitedBy: "list store")
      return false
    }
    return replacement != nil
  }

  private static func scratch(in place: ListStore.Place) throws(Failure) -> File {
    switch place {
    case .store(let folder), .temporary(let folder): return try File.temporary(in: folder)
    case .memory: return try File.inMemory("a list")
    }
  }
}
