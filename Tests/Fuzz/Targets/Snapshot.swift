import DNSWire
import Primitives
import Resolution
import Settings

/// The input is a snapshot's time and entries, which are given a correct checksum. Whatever is
/// restored fits the cache and makes valid replies. With one bit changed, nothing is restored.
func checkSnapshot(_ input: [UInt8]) throws -> Bool {
  guard input.count >= 8 else { return false }
  let time = Timestamp(milliseconds: Int(truncatingIfNeeded: input.span.uint64(at: 0)))
  let buffer = CacheSnapshot.file(of: Array(input.dropFirst(8)), savedAt: time)
  let file = Array(buffer.span)
  let scripted = try ScriptedResolver()
  let resolver = scripted.resolver

  var damaged = file
  damaged[input.reduce(0) { $0 + Int($1) } % file.count] ^= 1
  try require(
    !resolver.restoreCache(from: damaged.span, at: scripted.now)
      && resolver.metrics.cacheEntries == 0, "a damaged snapshot is refused whole")

  try require(resolver.restoreCache(from: file.span, at: scripted.now), "a whole one is read")
  let restored = resolver.metrics
  try require(restored.cacheBytes <= resolver.policy.settings.cache.size, "the cache is bounded")
  let keys = try keys(of: resolver.cacheEntries(at: scripted.now))
  try require(keys.count == restored.cacheEntries, "what was restored can be saved again")
  for (question, options) in keys {
    _ = try scripted.ask(question, options: options, over: .udp) { _ in [] }
  }
  return !keys.isEmpty
}

/// See `CacheSnapshot` for the layout.
private func keys(of entries: [UInt8]) throws -> [(Question, QueryOptions)] {
  var keys: [(Question, QueryOptions)] = []
  var rest = entries.span
  while !rest.isEmpty {
    let end = 15 + Int(rest.uint16(at: 13))
    let saved = try? Message(reading: rest.extracting(15..<end))
    let question = try require(some: saved?.question, "a saved answer is a valid message")
    keys.append((question, QueryOptions(rawValue: rest[12])))
    rest = rest.extracting(droppingFirst: end)
  }
  return keys
}

extension CacheSnapshot {
  /// A whole file with these entries.
  package static func file(of entries: [UInt8], savedAt time: Timestamp) -> ByteBuffer {
    var file = header(savedAt: time)
    file.append(entries.span)
    let trailer = trailer(after: file.span)
    file.append(trailer.span)
    return file
  }
}

extension Resolver {
  package func cacheEntries(at now: Instant) -> [UInt8] {
    var entries: [UInt8] = []
    saveCache(at: now) { entries += Array($0) }
    return entries
  }
}
