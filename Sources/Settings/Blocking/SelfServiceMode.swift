/// What a device may do about its own blocks at `/help`. The strictest comes first.
package enum SelfServiceMode: String, CaseIterable, Sendable {
  case off, ask, allow

  package static func strictest(of modes: [Self]) -> Self? { allCases.first(where: modes.contains) }
}

extension Settings {
  /// Whether `/help` may exist for any device.
  package var offersSelfService: Bool { wantsSelfService && selfServiceObstacle == nil }

  /// The mode of a client that is in these groups now. A group that gives none has no say, but
  /// unless it is additive, its clients do not get the mode under `blocking` either.
  package func selfServiceMode(inGroups names: [String]) -> SelfServiceMode {
    let own = groups.filter { names.contains($0.name) }
    let fallback = own.allSatisfy(\.isAdditive) ? blocking.selfService : .off
    return .strictest(of: own.compactMap(\.selfService)) ?? fallback
  }

  var selfServiceWarnings: [String] {
    guard wantsSelfService, let obstacle = selfServiceObstacle else { return [] }
    return [
      "self_service has no effect while \(obstacle), because /help shows each device its own "
        + "blocked names. Change one or the other."
    ]
  }

  private var wantsSelfService: Bool {
    blocking.selfService != .off || groups.contains { $0.selfService ?? .off != .off }
  }

  private var selfServiceObstacle: String? {
    if queryLog.mode == .off { return "query_log.mode is off" }
    let hides = queryLog.privacy == .hideNames || queryLog.privacy == .hideClients
    return hides ? "query_log.privacy is \(queryLog.privacy.rawValue)" : nil
  }
}
