import DNSWire
import Primitives
import Settings

/// The cache as a file, so that it survives a restart.
///
/// All numbers are big-endian:
///
///     "pinion-cache"  version:4  saved:8 (Unix milliseconds)  entries…  checksum:8
///     entry = cache scope:8  age in seconds:4  query options:1  length:2  DNS message
package enum CacheSnapshot {
  private static var magic: [UInt8] { Array("pinion-cache".utf8) }
  private static var version: UInt32 { 1 }
  private static var headerLength: Int { 24 }
  private static var entryHeaderLength: Int { 15 }

  package static func header(savedAt time: Timestamp) -> ByteBuffer {
    var header = ByteBuffer()
    let magic = magic
    header.append(magic.span)
    header.append(bigEndian: version)
    header.append(bigEndian: time.milliseconds)
    return header
  }

  /// What follows a header and the entries of every loop.
  package static func trailer(after body: Span<UInt8>) -> ByteBuffer {
    var trailer = ByteBuffer()
    trailer.append(bigEndian: checksum(body))
    return trailer
  }

  /// Gives `write` a few whole entries at a time, so that no second copy of the cache is needed.
  static func entries(of cache: Cache, at now: Instant, to write: (Span<UInt8>) -> Void) {
    var bytes = ByteBuffer()
    cache.forEachFromOldest { entry in
      guard !entry.key.isFailure else { return }
      bytes.append(bigEndian: entry.key.scope)
      bytes.append(bigEndian: (now - entry.storedAt).asTTL)
      bytes.append(entry.key.options.rawValue)
      bytes.append(bigEndian: UInt16(entry.answer.message.count))
      bytes.append(entry.answer.message)
      guard bytes.count >= 64 << 10 else { return }
      write(bytes.span)
      bytes.removeAll()
    }
    write(bytes.span)
  }

  /// Gives `keep` each entry that is still of use, with its age, after the checks that an upstream's
  /// answer gets. False, with nothing kept, for a damaged file or another version.
  static func read(
    _ file: Span<UInt8>, under policy: Policy, at now: Timestamp,
    keep: (Answer, Question, QueryOptions, _ scope: UInt64, _ age: Interval) -> Void
  ) -> Bool {
    guard file.count >= headerLength + 8, Array(file.extracting(first: 12)) == magic,
      file.uint32(at: 12) == version, case let body = file.extracting(droppingLast: 8),
      file.uint64(at: body.count) == checksum(body)
    else { return false }
    let away = now - Timestamp(milliseconds: Int(truncatingIfNeeded: body.uint64(at: 16)))
    var bounds = policy.settings.cache.bounds
    if policy.settings.dnssec.validates {
      // A TTL that was cut to end with a signature must not be raised again.
      bounds.minimum = 0
      bounds.negativeMinimum = 0
    }
    var scratch = ByteBuffer()
    var next = headerLength
    while next + entryHeaderLength <= body.count {
      let start = next
      let messageStart = next + entryHeaderLength
      next = messageStart + Int(body.uint16(at: start + 13))
      guard next <= body.count, case let message = body.extracting(messageStart..<next),
        let question = try? Question(reading: message),
        policy.routing.caches(question, under: body.uint64(at: start)),
        let answer = try? Answer(reading: message, to: question, bounds: bounds, scratch: &scratch),
        answer.lifetime > 0
      else { continue }
      let lifetime = Interval.seconds(Int(answer.lifetime))
      // A clock that went back, as on a board without a battery, leaves the age unknown: such an
      // answer may bridge an outage, but is not fresh. The extra second undoes the rounding.
      let saved = Interval.seconds(Int(body.uint32(at: start + 8)) + 1)
      let age = away < .zero ? max(saved, lifetime) : saved + away
      guard age < lifetime + policy.settings.cache.serveStale else { continue }
      keep(answer, question, QueryOptions(rawValue: body[start + 12]), body.uint64(at: start), age)
    }
    return true
  }

  private static func checksum(_ bytes: Span<UInt8>) -> UInt64 { SeededHash(seed: 0)(bytes) }
}
