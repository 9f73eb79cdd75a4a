import Platform
import Primitives
import Resolution
import Testing

@testable import QueryLog

@Suite struct TopNamesTests {
  private let noon = Timestamp(seconds: 1_800_000_000)

  private func add(_ key: Int, at time: Timestamp, to counter: inout TopCounter) {
    counter.add(hash: SeededHash(seed: 1)(UInt64(key), 0), at: time) { $0 += "\(key)".utf8 }
  }

  @Test func frequentKeysSurviveAFloodAndAreNeverOvercounted() {
    var counter = TopCounter(capacity: 256)
    var random = SeededRandom(seed: 1)
    var exact: [[UInt8]: Int] = [:]
    for step in 0..<30_000 {
      let key = step % 5 == 0 ? Int.random(in: 0..<10, using: &random) : 1000 + step
      add(key, at: noon + .seconds(step), to: &counter)
      exact[Array("\(key)".utf8), default: 0] += 1
    }
    let ranking = counter.ranking(limit: 100, at: noon + .seconds(30_000))
    #expect(ranking.allSatisfy { $0.count <= exact[$0.key] ?? 0 })
    #expect(
      ranking.prefix(10).allSatisfy {
        $0.key.count == 1 && $0.count * 10 >= (exact[$0.key] ?? 0) * 9
      })
  }

  @Test func countsLeaveAfterADayInWhateverOrderTheyCame() {
    var names = TopNames()
    for age in [0, 23, 1, 0] {
      names.add(LogEntry(time: noon - .hours(age), name: "a.example", result: .blocked))
    }
    for (later, expected) in [(0, 4), (2, 3), (26, 0)] {
      let now = noon + .hours(later)
      let ranking = names.ranking(ofBlocked: true, limit: 5, at: now)
      #expect(ranking.map(\.count).reduce(0, +) == expected)
    }
  }
}

@Suite struct LogDatabaseTests {
  /// Rare values make most blocks' summaries miss, so a wrong summary would lose entries.
  @Test func findsWhatAScanFinds() throws {
    let path = try File(uniqueWithPrefix: "/tmp/pinion-queries").path
    defer { for suffix in ["", "-wal", "-shm"] { Files.remove(path + suffix) } }
    let database = try LogDatabase(path: path)
    var random = SeededRandom(seed: 2)
    func pick<Value>(_ values: Value...) -> Value {
      values[Int.random(in: values.indices, using: &random)]
    }
    func rarely<Value>(_ rare: Value, else usual: Value) -> Value {
      Int.random(in: 0..<1200, using: &random) == 0 ? rare : usual
    }
    let addresses = [1, 11].map { IPAddress(version4: 0x0A00_0000 + $0) }
    var all = (1...5000).map { number in
      LogEntry(
        id: number + number / 3000 * 5000, time: Timestamp(seconds: number),
        client: rarely(addresses[0], else: addresses[1]), tag: rarely("tv", else: nil),
        deviceID: rarely("Emma's, iPad", else: nil), deviceName: rarely("Pad.lan", else: nil),
        name: rarely("o'dd%,.example", else: "h\(number % 700).example"),
        type: rarely("A", else: "AAAA"), result: rarely(.failed, else: .cached))
    }
    for start in stride(from: 0, to: all.count, by: 250) {
      try database.append(Array(all[start..<start + 250]))
    }
    try database.removeSome(olderThan: Timestamp(seconds: 1200))
    all.removeFirst(1199)
    for _ in 0..<160 {
      var search = LogSearch()
      search.text = pick(nil, nil, nil, "'dd%,", "h69", "e,h")
      search.client = pick(
        nil, nil, nil, .init(addresses: [addresses[0]]), .init(tag: "tv"),
        .init(ids: ["Emma's, iPad", "10.0.0.1"]), .init(name: "PAD"), .init(name: "pa"))
      search.type = pick(nil, nil, nil, "A")
      search.result = pick(nil, nil, .failed, .cached)
      search.after = pick(0, 0, 2047, 2048)
      search.before = pick(.max, .max, 9216, 9217)
      search.since = Timestamp(seconds: pick(0, 0, 2500))
      search.until = Timestamp(seconds: pick(9999, 9999, 4000))
      search.limit = pick(1, 20)
      let expected = Array(all.reversed().lazy.filter(search.matches).prefix(search.limit))
      #expect(try database.entries(matching: search) == expected, "\(search)")
    }
  }
}
