import Primitives

/// The most frequent keys of the last 24 hours, in fixed memory.
///
/// The current hour is counted in rows of eight keys. A key that finds its row full wears down
/// the weakest key there, and takes its place once that is spent (Misra and Gries), so a flood of
/// one-off names cannot push out a frequent one. A past hour keeps only its leaders. A count can
/// therefore be too low, but never too high.
struct TopCounter {
  private struct Row {
    var hashes = InlineArray<8, UInt64>(repeating: 0)
    var weights = InlineArray<8, Int>(repeating: 0)
    var counts = InlineArray<8, Int>(repeating: 0)

    /// Returns the way that a new key has taken, if it has.
    mutating func add(_ hash: UInt64) -> Int? {
      for way in hashes.indices where hashes[way] == hash && counts[way] > 0 {
        counts[way] &+= 1
        weights[way] &+= 1
        return nil
      }
      var weakest = 0
      var least = Int.max
      for way in weights.indices where weights[way] < least {
        weakest = way
        least = weights[way]
      }
      guard least == 0 else {
        weights[weakest] &-= 1
        return nil
      }
      hashes[weakest] = hash
      weights[weakest] = 1
      counts[weakest] = 1
      return weakest
    }
  }

  private static var ways: Int { 8 }
  /// The longest ranking that can be asked for.
  static var leaders: Int { 100 }

  private var rows: [Row]
  /// Apart from the rows, so that a look-up reads few cache lines. Their storage is reused.
  private var keys: [[UInt8]]
  private var hour = 0
  private var pastHours: [Int: [(key: [UInt8], count: Int)]] = [:]

  /// `capacity` is a power of two.
  init(capacity: Int) {
    rows = Array(repeating: Row(), count: capacity / Self.ways)
    keys = Array(repeating: [], count: capacity)
  }

  /// `writeKey` is called only for a key that is new to the table.
  @inline(always)
  mutating func add(hash: UInt64, at time: Timestamp, writeKey: (inout [UInt8]) -> Void) {
    if time.hour != hour { turn(to: time.hour) }
    let row = Int(truncatingIfNeeded: hash) & (rows.count &- 1)
    guard let way = rows[row].add(hash) else { return }
    keys[row * Self.ways + way].removeAll(keepingCapacity: true)
    writeKey(&keys[row * Self.ways + way])
  }

  func ranking(limit: Int, at now: Timestamp) -> [(key: [UInt8], count: Int)] {
    let window = now.hour - 24...now.hour
    let past = pastHours.filter { window.contains($0.key) }.values.joined()
    return Self.rank(past + (window.contains(hour) ? current : []), limit: limit)
  }

  private var current: [(key: [UInt8], count: Int)] {
    keys.indices.map { (keys[$0], rows[$0 / Self.ways].counts[$0 % Self.ways]) }.filter { $1 > 0 }
  }

  private mutating func turn(to next: Int) {
    pastHours[hour] = Self.rank((pastHours[hour] ?? []) + current, limit: Self.leaders)
    // Entries read back from disk go back in time, so hours on both sides may still be wanted.
    pastHours = pastHours.filter { abs($0.key - next) <= 24 }
    for index in rows.indices { rows[index] = Row() }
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
