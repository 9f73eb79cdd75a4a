import Primitives

/// The most frequent keys of the last 24 hours, in fixed memory.
///
/// The current hour is counted in a set-associative table. A key that finds its set full wears down
/// the weakest key there, and takes its place once that is spent (Misra and Gries), so a flood of
/// one-off names cannot push out a frequent one. A past hour keeps only its leaders. A count can
/// therefore be too low, but never too high.
struct TopCounter {
  private struct Slot {
    var hash: UInt64 = 0
    var count = 0
    var weight = 0
  }

  private static var ways: Int { 8 }
  /// The longest ranking that can be asked for.
  static var leaders: Int { 100 }

  private var slots: [Slot]
  /// Apart from the slots, so that a look-up reads three cache lines. Their storage is reused.
  private var keys: [[UInt8]]
  private var hour = 0
  private var pastHours: [Int: [(key: [UInt8], count: Int)]] = [:]

  /// `capacity` is a power of two.
  init(capacity: Int) {
    slots = Array(repeating: Slot(), count: capacity)
    keys = Array(repeating: [], count: capacity)
  }

  /// `writeKey` is called only for a key that is new to the table.
  @inline(always)
  mutating func add(hash: UInt64, at time: Timestamp, writeKey: (inout [UInt8]) -> Void) {
    if time.hour != hour { turn(to: time.hour) }
    let first = Int(truncatingIfNeeded: hash) &* Self.ways & (slots.count &- 1)
    var weakest = first
    for index in first..<first &+ Self.ways {
      if slots[index].hash == hash, slots[index].count > 0 {
        slots[index].count &+= 1
        slots[index].weight &+= 1
        return
      }
      if slots[index].weight < slots[weakest].weight { weakest = index }
    }
    guard slots[weakest].weight == 0 else { return slots[weakest].weight &-= 1 }
    slots[weakest] = Slot(hash: hash, count: 1, weight: 1)
    keys[weakest].removeAll(keepingCapacity: true)
    writeKey(&keys[weakest])
  }

  func ranking(limit: Int, at now: Timestamp) -> [(key: [UInt8], count: Int)] {
    let window = now.hour - 24...now.hour
    let past = pastHours.filter { window.contains($0.key) }.values.joined()
    return Self.rank(past + (window.contains(hour) ? current : []), limit: limit)
  }

  private var current: [(key: [UInt8], count: Int)] {
    zip(keys, slots).filter { $1.count > 0 }.map { ($0, $1.count) }
  }

  private mutating func turn(to next: Int) {
    pastHours[hour] = Self.rank((pastHours[hour] ?? []) + current, limit: Self.leaders)
    // Entries read back from disk go back in time, so hours on both sides may still be wanted.
    pastHours = pastHours.filter { abs($0.key - next) <= 24 }
    for index in slots.indices { slots[index] = Slot() }
    hour = next
  }

  private static func rank(_ counts: [(key: [UInt8], count: Int)], limit: Int)
    -> [(key: [UInt8], count: Int)]
  {
    Dictionary(counts.lazy.map { ($0.key, $0.count) }, uniquingKeysWith: +)
      .sorted {
        $0.value != $1.value ? $0.value > $1.value : $0.key.lexicographicallyPrecedes($1.key)
      }
      .prefix(limit).map { ($0.key, $0.value) }
  }
}

extension Timestamp {
  fileprivate var hour: Int { milliseconds / 3_600_000 }
}
