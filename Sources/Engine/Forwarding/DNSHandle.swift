import DNSWire
import Primitives

/// The one way to get a question answered by upstreams. `Forwarder` is the real thing, and a
/// validator is another handle that wraps it.
package protocol DNSHandle: AnyObject {
  /// Asks on a route. Throws `noRoute` if that is no longer in force.
  ///
  /// Unless this throws, `completion` runs exactly once, and never inside this call. It may ask again.
  func ask(
    _ question: @_addressable Question, options: QueryOptions, route: Route.ID, priority: Priority,
    at now: Instant,
    completion: @escaping (Response) -> Void
  ) throws(UpstreamError)

  /// Whether every upstream of the route has been failing.
  func isDown(route: Route.ID) -> Bool
}

/// Which queries go first when a link cannot send them all.
package enum Priority: Int, Comparable, Sendable {
  /// Tells whether the link works at all.
  case probe
  case normal
  /// From a client that has many more waiting on this route.
  case bulk

  package static func < (one: Priority, other: Priority) -> Bool { one.rawValue < other.rawValue }
}

/// How asking ended.
package struct Response {
  package var result: Result<Answer, UpstreamError>
  /// The index of the upstream that answered, or that failed last.
  package var upstream: Int?
  package var time: Instant
  /// Whether the result is a validator's SERVFAIL for an answer that failed.
  package var isBogus: Bool

  package init(
    result: Result<Answer, UpstreamError>, upstream: Int?, time: Instant, isBogus: Bool = false
  ) {
    self.result = result
    self.upstream = upstream
    self.time = time
    self.isBogus = isBogus
  }
}
