import Primitives
import QUIC
import Testing

@Suite struct PeerSilenceTests {
  private func deadline(afterSendsAt times: [Int]) -> Interval? {
    var silence = PeerSilence()
    for time in times { silence.timerSent(at: Instant(sinceBoot: .milliseconds(time))) }
    return silence.deadline?.sinceBoot
  }

  @Test func aFewLostProbesAreNoDeath() { #expect(deadline(afterSendsAt: [0, 900, 2700]) == nil) }

  @Test func onASlowPathTheLastProbeHasTimeForItsReply() {
    #expect(deadline(afterSendsAt: [0, 500, 1500, 3500]) == .milliseconds(4000))
  }

  @Test func anOldAcknowledgementDoesNotShortenTheWait() {
    #expect(deadline(afterSendsAt: [0, 9000, 9050, 9150]) == .milliseconds(10_000))
  }
}
