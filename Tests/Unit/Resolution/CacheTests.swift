import DNSWire
import Forwarding
import FuzzTargets
import Primitives
import Resolution
import Settings
import Testing

@Suite struct CacheTests {
  let script = Script()

  @Test func identicalQueriesShareOneUpstreamQueryButDNSSECOnesDoNot() {
    for name in ["a.net", "A.NET", "a.net"] { script.ask(name) }
    script.ask("a.net", wantsDNSSEC: true)
    script.answer(script.first)
    #expect(script.heard().count == 4 && script.first.names.count == 2)
  }

  @Test func aTTLAgesAndThenExpires() {
    let script = Script { $0.cache.prefetch = false }
    script.warm("a.net", ttl: 100)
    script.wait(milliseconds: 99_500)
    script.ask("a.net")
    #expect(script.first.names.count == 1)
    script.wait(milliseconds: 500)
    script.ask("a.net")
    #expect(script.heard() == ["192.0.2.1 1"] && script.first.names.count == 2)
  }

  @Test func aHitInTheLastTenthRefreshesTheEntryOnce() {
    script.warm("a.net", ttl: 100)
    script.wait(milliseconds: 89_000)
    script.ask("a.net")
    #expect(script.first.names.count == 1)
    script.wait(milliseconds: 2000)
    script.ask("a.net")
    script.ask("a.net")
    script.answer(script.first, ttl: 100)
    script.ask("a.net")
    #expect(script.heard().last == "192.0.2.1 100" && script.first.names.count == 2)
  }

  @Test func aNegativeAnswerLastsForItsSOAsMinimumAndNotAtAllWithoutOne() {
    script.ask("gone.net")
    script.answer(
      script.first, with: .nameError, authorities: [MessageBuilder.soa(ttl: 900, minimum: 60)])
    script.wait(milliseconds: 50_000)
    script.ask("gone.net")
    #expect(script.first.names.count == 1)
    script.wait(milliseconds: 10_000)
    script.ask("gone.net")
    script.answer(script.first, with: .nameError)
    script.ask("gone.net")
    #expect(script.first.names.count == 3)
  }

  @Test func anAnswerToAnotherQuestionIsNeitherPassedOnNorKept() {
    script.ask("a.net")
    script.answer(script.first) { $0.name = "b.net" }
    #expect(script.heard() == ["SERVFAIL error 24"] && script.resolver.metrics.cacheEntries == 0)
  }

  @Test(arguments: 1...5 as ClosedRange<UInt64>)
  func itKeepsWhatANaiveLeastRecentlyUsedListKeeps(seed: UInt64) {
    var random = SeededRandom(seed: seed)
    script.warm("n100.net")
    let cost = script.resolver.metrics.cacheBytes
    let room = 25
    let script = Script { $0.cache.size = cost * room + cost / 2 }
    var model: [String] = []
    for _ in 0..<1500 {
      let name = "n\(Int.random(in: 100..<160, using: &random)).net"
      let wasKept = model.contains(name)
      model.removeAll { $0 == name }
      if Int.random(in: 0..<10, using: &random) == 0 {
        #expect(script.resolver.flushCache(Name(name)) == (wasKept ? 1 : 0))
        continue
      }
      script.ask(name)
      #expect(script.first.waiting.isEmpty == wasKept)
      script.answer(script.first)
      model = model.suffix(room - 1) + [name]
      #expect(script.resolver.metrics.cacheBytes == model.count * cost)
    }
  }

  @Test func onlyNamesWhoseRouteChangedLeaveOnAReload() {
    script.warm("a.net")
    script.warm("wiki.corp.net")
    script.adopt(routes: [".": [script.first], "corp.net": [script.second]])
    script.ask("a.net")
    script.ask("wiki.corp.net")
    #expect(script.heard().count == 1 && script.second.names == ["wiki.corp.net"])
  }

  @Test func aSnapshotAgesWhileItIsAwayAndIsRefusedWhenDamaged() {
    script.warm("a.net")
    script.wait(milliseconds: 20_000)
    let file = CacheSnapshot.file(
      of: script.resolver.cacheEntries(at: script.now), savedAt: script.wallTime)
    let bytes = Array(file.span)
    let later = Script()
    later.wait(milliseconds: 120_000)
    for index in bytes.indices {
      var damaged = bytes
      damaged[index] ^= 1
      let isRestored = later.resolver.restoreCache(from: damaged.span, at: later.now)
      #expect(!isRestored)
    }
    let isRestored = later.resolver.restoreCache(from: bytes.span, at: later.now)
    later.ask("a.net")
    #expect(isRestored && later.heard() == ["192.0.2.1 179"], "a saved age is rounded up")
  }
}

@Suite struct StaleTests {
  let script = Script()

  init() {
    script.warm("a.net", ttl: 10)
    script.wait(milliseconds: 11_000)
  }

  @Test func aPromptUpstreamIsPreferred() {
    script.ask("a.net")
    script.wait(milliseconds: 1700)
    script.answer(script.first, only: "a.net")
    #expect(script.heard() == ["192.0.2.1 300"])
  }

  @Test func aSlowUpstreamIsBridgedAndItsAnswerStillKept() {
    script.ask("a.net")
    script.wait(milliseconds: 1810)
    #expect(script.heard() == ["192.0.2.1 30 error 3"])
    script.answer(script.first, only: "a.net")
    script.ask("a.net")
    #expect(script.heard() == ["192.0.2.1 300"])
  }

  @Test func inAKnownOutageNobodyWaits() {
    script.ask("a.net")
    script.fail(script.first, .upstream)
    script.ask("a.net")
    #expect(script.heard() == ["192.0.2.1 30 error 3", "192.0.2.1 30 error 3"])
  }

  @Test func aServerFailureLeavesTheOldAnswerInPlace() {
    script.ask("a.net")
    script.answer(script.first, with: .serverFailure)
    #expect(script.heard() == ["192.0.2.1 30 error 3"])
  }

  @Test func nothingIsServedPastTheLimit() {
    script.wait(milliseconds: 24 * 3600 * 1000)
    script.ask("a.net")
    script.fail(script.first, .upstream)
    #expect(script.heard() == ["SERVFAIL error 23"])
  }
}
