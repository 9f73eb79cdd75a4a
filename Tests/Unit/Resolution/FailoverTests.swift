import DNSWire
import Forwarding
import Primitives
import Resolution
import Settings
import Testing

@Suite struct FailoverTests {
  let script = Script(servers: 2) { $0.strategy = .ordered }

  @Test(arguments: [UpstreamError.Scope.query, .connection, .upstream])
  func aFailurePassesTheQueryOn(scope: UpstreamError.Scope) {
    script.ask("a.net")
    script.fail(script.first, scope)
    script.answer(script.second)
    #expect(script.heard() == ["192.0.2.2 300"])
  }

  @Test func refusedMovesOnButServerFailureIsAnAnswer() {
    script.ask("a.net")
    script.answer(script.first, with: .refused)
    script.answer(script.second)
    script.ask("bogus.net")
    script.answer(script.first, with: .serverFailure)
    #expect(script.heard() == ["192.0.2.2 300", "SERVFAIL"] && script.second.names == ["a.net"])
  }

  @Test func aServerFailureIsRememberedForThreeSeconds() {
    script.ask("bogus.net")
    script.answer(script.first, with: .serverFailure)
    script.wait(milliseconds: 2900)
    script.ask("bogus.net")
    #expect(script.heard() == ["SERVFAIL", "SERVFAIL error 13"] && script.first.names.count == 1)
    script.wait(milliseconds: 200)
    script.ask("bogus.net")
    #expect(script.first.names.count == 2)
  }

  @Test func aLateUpstreamIsJoinedByTheNextAndOneAnswerIsSent() {
    script.ask("a.net")
    script.wait(milliseconds: 490)
    #expect(script.second.names.isEmpty)
    script.wait(milliseconds: 20)
    script.answer(script.second)
    script.answer(script.first)
    #expect(script.heard() == ["192.0.2.2 300"])
  }

  @Test func anInterruptedQueryIsSentAgainWithoutPenalty() {
    script.ask("a.net")
    for _ in 0..<5 { script.fail(script.first, .interruption) }
    script.answer(script.first)
    #expect(script.heard() == ["192.0.2.1 300"] && script.second.names.isEmpty)
    #expect(script.resolver.metrics.upstreams[0].errors.isEmpty)
  }

  @Test func itTakesThreeFailedQueriesInARowToGoDown() {
    for (index, name) in ["a.net", "b.net", "c.net"].enumerated() {
      script.ask(name)
      script.fail(script.first, .query)
      script.answer(script.second)
      #expect(script.first.upstream.isDown == (index == 2))
    }
  }

  @Test func aDownUpstreamIsProbedOnlyWhileQueriesArriveAndThenReturns() {
    script.ask("a.net")
    script.fail(script.first, .upstream)
    script.answer(script.second)
    script.wait(milliseconds: 60_000)
    #expect(script.first.names == ["a.net"] && script.isIdle)
    script.ask("private.net")
    #expect(script.first.names == ["a.net", "."])
    script.answer(script.first)
    script.ask("b.net")
    #expect(script.first.names.last == "b.net")
  }

  @Test func whenAllLookDownOneIsStillTried() {
    script.ask("a.net")
    script.fail(script.first, .upstream)
    script.fail(script.second, .upstream)
    #expect(script.heard() == ["SERVFAIL error 23"])
    script.ask("b.net")
    script.answer(script.first)
    #expect(script.heard() == ["192.0.2.1 300"])
  }

  @Test func aChangeOfNetworkResendsAndForgetsPenalties() {
    script.ask("a.net")
    script.fail(script.first, .upstream)
    script.resolver.forwarder.resetConnections(at: script.now)
    script.settle()
    #expect(!script.first.upstream.isDown && script.second.names == ["a.net", "a.net"])
  }

  @Test func fastestSettlesOnTheFasterUpstream() {
    let script = Script(servers: 2)
    for index in 0..<100 {
      script.ask("n\(index).net")
      script.wait(milliseconds: 10)
      script.answer(script.second)
      script.wait(milliseconds: 70)
      script.answer(script.first)
    }
    #expect(script.heard().count == 100 && script.first.names.count <= 2)
  }

