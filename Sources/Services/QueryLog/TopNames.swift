import DNSWire
import Primitives
import Resolution

/// The busiest names of the last 24 hours. Adding to it allocates nothing once its tables are warm.
struct TopNames {
  private let hash = SeededHash(seed: .random(in: 0...UInt64.max))
  private var allowed = TopCounter(capacity: 2048)
  private var blocked = TopCounter(capacity: 1024)

  mutating func add(_ record: QueryRecord, of batch: QueryBatch) {
    let bytes = batch.bytes.span
    count(bytes.extracting(record.name), record.result, at: record.time)
  }

  mutating func add(_ entry: LogEntry) {
    guard let name = entry.name.flatMap({ Name($0) }) else { return }
    count(name.span, entry.result, at: entry.time)
  }

  func ranking(ofBlocked isBlocked: Bool, limit: Int, at now: Timestamp) -> Rankings.Ranking {
    (isBlocked ? blocked : allowed).ranking(limit: limit, at: now).compactMap { key, count in
      Name(wire: key.span).map { ($0.description, count) }
    }
  }

  private mutating func count(_ name: Span<UInt8>, _ result: QueryResult, at time: Timestamp) {
    guard !name.isEmpty else { return }
    if result == .blocked {
      blocked.add(hash: hash(name), at: time) { $0.append(name) }
    } else {
      allowed.add(hash: hash(name), at: time) { $0.append(name) }
    }
  }
}
