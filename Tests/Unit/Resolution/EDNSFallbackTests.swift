import DNSWire
import Forwarding
import Primitives
import Testing

@Suite struct EDNSFallbackTests {
  let script = Script()

  init() { script.openPortal(for: .minutes(30), routes: [".": [script.first]]) }

  private var waitingHaveEDNS: [Bool] { script.router.waiting.map(\.hasEDNS) }

  @Test(arguments: [ResponseCode.formatError, .notImplemented])
  func aRejectionIsRememberedForAMinute(code: ResponseCode) {
    script.ask("a.net")
    script.answer(script.router, with: code)
    #expect(waitingHaveEDNS == [false])
    script.answer(script.router)
    #expect(script.heard() == ["192.0.2.2 1"])
    script.wait(milliseconds: 59_000)
    script.ask("b.net")
    #expect(waitingHaveEDNS == [false])
    script.answer(script.router)
    script.wait(milliseconds: 2000)
    script.ask("c.net")
    #expect(waitingHaveEDNS == [true])
  }

  @Test func aQuestionThatIsRejectedEitherWayTeachesNothing() {
    script.ask("a.net")
    script.answer(script.router, with: .formatError)
    script.answer(script.router, with: .formatError)
    #expect(script.heard() == ["SERVFAIL error 22"])
    script.ask("b.net")
    #expect(waitingHaveEDNS == [true])
  }

  @Test func aQueryForSignaturesStillTriesEDNSAndItsAnswerRestoresIt() {
    script.ask("a.net")
    script.answer(script.router, with: .formatError)
    script.answer(script.router)
    script.ask("b.net", wantsDNSSEC: true)
    #expect(waitingHaveEDNS == [true])
    script.answer(script.router)
    script.ask("c.net")
    #expect(waitingHaveEDNS == [true])
  }

  @Test func anEncryptedUpstreamKeepsEDNS() {
    let script = Script()
    script.ask("a.net")
    script.answer(script.first, with: .formatError)
    #expect(script.heard() == ["SERVFAIL error 22"] && script.first.names == ["a.net"])
  }
}
