import DNSWire
import Primitives
import Resolution

/// The query loops, as the controller sees them. Every call and completion is on the control loop.
package protocol QueryLoops: AnyObject {
  /// Calls `completion` once every loop has taken the configuration up.
  func publish(_ configuration: LoopConfiguration, completion: @escaping () -> Void)
  /// Gathers one answer from each loop.
  func askResolvers<Answer: Sendable>(
    _ question: @escaping @Sendable (Resolver) -> Answer, completion: @escaping ([Answer]) -> Void)
  /// Calls `completion` once every loop has shown that it still runs.
  func ping(completion: @escaping () -> Void)
  /// Asks the upstreams, past the rules and the query log.
  func lookUp(_ question: Question, completion: @escaping (Message?) -> Void)
  /// Takes a question the way that a client's would go, and says what happened.
  func explain(
    _ question: Question, from client: ClientIdentity, assumingSelfService: Bool,
    completion: @escaping (Explanation) -> Void)
  /// Replaces connections to upstreams: all, or those that are down or now take another way.
  func resetConnections(isEverywhere: Bool)
}

extension QueryLoops {
  /// The sum over all loops.
  package func metrics(completion: @escaping (ResolverMetrics) -> Void) {
    askResolvers({ $0.metrics }) { completion($0.reduce(into: ResolverMetrics()) { $0.add($1) }) }
  }
}
