import Primitives
import Settings

/// The upstreams of one route, and the choice among them.
final class UpstreamGroup {
  /// At most one query in this many goes to a slower upstream, to learn whether it still is.
  private static var explorationSpacing: Int { 20 }

  let members: [Upstream]
  let route: Route.ID

  private let strategy: Strategy
  private var queriesSinceExploration = 0
  /// The index of the member whose turn is next, under `spread`.
  private var turn = 0

  init(_ members: [Upstream], of route: Route.ID, strategy: Strategy) {
    self.members = members
    self.route = route
    self.strategy = strategy
  }

  var isDown: Bool { members.allSatisfy(\.health.isDown) }
  var suggestsPortal: Bool { members.allSatisfy(\.metrics.suggestsPortal) }

  /// The upstream for a new query.
  func first(at now: Instant) -> Upstream? {
    if strategy == .spread, let next = nextInTurn() { return next }
    queriesSinceExploration += 1
    if strategy == .fastest, queriesSinceExploration >= Self.explorationSpacing {
      queriesSinceExploration = 0
      let neglected = members.first { !$0.health.isDown && $0.health.isMeasurementOld(at: now) }
      if let neglected { return neglected }
    }
    return best(at: now) { _ in true }
  }

  /// The best that is up, or when all look down the least bad: they may only look so.
  func best(at now: Instant, among isEligible: (Upstream) -> Bool) -> Upstream? {
    var best: Upstream?
    for candidate in members where !candidate.isLooping && isEligible(candidate) {
      if best.map({ isBetter(candidate.health, than: $0.health, at: now) }) ?? true {
        best = candidate
      }
    }
    return best
  }

  private func nextInTurn() -> Upstream? {
    for _ in members.indices {
      let member = members[turn]
      turn = (turn + 1) % members.count
      if member.isUsable { return member }
    }
    return nil
  }

  private func isBetter(_ one: UpstreamHealth, than other: UpstreamHealth, at now: Instant) -> Bool
  {
    if one.isDown || other.isDown { return one.consecutiveFailures < other.consecutiveFailures }
    return strategy == .fastest && one.cost(at: now) < other.cost(at: now)
  }
}
