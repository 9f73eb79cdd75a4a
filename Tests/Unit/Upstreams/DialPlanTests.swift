import Primitives
import Testing

@testable import Upstreams

@Suite struct DialPlanTests {
  private func addresses(_ text: String) -> [Endpoint] {
    text.split(separator: " ").compactMap { Endpoint($0, defaultPort: 853) }
  }

  @Test func familiesAlternateAndTheWinnerLeadsUntilItFails() {
    var plan = DialPlan()
    var random = SeededRandom(seed: 1)
    let all = addresses("10.0.0.1 10.0.0.2 10.0.0.3 fd00::1")
    plan.adopt(all)
    #expect(plan.order == addresses("10.0.0.1 fd00::1 10.0.0.2 10.0.0.3"))
    plan.connected(to: all[1])
    plan.adopt(addresses("10.0.0.9 10.0.0.1 10.0.0.2"))
    #expect(plan.order == addresses("10.0.0.2 10.0.0.1 10.0.0.9"))
    plan.failed(at: Instant(sinceBoot: .zero), using: &random)
    #expect(plan.order == addresses("10.0.0.1 10.0.0.9 10.0.0.2"))
  }

  @Test func theBackOffGrowsToASecondAndEndsWithAnAnswer() {
    var plan = DialPlan()
    var random = SeededRandom(seed: 1)
    let delays = (0..<40).compactMap { _ in
      plan.failed(at: Instant(sinceBoot: .zero), using: &random)
      return plan.notBefore?.sinceBoot.wholeMilliseconds
    }
    #expect((25...50).contains(delays[0]) && Set(delays).count > 20)
    #expect(delays.dropFirst(5).allSatisfy { (500...1000).contains($0) })
    plan.answered()
    #expect(plan.notBefore == nil)
  }
}
