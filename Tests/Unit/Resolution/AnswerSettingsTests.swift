import DNSWire
import Primitives
import Settings
import Testing

@Suite struct AnswerSettingsTests {
  @Test func anOptimisticCacheAnswersFirstAndRefreshesOnce() {
    let script = Script { $0.cache.optimistic = true }
    script.warm("a.net", ttl: 10)
    script.wait(milliseconds: 11_000)
    script.ask("a.net")
    script.ask("a.net")
    #expect(script.heard() == ["192.0.2.1 30 error 3", "192.0.2.1 30 error 3"])
    #expect(script.first.waiting.count == 1)
    script.answer(script.first, ttl: 50)
    script.ask("a.net")
    #expect(script.heard() == ["192.0.2.1 50"])
  }

  @Test func anOptimisticCacheWaitsOnceServeStaleHasPassed() {
    let script = Script {
      $0.cache.optimistic = true
      $0.cache.serveStale = .seconds(5)
    }
    script.warm("a.net", ttl: 10)
    script.wait(milliseconds: 15_000)
    script.ask("a.net")
    #expect(script.heard() == [])
  }

  @Test(arguments: [[MessageBuilder.soa(ttl: 1, minimum: 1)], []])
  func aNegativeAnswerIsKeptForTheMinimum(authorities: [[UInt8]]) {
    let script = Script { $0.cache.minimumNegativeTTL = .seconds(60) }
    script.ask("a.net")
    script.answer(script.first, with: .nameError, authorities: authorities)
    script.wait(milliseconds: 50_000)
    script.ask("a.net")
    #expect(script.heard() == ["NXDOMAIN", "NXDOMAIN"])
    script.wait(milliseconds: 11_000)
    script.ask("a.net")
    #expect(script.heard() == [])
  }

  @Test(arguments: [
    (SingleLabelNames.auto, ["NXDOMAIN"]), (.local, ["NXDOMAIN"]), (.forward, []),
  ])
  func aNameWithoutADotStaysFromAPublicUpstream(mode: SingleLabelNames, expected: [String]) {
    let script = Script { $0.singleLabelNames = mode }
    script.ask("printer")
    #expect(script.heard() == expected)
    #expect(script.first.names.contains("printer") == expected.isEmpty)
  }

  @Test func aNameWithoutADotGoesToItsMatchDomainOrToAPortal() {
    let script = Script()
    script.adopt(routes: [".": [script.first], "printer": [script.second]])
    script.ask("printer")
    #expect(script.second.names.contains("printer"))
    script.openPortal(for: .minutes(1), routes: [".": [script.first]])
    script.ask("login")
    #expect(script.router.names.contains("login"))
  }

  @Test(arguments: ["a.net", "alias.lan"])
  func cachedAddressesTakeTurnsAndNoneIsLost(name: String) throws {
    let record = try LocalRecord(parsing: "alias.lan CNAME a.net")
    let script = Script { $0.records = [record] }
    script.ask("a.net")
    script.answer(script.first) {
      $0.answers =
        [MessageBuilder.record(.cname, ttl: 300, MessageBuilder.labels("b.net"))]
        + (1...3).map { MessageBuilder.record(.a, owner: "b.net", ttl: 300, [192, 0, 2, $0]) }
    }
    func orders() -> Set<[UInt8]> {
      Set(script.takeReplies().map { $0.answers.compactMap(\.data.address?.bytes.last) })
    }
    #expect(orders() == [[1, 2, 3]])
    for _ in 0..<30 { script.ask(name) }
    #expect(orders() == [[1, 2, 3], [2, 3, 1], [3, 1, 2]])
  }

  /// Rotation would turn such a name into one that the rules have not seen.
  @Test func aNameMadeOfAnAddressIsRefused() throws {
    let address = MessageBuilder.record(.a, ttl: 60, [1, 0x78, 0xC0, 12])
    var response = MessageBuilder(flags: 0x8180, name: "a.net", answers: [address, address])
    let inAddress = UInt8(response.bytes.count - 4)
    response.answers.append(MessageBuilder.record(.cname, ttl: 60, [0xC0, inAddress]))
    let bytes = response.bytes
    let question = Question(try #require(Name("a.net")), .a)
    var scratch = ByteBuffer()
    #expect(throws: WireError.self) {
      try Answer(reading: bytes.span, to: question, bounds: TTLBounds(), scratch: &scratch)
    }
  }
}
