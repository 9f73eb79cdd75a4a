import Downloads
import Filtering
import Platform
import Primitives
import Settings
import TextTools

/// A list as far as it is at hand.
struct LoadedList: Sendable {
  /// The index, which a subscription lacks until its first download.
  var compiled: CompiledList?
  var updated: Timestamp?
  var validators = Download.Validators()
  var lastError: String?
  /// The size of a download that the state folder had no room for.
  var unstoredSize: Int?
}

/// Brings lists from files, the state folder and the web into compiled form. Every call blocks.
struct ListLoader: Sendable {
  private static let recordVersion = 1

  let store: ListStore
  /// Somebody is waiting, and no queries are being answered.
  let isUrgent: Bool

  /// Uses no network, and compiles only what has changed.
  func load(_ list: PlannedList, previous: LoadedList?) throws(Failure) -> LoadedList {
    do throws(Failure) {
      switch list.origin {
      case .text(let bytes):
        if let previous { return previous }
        return LoadedList(
          compiled: try CompiledList(text: MemoryStore(bytes), options: list.options))
      case .file: return try loadFile(list, previous: previous?.compiled)
      case .subscription:
        if let previous, previous.compiled != nil { return previous }
        return loadCopy(list)
      }
    } catch { throw error.within("list \(list.name)") }
  }

  /// The text that a list was compiled from, or its present successor.
  func text(of list: PlannedList) -> (any ByteStore)? {
    switch list.origin {
    case .text(let bytes): MemoryStore(bytes)
    case .file: try? openFile(list)
    case .subscription: store.open(list.key, .copy)
    }
  }

  private func openFile(_ list: PlannedList) throws(Failure) -> FileStore {
    try list.options.validate()
    do { return FileStore(try File(reading: list.path ?? "")) } catch {
      throw .usage(error.message)
    }
  }

  private func loadFile(_ list: PlannedList, previous: CompiledList?) throws(Failure) -> LoadedList
  {
    let text = try openFile(list)
    let checksum = try text.checksum(of: 0..<text.count)
    let known = previous?.source == checksum ? previous : storedIndex(of: list)
    return LoadedList(
      compiled: known?.source == checksum ? known : try compile(text, as: list),
      updated: text.file.status.modified)
  }

  private func storedIndex(of list: PlannedList) -> CompiledList? {
    store.open(list.key, .index).flatMap { try? CompiledList(opening: $0) }
  }

  /// The index is kept only if `accept` does not throw.
  private func compile(
    _ text: FileStore, as list: PlannedList,
    accept: (CompiledList) throws(Failure) -> Void = { _ in }
  ) throws(Failure) -> CompiledList {
    try store.withStagedFile(list.key, .index) {
      staged throws(Failure) -> Result<CompiledList, Failure> in
      do throws(Failure) {
        try CompilerProcess.compile(
          text, options: list.options, index: staged.file, scratch: staged.scratch(),
          isUrgent: isUrgent)
        let compiled = try CompiledList(opening: FileStore(staged.file))
        try accept(compiled)
        staged.keep(isDurable: false)
        Log.debug("list \(list.name): compiled")
        return .success(compiled)
      } catch {
        guard error.kind == .usage else { throw error }
        return .failure(error)
      }
    }.get()
  }
}

// Subscriptions. Each has a copy, an index and a record, and any one of them may be lost.
extension ListLoader {
  private func loadCopy(_ list: PlannedList) -> LoadedList {
    let record = readRecord(of: list)
    let expected = record["checksum"].string.flatMap { UInt64($0, radix: 16) }.map(Checksum.init)
    var loaded = LoadedList(compiled: storedIndex(of: list), lastError: record["error"].string)
    // A copy that is cut off could end in half a name, such as a whole top-level domain.
    if loaded.compiled == nil, let copy = store.open(list.key, .copy),
      expected == nil || expected == (try? copy.checksum(of: 0..<copy.count))
    {
      loaded.compiled = try? compile(copy, as: list)
    }
    guard let compiled = loaded.compiled, compiled.source == expected else { return loaded }
    loaded.updated = record["checked"].string.flatMap { Timestamp($0) }
    if store.open(list.key, .copy) != nil {
      loaded.validators = Download.Validators(
        entityTag: record["etag"].string, lastModified: record["last_modified"].string)
    }
    return loaded
  }

