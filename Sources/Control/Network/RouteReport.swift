import DNSWire
import Forwarding
import Primitives
import Resolution
import Settings

/// Where some names go at this moment and why, for `status` and the API.
package struct RouteReport: JSONConvertible {
  /// A split-routing list has many thousands.
  private static let domainLimit = 100

  private let route: Route
  private let reason: String?

  /// The configured routes, without the portal's.
  package static func all(under policy: Policy) -> [RouteReport] {
    let upstreams = policy.settings.upstreams
    let named = Dictionary(upstreams.map { ($0.name, $0) }) { first, _ in first }
    return policy.routes.filter { !$0.isLocalNetwork }.map { route in
      let names = route.upstreams.isEmpty ? route.candidates : route.upstreams
      let reasons = names.compactMap { named[$0]?.reason(on: route) }
      return RouteReport(
        route: route, reason: reasons.isEmpty ? nil : reasons.joined(separator: "; "))
    }
  }

  package var json: JSON {
    let state = !route.upstreams.isEmpty ? "in_force" : route.passesOn ? "next" : "fails"
    let domains = route.domains.filter { !$0.isRoot }
    return [
      "domains": domains.prefix(Self.domainLimit).map(\.description),
      "domain_count": domains.count, "group": route.group, "state": state,
      "upstreams": route.upstreams, "reason": reason,
    ]
  }
}

extension UpstreamSettings {
  fileprivate func reason(on route: Route) -> String? {
    let isWithheld = isInForce && route.domains.first.map(isWithholding) == true
    return isWithheld
      ? "\(name): its interface no longer claims these" : conditionsReason.map { "\(name): \($0)" }
  }

  private func isWithholding(_ domain: CompactName) -> Bool {
    networkMatch?.withheld.contains(domain) == true
  }
}
