import DNSWire
import Filtering
import Primitives

/// Everything that decides what happens to a query. A change makes a new value, which every loop
/// takes in one step.
package struct Policy: Sendable {
  package var settings: ResolverSettings
  package var filter: Filter
  package var overrides = Overrides()
  /// Nil while the query log is off.
  package var logging: LogPrivacy?
  package let routing: Routing
  package let zone: LocalZone
  let rateLimiter: RateLimiter?

  package init(_ settings: ResolverSettings, routing: Routing, filter: Filter = .empty) {
    self.settings = settings
    self.filter = filter
    self.routing = routing
    zone = LocalZone(
      settings.records + routing.routes.compactMap { routing.loopProbe(below: $0.domain) })
    rateLimiter = RateLimiter(rate: settings.limits.clientRate)
  }
}

/// What a decision needs to know about the world. It is asked only when a rule depends on it.
package protocol HostState: AnyObject {
  var wallTime: Timestamp { get }
  /// Since Monday 00:00, in local time.
  var minuteOfWeek: Int { get }
  func hardwareAddress(of address: IPAddress) -> HardwareAddress?
}
