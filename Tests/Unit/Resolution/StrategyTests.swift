import DNSWire
import Forwarding
import Primitives
import Resolution
import Settings
import Testing

@Suite struct SpreadTests {
  let script = Script(servers: 2) { $0.strategy = .spread }

  @Test func upstreamsTakeTurns() {
    for name in ["a.net", "b.net", "c.net", "d.net"] { script.ask(name) }
    #expect(script.first.names == ["a.net", "c.net"] && script.second.names == ["b.net", "d.net"])
  }

  @Test func oneThatIsDownMissesItsTurnsUntilItRecovers() {
    script.ask("a.net")
    script.fail(script.first, .upstream)
    for name in ["b.net", "c.net"] { script.ask(name) }
    script.answer(script.second)
    #expect(script.second.names == ["a.net", "b.net", "c.net"] && script.heard().count == 3)
    script.wait(milliseconds: 300)
    script.ask("d.net")
    script.answer(script.first, with: .noError)
    script.ask("e.net")
    #expect(script.first.names == ["a.net", ".", "e.net"])
  }
}

@Suite struct RaceTests {
  let script = Script(servers: 2) { $0.strategy = .race }

  private var errors: Int { script.resolver.metrics.upstreams.flatMap(\.errors.values).count }

  @Test func theFirstAnswerWinsAndTheLoserStaysUp() {
    for index in 0..<10 {
      script.ask("n\(index).net")
      script.answer(script.second)
      #expect(script.heard() == ["192.0.2.2 300"])
    }
    #expect(script.first.names.count == 10 && !script.first.upstream.isDown && errors == 0)
  }

  @Test(arguments: [ResponseCode.serverFailure, .refused])
  func anErrorDoesNotWin(code: ResponseCode) {
    script.ask("a.net")
    script.answer(script.first, with: code)
    #expect(script.heard().isEmpty)
    script.answer(script.second)
    #expect(script.heard() == ["192.0.2.2 300"])
  }

  @Test(arguments: [ResponseCode.serverFailure, .refused])
  func aServerFailureStandsWhenTheOtherDoesNoBetter(code: ResponseCode) {
    script.ask("a.net")
    script.answer(script.first, with: .serverFailure)
    script.answer(script.second, with: code)
    #expect(script.heard() == ["SERVFAIL"])
  }

  @Test func aServerFailureWaitsOnlyUntilTheOtherHasStalled() {
    script.ask("a.net")
    script.answer(script.first, with: .serverFailure)
    script.wait(milliseconds: 1900)
    #expect(script.heard().isEmpty)
    script.wait(milliseconds: 200)
    #expect(script.heard() == ["SERVFAIL"])
  }

  @Test func aSlowLoserIsNotStalledButADeadOneIsFound() {
    script.ask("a.net")
    script.answer(script.second)
    script.wait(milliseconds: 2500)
    script.first.waiting.removeFirst()  // Its link has stopped listening for the lost query.
    script.answer(script.first)
    script.wait(milliseconds: 5000)
    #expect(script.first.resets == 0 && errors == 0 && script.first.names.contains("."))
    script.ask("b.net")
    script.answer(script.second)
    script.wait(milliseconds: 3100)
    #expect(script.first.upstream.isDown)
  }

  @Test func lateAnswersBreakARunOfFailures() {
    for index in 0..<4 {
      script.ask("failed\(index).net")
      script.fail(script.first, .query)
      script.ask("lost\(index).net")
      script.answer(script.second)
      script.answer(script.first)
    }
    #expect(!script.first.upstream.isDown && script.first.names.count == 8)
  }

  @Test func theLimitInFlightHolds() {
    let script = Script(servers: 2) {
      $0.strategy = .race
      $0.limits.inFlight = 4
    }
    for index in 0..<10 { script.ask("n\(index).net") }
    #expect(script.first.names.count == 4 && script.second.names.count == 4)
  }
}

@Test func oneUpstreamForbidsStaleAnswersForItsRouteWithoutChangingTheScope() {
  var upstreams = ["a", "b"].map {
    UpstreamSettings(name: $0, url: WebAddress(scheme: "tls", host: $0))
  }
  let before = upstreams.routes()[0]
  upstreams[1].servesStale = false
  let after = upstreams.routes()[0]
  #expect(before.servesStale && !after.servesStale)
  #expect(before.cacheScope == after.cacheScope && before.id == after.id)
}
