import DNSWire
import Forwarding
import Primitives
import Resolution
import Settings
import Testing

@Suite struct FairnessTests {
  private let script = Script { $0.limits.inFlight = 64 }

  init() {
    script.adopt(
      script.resolver.policy.settings, routes: [".": [script.first], "corp.net": [script.second]])
  }

  private func client(_ number: Int) -> IPAddress {
    IPAddress(version4: 0x0A00_0000 + UInt32(number))
  }

  @Test(arguments: [1, 200]) func aDeadRouteLeavesRoomForAnother(clients: Int) {
    for number in 0..<200 { script.ask("n\(number).corp.net", from: client(number % clients)) }
    _ = script.heard()
    script.ask("a.net", from: client(0))
    script.answer(script.first)
    #expect(script.heard() == ["192.0.2.1 300"])
  }

  @Test func aFloodingClientLeavesRoomForAnotherOnTheSameRoute() {
    for number in 0..<200 { script.ask("n\(number).net", from: client(1)) }
    #expect(script.heard().count == 200 - 56)
    script.ask("a.net", from: client(2))
    script.answer(script.first, only: "a.net")
    #expect(script.heard() == ["192.0.2.1 300"])
  }

  @Test func allClientsAndRoutesTogetherStayWithinTheLimitAndGiveItBack() {
    for _ in 0..<2 {
      for number in 0..<400 {
        script.ask("n\(number).\(number < 200 ? "corp." : "")net", from: client(number))
      }
      #expect(script.heard().count == 400 - 64)
      script.wait(milliseconds: 10_000)
      #expect(script.heard().count == 64)
    }
  }
}
