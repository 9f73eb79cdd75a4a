import DNSWire
import Primitives

/// The one way to get a question answered by upstreams. `Forwarder` is the real thing, and a
/// validator is another handle that wraps it.
package protocol DNSHandle: AnyObject {
  /// Asks on a route. Throws `noRoute` if that is no longer in force.
  ///
  /// Unless this throws, `completion` runs exactly once, and never inside this call. It may ask again.
  func ask(
    _ question: @_addressable Question, options: QueryOptions, route: Route.ID, at now: Instant,
    completion: @escaping (Response) -> Void
  ) throws(UpstreamError)

  /// Whether every upstream of the route has been failing.
  func isDown(route: Route.ID) -> Bool
}

/// How asking ended.
package struct Response {
  package var result: Result<Answer, UpstreamError>
  /// The index of the upstream that answered, or that failed last.
  package var upstream: Int?
  package var time: Instant
}