  @Test func aMatchedNameNeverLeavesItsGroup() {
    script.adopt(routes: [".": [script.first], "corp.net": [script.second]])
    script.ask("wiki.corp.net")
    script.fail(script.second, .upstream)
    #expect(script.heard() == ["SERVFAIL error 23"] && script.first.names.isEmpty)
  }

  @Test func aQueryFollowsItsNameToANewRoute() {
    script.ask("wiki.corp.net")
    script.adopt(routes: [".": [script.first], "corp.net": [script.second]])
    script.answer(script.first)
    script.answer(script.second)
    #expect(script.heard() == ["192.0.2.2 300"])
  }

}

@Suite struct StallTests {
  let script = Script()

  @Test func aSilentConnectionIsReplacedAfterTwoSeconds() {
    script.ask("a.net")
    script.wait(milliseconds: 1990)
    #expect(script.first.resets == 0)
    script.wait(milliseconds: 20)
    #expect(script.first.resets == 1)
    script.answer(script.first, only: "a.net")
    #expect(script.heard() == ["192.0.2.1 300"])
  }

  @Test func aSlowNameOnAQuietConnectionIsNotAStall() {
    script.ask("slow.net")
    for _ in 0..<39 {
      script.wait(milliseconds: 100)
      script.answer(script.first, only: ".")
    }
    script.answer(script.first, only: "slow.net")
    #expect(script.heard() == ["192.0.2.1 300"] && script.first.resets == 0)
  }

  @Test func silenceEndsInServerFailureAtTheTimeoutAndThenInSleep() {
    script.ask("a.net")
    script.wait(milliseconds: 3990)
    #expect(script.heard().isEmpty)
    script.wait(milliseconds: 20)
    #expect(script.heard() == ["SERVFAIL error 22"])
    script.wait(milliseconds: 10_000)
    #expect(script.isIdle)
  }

  @Test func aDatagramIsSentAgainWhenItIsLate() {
    script.first.isLossy = true
    script.ask("a.net")
    script.wait(milliseconds: 600)
    #expect(script.first.names == ["a.net", "a.net"])
  }

  @Test func beyondTheLimitQueriesFailAtOnceAndTheCacheStillAnswers() {
    let script = Script { $0.limits.inFlight = 2 }
    script.warm("known.net")
    for name in ["a.net", "b.net", "c.net", "known.net"] { script.ask(name) }
    #expect(script.heard() == ["SERVFAIL error 0", "192.0.2.1 300"])
  }

  @Test func aClientOverItsRateIsRefusedUntilItHasWaited() {
    let script = Script { $0.limits.clientRate = 2 }
    for _ in 0..<3 { script.ask("localhost") }
    script.ask("localhost", from: .loopbackVersion6)
    script.wait(milliseconds: 500)
    script.ask("localhost")
    #expect(script.heard().map { $0.hasPrefix("REFUSED") } == [false, false, true, false, false])
  }

  /// Whatever the upstreams do and whenever, each query gets exactly one reply within the timeout.
  @Test(arguments: 1...20 as ClosedRange<UInt64>)
  func everyQueryIsAnsweredOnce(seed: UInt64) {
    var random = SeededRandom(seed: seed)
    let script = Script(servers: 2) { $0.limits.inFlight = 12 }
    var asked = 0
    for _ in 0..<300 {
      let server = Bool.random(using: &random) ? script.first : script.second
      switch Int.random(in: 0..<12, using: &random) {
      case 0: script.answer(server, ttl: 1)
      case 1: script.answer(server, with: .random(using: &random) ? .refused : .serverFailure)
      case 2:
        let scopes: [UpstreamError.Scope] = [.interruption, .query, .connection, .upstream]
        script.fail(server, scopes[.random(in: 0..<4, using: &random)])
      case 3: script.adopt(routes: [".": [server]])
      case 4: script.adopt(routes: [".": [script.first, script.second], "n1.net": [server]])
      case 5, 6: script.wait(milliseconds: .random(in: 0...900, using: &random))
      default:
        script.ask("n\(Int.random(in: 0..<20, using: &random)).net")
        asked += 1
      }
    }
    script.wait(milliseconds: 4010)
    #expect(script.heard().count == asked && !script.resolver.hasWaitingClients)
  }
}
