import Platform
import Primitives
import Resolution
import Settings

/// The cache's snapshot in the state folder.
struct CacheFile: Sendable {
  private let path: String
  private let sizeLimit: Int
  /// A snapshot is a list of the names that were asked, which some settings forbid.
  let isWanted: Bool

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

  func save(_ parts: [[UInt8]]) {
    do {
      let file = try Replacement(of: path)
      let content = CacheSnapshot.file(of: parts, savedAt: Clock.wall)
      try file.file.write(content.span)
      // Its checksum covers a power cut, and a slow disk must not hold up the exit.
      try file.commit(isDurable: false)
    } catch {
      Log.warning("the cache is not saved: \(error)")
    }
  }
}
