import DNSWire
import Primitives
import Resolution
import Settings

/// The queries of one stretch of time.
package struct ActivitySlot: Sendable {
  package static var length: Interval { .minutes(20) }

  package var start: Timestamp
  package var queries = 0
  package var blocked = 0
  /// Fresh or stale.
  package var cached = 0
  /// The queries that had to wait for an upstream, with or without success.
  package var missed = 0
  package var duration = Histogram()
}

/// The busiest names and clients, most frequent first.
package struct Rankings: Sendable {
  package static var longest: Int { TopCounter.leaders }

  /// The names that were not blocked.
  package var names: [(name: String, count: Int)]
  package var blocked: [(name: String, count: Int)]
  package var clients: [(address: IPAddress, device: String?, count: Int)]
}

/// What the last 24 hours looked like. Adding to it allocates nothing once its tables are warm.
struct Statistics {
  private static var slotCount: Int { 72 }

  private let hash: SeededHash
  private var slots = Array(repeating: ActivitySlot(start: .init(seconds: 0)), count: slotCount)
  private var names = TopCounter(capacity: 2048)
  private var blocked = TopCounter(capacity: 1024)
  private var clients = TopCounter(capacity: 512)

  init(seed: UInt64) { hash = SeededHash(seed: seed) }

  /// The batch may have been made just before the privacy setting changed.
  mutating func add(_ batch: QueryBatch, privacy: QueryLogSettings.Privacy) {
    let countsNames = privacy != .hideNames
    let countsClients = privacy != .hideClients
    batch.forEachRecord { record in
      let bytes = batch.bytes.span
      count(record.result, taking: record.duration, at: record.time)
      if countsNames {
        count(name: bytes.extracting(record.name), record.result, at: record.time)
      }
      if countsClients {
        count(record.client, device: bytes.extracting(record.device), at: record.time)
      }
    }
  }

  mutating func add(_ entry: LogEntry) {
    count(entry.result, taking: entry.duration, at: entry.time)
    if let name = entry.name.flatMap({ Name($0) }) {
      count(name: name.span, entry.result, at: entry.time)
    }
    let device = Array((entry.device ?? "").utf8)
    count(entry.client, device: device.span, at: entry.time)
  }

  mutating func forget(whatIsHiddenBy privacy: QueryLogSettings.Privacy) {
    let empty = Statistics(seed: 0)
    if privacy == .hideNames {
      names = empty.names
      blocked = empty.blocked
    }
    if privacy == .hideClients { clients = empty.clients }
  }

  /// Oldest first, ending with the slot that holds `now`.
  func activity(at now: Timestamp) -> [ActivitySlot] {
    (0..<Self.slotCount).reversed().map { age in
      let (index, start) = Self.place(of: now - ActivitySlot.length * age)
      return slots[index].start == start ? slots[index] : ActivitySlot(start: start)
    }
  }

  func rankings(limit: Int, at now: Timestamp) -> Rankings {
    func ranked(_ counter: TopCounter) -> [(name: String, count: Int)] {
      counter.ranking(limit: limit, at: now).compactMap { key, count in
        Name(wire: key.span).map { ($0.description, count) }
      }
    }
    let askers = clients.ranking(limit: limit, at: now).map { key, count in
      (
        IPAddress(high: key.span.uint64(at: 0), low: key.span.uint64(at: 8)),
        key.count > 16 ? String(decoding: key[16...], as: UTF8.self) : nil, count
      )
    }
    return Rankings(names: ranked(names), blocked: ranked(blocked), clients: askers)
  }

  private static func place(of time: Timestamp) -> (index: Int, start: Timestamp) {
    let length = ActivitySlot.length.wholeMilliseconds
    let number = max(time.milliseconds, 0) / length
    return (number % slotCount, Timestamp(milliseconds: number * length))
  }

  private mutating func count(_ result: QueryResult, taking duration: Interval, at time: Timestamp)
  {
    let (index, start) = Self.place(of: time)
    if slots[index].start != start { slots[index] = ActivitySlot(start: start) }
    slots[index].queries &+= 1
    slots[index].duration.observe(duration)
    switch result {
    case .blocked: slots[index].blocked &+= 1
    case .cached, .stale: slots[index].cached &+= 1
    case .forwarded, .failed: slots[index].missed &+= 1
    case .local, .refused, .malformed: break
    }
  }

  private mutating func count(name: Span<UInt8>, _ result: QueryResult, at time: Timestamp) {
    guard !name.isEmpty else { return }
    if result == .blocked {
      blocked.add(hash: hash(name), at: time) { $0.append(name) }
    } else {
      names.add(hash: hash(name), at: time) { $0.append(name) }
    }
  }

  private mutating func count(_ client: IPAddress?, device: Span<UInt8>, at time: Timestamp) {
    guard let client else { return }
    let address = hash(client.high, client.low)
    clients.add(hash: device.isEmpty ? address : hash(device, salt: address), at: time) { key in
      key.append(bigEndian: client.high)
      key.append(bigEndian: client.low)
      key.append(device)
    }
  }
}
