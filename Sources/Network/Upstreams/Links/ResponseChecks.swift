import DNSWire
import Forwarding
import Platform

// What the links that give each query a request of its own have in common.

/// RFC 8484 §6.
var dnsMediaType: String { "application/dns-message" }
/// The most that a connection's unfinished responses may hold: sixteen of the largest.
var unfinishedResponseLimit: Int { 1 << 20 }

extension UpstreamError {
  /// Why an HTTP response with this head is not an answer.
  init?(status: Int, hasMediaType: Bool) {
    if status != 200 {
      self.init(
        "http_status", .query, "upstream answered with an HTTP error",
        message: "answered with HTTP status \(status)"
          + (status == 404 ? ". Check the URL's path, which is usually /dns-query." : ""))
    } else if !hasMediaType {
      self.init(
        "media_type", .query, "upstream answer is not DNS", code: .invalidData,
        message: "the response is not \(dnsMediaType). Check the URL.")
    } else {
      return nil
    }
  }

  static var tooLarge: Self { .malformed("it is over 65,535 bytes") }

  static var tooMuchAtOnce: Self {
    Self(
      "oversized", .question, "upstream sent too much at once",
      message: "its unfinished answers passed \(unfinishedResponseLimit >> 20) MiB, "
        + "so the largest was dropped.")
  }
}

extension MemoryBudget {
  /// Requests that a link may start however much of the budget other upstreams hold. The rest wait
  /// in its backlog while that is spent.
  private static var reservedRequests: Int { 8 }

  /// The lowest priority that may start a request, on a link that has `active` of them.
  func lowestPriorityWithRoom(beside active: Int) -> Priority {
    if active < Self.reservedRequests || hasRoomForUpstream(isBulk: true) { return .bulk }
    return hasRoomForUpstream(isBulk: false) ? .normal : .probe
  }
}
