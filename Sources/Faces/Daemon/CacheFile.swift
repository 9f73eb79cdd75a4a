import Platform
import Primitives
import Resolution
import Settings
import Synchronization

/// The cache's snapshot in the state folder.
struct CacheFile: Sendable {
  private let path: String
  private let sizeLimit: Int
  /// A snapshot is a list of the names that were asked, which some settings forbid.
  private let isWanted: Bool

  init(for settings: Settings) {
    path = Files.join(settings.stateFolder, "cache.snapshot")
    sizeLimit = max(settings.cache.size * 2, 64 << 20)
    isWanted =
      settings.cache.persist && settings.cache.size > 0 && settings.queryLog.privacy != .hideNames
  }

  func restore(into resolver: Resolver, at now: Instant) {
    guard isWanted, let size = Files.status(of: path)?.size else { return }
    guard size > 0, size <= sizeLimit,
      let file = try? MappedFile(File(reading: path), range: 0..<size),
      resolver.restoreCache(from: file.span, at: now)
    else {
      return Log.warning(
        "the saved cache cannot be used, so it starts empty", limitedBy: "snapshot")
    }
  }

  /// After a start, so that a crash cannot bring back answers that were flushed since.
  func remove() { Files.remove(path) }

  /// Begins a new snapshot, if one is wanted.
  func draft() -> Draft? {
    guard isWanted else { return nil }
    do { return try Draft(Replacement(of: path)) } catch {
      Log.warning("the cache is not saved: \(error)")
      return nil
    }
  }
}

extension CacheFile {
  /// A snapshot to which each loop adds its entries, from its own thread.
  final class Draft: Sendable {
    private let replacement: Replacement
    /// The first failure to write.
    private let failure = Mutex<Failure?>(nil)

    fileprivate init(_ replacement: Replacement) {
      self.replacement = replacement
      let header = CacheSnapshot.header(savedAt: Clock.wall)
      append(header.span)
    }

    /// Moves a loop's cache into the file.
    func take(from resolver: Resolver) {
      resolver.saveCache(at: Clock.now, to: append)
      _ = resolver.flushCache()
    }

    func commit() {
      // The checksum maps the file, in the room that the caches have left.
      ServerProcess.trimMemory()
      do throws(Failure) {
        let file = replacement.file
        let body = try MappedFile(file, range: 0..<file.status.size)
        let trailer = CacheSnapshot.trailer(after: body.span)
        append(trailer.span)
        if let failure = failure.withLock({ $0 }) { throw failure }
        // Its checksum covers a power cut, and a slow disk must not hold up the exit.
        try replacement.commit(isDurable: false)
      } catch {
        Log.warning("the cache is not saved: \(error)")
        Files.remove(replacement.file.path)
      }
    }

    private func append(_ bytes: Span<UInt8>) {
      do { try replacement.file.write(bytes) } catch { failure.withLock { $0 = $0 ?? error } }
    }
  }
}
