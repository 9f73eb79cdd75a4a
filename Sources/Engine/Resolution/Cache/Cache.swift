import DNSWire
import Primitives

/// What tells one cached answer or one query in flight from another, beside the question itself.
struct CacheKey: Equatable {
  /// The `cacheScope` of the route. It is not hashed, so the hash is known before the route is.
  var scope: UInt64 = 0
  var hash: UInt32
  var options: QueryOptions
  /// A remembered SERVFAIL is kept apart, so that it does not displace an answer that can still be
  /// served stale.
  var isFailure = false

  init(_ question: @_addressable Question, _ options: QueryOptions, hash: SeededHash) {
    let salt = UInt64(question.type.rawValue) << 24 | UInt64(question.recordClass) << 8
    self.hash = UInt32(
      truncatingIfNeeded: hash(question.name.span, salt: salt | UInt64(options.rawValue)))
    self.options = options
  }

  var forFailure: CacheKey {
    var key = self
    key.isFailure = true
    return key
  }
}

/// Upstream answers, bounded in bytes. The least recently used goes first.
struct Cache {
  struct Entry {
    var answer: Answer
    var storedAt: Instant
    var key: CacheKey
    var isBeingRefreshed = false
    fileprivate var newer = none
    fileprivate var older = none
  }

  /// An entry's place in the array and in the table, and the headers that Swift and `malloc` put before its bytes.
  private static var overhead: Int { MemoryLayout<Entry>.stride + 24 + 32 + 16 }
  private static var none: Int32 { -1 }

  private(set) var byteCount = 0
  private(set) var evictions = 0
  private var capacity = 0
  /// Dense: removing an entry moves the last one into its place.
  private var entries: [Entry] = []
  /// The most that `entries` has held since it was allocated.
  private var peakCount = 0
  private var table = HashIndex()
  private var newest = none
  private var oldest = none

  var count: Int { entries.count }

  mutating func resize(to bytes: Int) {
    capacity = bytes
    // Growing would copy the entries, and hold them twice meanwhile. Unused room costs nothing.
    entries.reserveCapacity(min(bytes / Self.overhead, 1 << 20))
    evict(toFit: 0)
  }

  /// Valid until the next insertion or removal.
  subscript(index: Int) -> Entry { @inline(always) get { entries[index] } }

  /// Taken from the subscript's result, it would come with a copy of the whole entry.
  @inline(never) func answer(at index: Int) -> Answer { entries[index].answer }

  /// Call a little before `use`, whose first read would otherwise wait for memory.
  func expect(_ key: CacheKey) { table.prefetch(hash: key.hash) }

  /// Finds an entry, however old, and marks it as just used.
  mutating func use(_ question: @_addressable Question, _ key: CacheKey) -> Int? {
    guard let index = find(question, key) else { return nil }
    if index != newest {
      unlink(index)
      linkAsNewest(index)
    }
    return index
  }

  mutating func markAsBeingRefreshed(_ index: Int) { entries[index].isBeingRefreshed = true }

  mutating func store(
    _ answer: Answer, for question: @_addressable Question, _ key: CacheKey, at time: Instant
  ) {
    remove(question, key)
    let cost = Self.cost(of: answer)
    guard cost <= capacity else { return }
    evict(toFit: cost)
    byteCount += cost
    entries.append(Entry(answer: answer, storedAt: time, key: key))
    linkAsNewest(entries.count - 1)
    table.insert(entries.count - 1, hash: key.hash)
  }

  mutating func remove(_ question: @_addressable Question, _ key: CacheKey) {
    if let index = find(question, key) { remove(at: index) }
  }

  /// Returns how many entries it removed.
  @discardableResult
  mutating func removeAll(where isUnwanted: (Question, _ scope: UInt64) -> Bool) -> Int {
    let before = count
    for index in entries.indices.reversed() {
      let entry = entries[index]
      if entry.answer.question.map({ isUnwanted($0, entry.key.scope) }) ?? true {
        remove(at: index)
      }
    }
    return before - count
  }

  func forEachFromOldest(_ visit: (Entry) -> Void) {
    var index = oldest
    while index != Self.none {
      visit(entries[Int(index)])
      index = entries[Int(index)].newer
    }
  }

  private static func cost(of answer: Answer) -> Int { answer.byteCount + overhead }

  private func find(_ question: @_addressable Question, _ key: CacheKey) -> Int? {
    var candidates = table.candidates(hash: key.hash)
    while let index = table.next(of: &candidates) {
      if entries[index].key == key, answer(at: index).isFor(question) { return index }
    }
    return nil
  }

  private mutating func evict(toFit cost: Int) {
    while byteCount + cost > capacity {
      remove(at: Int(oldest))
      evictions += 1
    }
    peakCount = max(peakCount, count)
    if count < peakCount / 2, peakCount > 4096 { compact() }
  }

  /// Gives back the array's pages when large answers have taken the place of many small ones.
  private mutating func compact() {
    var fresh: [Entry] = []
    fresh.reserveCapacity(min(capacity / Self.overhead, 1 << 20))
    for entry in entries { fresh.append(entry) }
    entries = fresh
    peakCount = count
  }

  private mutating func remove(at index: Int) {
    byteCount -= Self.cost(of: entries[index].answer)
    unlink(index)
    table.remove(index, hash: entries[index].key.hash)
    let last = entries.count - 1
    if index != last {
      table.move(last, to: index, hash: entries[last].key.hash)
      setNewer(of: entries[last].older, to: Int32(index))
      setOlder(of: entries[last].newer, to: Int32(index))
      entries.swapAt(index, last)
    }
    entries.removeLast()
  }

  private mutating func unlink(_ index: Int) {
    let newer = entries[index].newer
    let older = entries[index].older
    setNewer(of: older, to: newer)
    setOlder(of: newer, to: older)
  }

  private mutating func linkAsNewest(_ index: Int) {
    entries[index].newer = Self.none
    entries[index].older = newest
    setNewer(of: newest, to: Int32(index))
    newest = Int32(index)
  }

  private mutating func setNewer(of index: Int32, to newer: Int32) {
    if index == Self.none { oldest = newer } else { entries[Int(index)].newer = newer }
  }

  private mutating func setOlder(of index: Int32, to older: Int32) {
    if index == Self.none { newest = older } else { entries[Int(index)].older = older }
  }
}
