import DNSWire
import Forwarding
import FuzzTargets
import Primitives
import Resolution
import Settings
import Testing

/// The validator in the pipeline: the cache, stale answers and time-outs.
struct ValidatingResolverTests {
  let zones: SignedZones
  let script: Script
  let www = "www.nsec.tld"

  init() throws {
    zones = try SignedZones.shared.get()
    let anchor = try zones.anchor()
    script = Script {
      $0.dnssec.validates = true
      $0.dnssec.trustAnchors = [anchor]
    }
  }

  /// Answers all that is asked, and all that this leads to.
  private func answer(rounds: Int = 9, _ change: (inout UpstreamReply) -> Void = { _ in }) {
    for _ in 0..<rounds {
      for asked in exchange(&script.first.waiting, with: []) {
        var reply = zones.reply(to: asked.question)
        change(&reply)
        let message = reply.message(to: asked.question)
        script.first.upstream.received(message.span, for: asked.ticket, at: script.now)
      }
      script.settle()
    }
  }

  @Test func aStaleAnswerLosesAD() {
    script.ask(www, wantsDNSSEC: true)
    answer()
    script.wait(milliseconds: 301_000)
    script.ask(www, wantsDNSSEC: true)
    answer { $0 = UpstreamReply(.serverFailure) }
    let replies = script.takeReplies()
    #expect(replies.map { $0.header.flags.contains(.authenticData) } == [true, false])
    #expect(replies.map(\.answers.count) == [2, 2])
  }

  @Test func aForgeryIsNotHiddenByStaleDataAndKeepsItsCode() {
    script.ask(www)
    answer()
    script.wait(milliseconds: 301_000)
    script.ask(www)
    answer { $0.answers[0].records = [[192, 0, 2, 66]] }
    script.ask(www)
    #expect(script.heard() == ["192.0.2.1 300", "SERVFAIL error 6", "SERVFAIL error 13 error 6"])
  }

  @Test func whatAMatchDomainLeftUncheckedIsNotServedOnceItIsValidated() {
    let settings = script.resolver.policy.settings
    script.adopt(settings, routes: [".": [script.first], "nsec.tld": [script.first]])
    script.ask(www)
    answer { $0.answers[0].records = [[192, 0, 2, 66]] }
    script.adopt(settings, routes: [".": [script.first]])
    script.ask(www)
    answer()
    #expect(script.heard() == ["192.0.2.66 300", "192.0.2.1 300"])
  }

  @Test func theTimeoutCoversTheLookUpsToo() {
    script.ask(www)
    script.wait(milliseconds: 900)
    answer(rounds: 1)
    script.wait(milliseconds: 3000)
    #expect(script.heard().isEmpty)
    script.wait(milliseconds: 110)
    #expect(script.heard() == ["SERVFAIL error 22"])
  }

  @Test func aValidationInFlightStartsAgainUnderNewAnchors() throws {
    script.ask(www)
    answer(rounds: 1)
    var settings = Settings()
    settings.dnssec.validates = true
    script.adopt(settings, routes: [".": [script.first]])
    answer()
    #expect(script.heard() == ["SERVFAIL error 9"])
  }
}