  private func readRecord(of list: PlannedList) -> JSON {
    guard let bytes = try? Files.read(store.path(list.key, .record), limit: 16384),
      let record = try? JSON(parsing: bytes), record["version"].integer == Self.recordVersion
    else { return .null }
    return record
  }

  /// Downloads a subscription. If that fails, the result is `current` with the reason.
  func update(
    _ list: PlannedList, current: LoadedList, through proxy: ProxyServer?,
    resolve: @escaping Download.Resolve,
    progress: @escaping (_ bytes: Int) -> Void = { _ in }
  ) -> LoadedList {
    guard let url = list.url else { return current }
    var download = Download(
      url: url, limit: ListCompiler.sizeLimit,
      validators: current.unstoredSize == nil ? current.validators : .init(), through: proxy,
      resolve: resolve)
    download.acceptsGzip = !list.shownSource.hasSuffix(".gz")
    download.avoidsLinkLocal = list.options.isFromEdit
    download.signInAdvice = "Give the list a username and a password_file"
    var next = current
    do throws(Failure) {
      download.credentials = try list.options.credentials()
      let (staged, outcome) = try fetch(download, for: list, progress: progress)
      if case .fetched(let validators) = outcome {
        let text = FileStore(staged.file)
        // The index of a download that was not stored is missing from the state folder too.
        let checksum = try text.checksum(of: 0..<text.count)
        let isKnown = current.unstoredSize == nil && checksum == current.compiled?.source
        if !isKnown { next.compiled = try compileDownload(text, as: list, after: current.compiled) }
        next.validators = validators
        next.unstoredSize = staged.keep(isDurable: true) ? nil : text.count
      }
      next.updated = Clock.wall
      next.lastError = nil
    } catch { next.lastError = error.message }
    // The record must go on describing the copy that is there.
    guard next.unstoredSize == nil else { return next }
    store.save(
      record: [
        "version": Self.recordVersion, "checked": next.updated, "error": next.lastError,
        "checksum": next.compiled.map { String($0.source.bits, radix: 16) },
        "etag": next.validators.entityTag, "last_modified": next.validators.lastModified,
      ], for: list.key)
    return next
  }

  private func fetch(_ download: Download, for list: PlannedList, progress: @escaping (Int) -> Void)
    throws(Failure) -> (StagedFile, Download.Outcome)
  {
    typealias Fetched = Result<(StagedFile, Download.Outcome), Failure>
    return try store.withStagedFile(list.key, .copy) { staged throws(Failure) -> Fetched in
      var received = 0
      var isWriting = false
      do throws(Failure) {
        let outcome = try download.run { bytes throws(Failure) in
          isWriting = true
          try staged.file.write(bytes)
          isWriting = false
          received += bytes.count
          progress(received)
        }
        return .success((staged, outcome))
      } catch {
        if isWriting { throw error }
        return .failure(error)
      }
    }.get()
  }

  private func compileDownload(_ text: FileStore, as list: PlannedList, after last: CompiledList?)
    throws(Failure) -> CompiledList
  {
    guard text.count > 0 else { throw Failure("the download is empty") }

    return try compile(text, as: list) { compiled throws(Failure) in
      guard compiled.rules > 0 else { throw .usage("the download has no rules") }
      // A stray word in an error message or a binary file can pass for a name.
      if compiled.skipped > compiled.rules && compiled.rules < (last?.rules ?? 0) / 10 {
        throw .usage("the download is mostly not rules")
      }
    }
  }
}
