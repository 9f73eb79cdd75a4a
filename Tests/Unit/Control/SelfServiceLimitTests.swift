import DNSWire
import Primitives
import Resolution
import Settings
import Testing

@testable import Admin
@testable import Control
@testable import QueryLog

@Suite struct SelfServiceLimitTests {
  private let start = Timestamp(seconds: 1_800_000_000)

  private func device(_ number: Int) -> ClientMatcher {
    ClientMatcher(IPAddress(version4: 0x0A00_0000 + UInt32(number)))
  }

  private func name(_ number: Int) throws -> CompactName {
    CompactName(try #require(Name("n\(number).net")))
  }

  @Test func blocksAreNewestFirstAndLastFifteenMinutes() throws {
    var record = RecentBlocks()
    for (minute, number) in [1, 2, 3, 1].enumerated() {
      record.add(
        RecentBlock(time: start + .minutes(minute), name: try name(number)), for: device(1))
    }
    func names(after minutes: Int) -> [String] {
      record.blocks(of: device(1), directory: .empty, at: start + .minutes(minutes))
        .map(\.name.description)
    }
    #expect(names(after: 4) == ["n1.net", "n3.net", "n2.net"])
    #expect(names(after: 17) == ["n1.net"])
  }

  @Test func busyDevicesDoNotCrowdOutAQuietOne() throws {
    var record = RecentBlocks()
    record.add(RecentBlock(time: start, name: try name(0)), for: device(0))
    for number in 0..<4000 {
      record.add(RecentBlock(time: start, name: try name(number)), for: device(1 + number % 30))
    }
    #expect(record.count == RecentBlocks.nameLimit)
    #expect(record.blocks(of: device(0), directory: .empty, at: start).count == 1)
  }

  @Test func requestsAreDistinctBoundedAndExpire() throws {
    var requests = AllowRequests()
    func ask(_ number: Int, from asker: Int, at time: Timestamp) throws {
      try requests.add(
        AllowRequest(id: "", name: try name(number), device: device(asker), time: time))
    }
    for number in 0..<30 { try ask(number % 10, from: 0, at: start) }
    #expect(throws: SelfServiceRefusal.self) { try ask(10, from: 0, at: start) }
    for asker in 1...190 { try ask(0, from: asker, at: start) }
    #expect(throws: SelfServiceRefusal.self) { try ask(0, from: 191, at: start) }
    try ask(10, from: 0, at: start + .days(3))
    #expect(requests.waiting(at: start + .days(3)).count == 1)
  }

  @Test func noCellStartsAFormula() {
    let texts = ["=1", "  +1", "\t@a", "\r-1", "＝1", "\u{3000}＠a", "a;=1", "a;\"=1", "a-b", "a,b"]
    #expect(
      texts.map(QueryCSV.cell) == [
        "'=1", "  '+1", " '@a", " '-1", "'＝1", "\u{3000}'＠a", "\"a;'=1\"", "\"a;\"\"'=1\"", "a-b",
        "\"a,b\"",
      ])
  }
}
