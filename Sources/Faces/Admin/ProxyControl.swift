import Configuration
import DNSWire
import Lists
import Primitives
import Resolution
import Settings
import Upstreams

/// The running proxy, as the admin listener sees it. Every call and completion is on the control loop.
package protocol ProxyControl: AnyObject {
  var settings: Settings { get }
  var policy: Policy { get }
  /// The lists are in force and the DNS ports are open.
  var isReady: Bool { get }
  var lists: ListManager { get }
  /// With the pins that a bundle has brought.
  var upstreamsInForce: [UpstreamSettings] { get }
  var events: ProxyEvents { get }

  /// Gathers one answer from each loop. Whatever was asked of the loops before has been done by then.
  func askResolvers<Answer: Sendable>(
    _ question: @escaping @Sendable (Resolver) -> Answer, completion: @escaping ([Answer]) -> Void)
  /// Asks the upstreams for a client's name, past the rules and the query log.
  func lookUpName(of address: IPAddress, completion: @escaping (String?) -> Void)
  func explain(_ question: Question, from client: ClientIdentity) -> Explanation
  func reload(completion: @escaping (Failure?) -> Void)
  func apply(_ overrides: Overrides)
  /// No resolvers close the portal.
  func setPortal(resolvers: [Endpoint], until: Instant)
}

/// What the control loop counts. The dictionaries are by the `result` label.
package struct ProxyEvents: Sendable {
  package var reloads: [String: Int]
  package var pinUpdates: [String: Int]
  package var networkChanges: Int

  package init(reloads: [String: Int], pinUpdates: [String: Int], networkChanges: Int) {
    self.reloads = reloads
    self.pinUpdates = pinUpdates
    self.networkChanges = networkChanges
  }
}

extension ProxyControl {
  /// The sum over all loops.
  func metrics(completion: @escaping (ResolverMetrics) -> Void) {
    askResolvers({ $0.metrics }) { completion($0.reduce(into: ResolverMetrics()) { $0.add($1) }) }
  }
}
