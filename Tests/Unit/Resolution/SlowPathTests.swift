import DNSWire
import Forwarding
import Primitives
import Resolution
import Settings
import Testing

@Suite struct SlowPathTests {
  private let script = Script { $0.timeout = .seconds(20) }

  private var isUp: Bool { script.resolver.metrics.upstreams[0].isUp }

  @Test func theWaitForAnAnswerDoublesUntilASlowPathWorks() {
    script.ask("a.net")
    script.wait(milliseconds: 2010)
    #expect(script.first.resets == 1)
    script.wait(milliseconds: 3900)
    script.answer(script.first)
    script.ask("b.net")
    script.wait(milliseconds: 3900)
    script.answer(script.first)
    #expect(script.heard() == ["192.0.2.1 300", "192.0.2.1 300"] && script.first.resets == 1)
  }

  @Test func theWaitShrinksAgainOnceAnswersAreQuick() {
    script.ask("a.net")
    script.wait(milliseconds: 2010)
    script.answer(script.first)
    script.warm("b.net")
    script.ask("c.net")
    script.wait(milliseconds: 2010)
    #expect(script.first.resets == 2)
  }

  @Test func anUpstreamThatDeclinesSomeQuestionsButNotAProbeStaysUp() {
    for number in 0..<3 {
      script.ask("n\(number).net")
      script.answer(script.first, with: .refused)
    }
    #expect(isUp && script.first.names.last == ".")
    script.answer(script.first)
    script.ask("n3.net")
    script.answer(script.first, with: .notImplemented)
    #expect(isUp)
  }

  @Test func anUpstreamThatDeclinesTheProbeTooIsDown() {
    for number in 0..<3 {
      script.ask("n\(number).net")
      script.answer(script.first, with: .refused)
    }
    script.answer(script.first, with: .refused)
    #expect(!isUp)
  }
}
