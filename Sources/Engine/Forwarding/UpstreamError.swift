import DNSWire
import Primitives

/// Why an upstream gave no usable answer.
package struct UpstreamError: Error {
  package enum Scope: Sendable {
    /// The server ended a working connection, as servers may. The query is simply sent again.
    case interruption
    /// The server is well, but declines this question.
    case question
    /// This query failed. Three in a row take the upstream down.
    case query
    /// The connection died. The upstream is down, but a new connection may work, so the query is
    /// sent again even where there is no other upstream.
    case connection
    /// No connection can be had. The upstream is down.
    case upstream
  }

  /// The `reason` label in the metrics.
  package var reason: String
  package var scope: Scope
  /// What clients are told.
  package var extendedError: ExtendedError
  /// What the log says: the cause and the remedy, and never a query's name.
  package var message: String
  /// What clients are told instead if every upstream of their route fails in a way that a captive
  /// portal would cause.
  package var portalHint: StaticString?

  package init(
    _ reason: String, _ scope: Scope, _ summary: StaticString,
    code: ExtendedError.Code = .networkError, message: String? = nil
  ) {
    self.reason = reason
    self.scope = scope
    extendedError = ExtendedError(code, summary)
    self.message = message ?? summary.description
  }

  package static var interrupted: Self {
    Self("interrupted", .interruption, "upstream closed the connection")
  }

  package static func malformed(_ cause: String) -> Self {
    Self(
      "malformed", .query, "upstream answer is malformed", code: .invalidData,
      message: "discarded an answer: \(cause)")
  }

  package static var timeout: Self {
    Self("timeout", .query, "upstream did not answer in time", code: .noReachableAuthority)
  }

  static func stalled(for length: Interval) -> Self { stalled("nothing has arrived for \(length)") }

  package static func stalled(_ cause: String) -> Self {
    Self(
      "stalled", .connection, "upstream is silent", code: .noReachableAuthority,
      message: "\(cause). Trying a new connection.")
  }

  static func declined(_ code: ResponseCode) -> Self {
    Self(
      code == .refused ? "refused" : "rcode", .question, "upstream declined the query",
      code: .noReachableAuthority, message: "answered \(code)")
  }

  static var loop: Self {
    Self(
      "loop", .upstream, "upstream forwards back to this proxy", code: .other,
      message: "forwarding loop: it sends queries back to pinion. "
        + "Give it another resolver, or take it out of upstreams.")
  }

  package static var noRoute: Self {
    Self("no_route", .query, "no upstream matches this name", code: .notAuthoritative)
  }

  package static var overloaded: Self {
    Self("overloaded", .query, "too many queries in flight", code: .other)
  }
}
