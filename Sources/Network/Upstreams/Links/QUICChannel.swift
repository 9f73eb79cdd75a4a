import DNSWire
import Forwarding
import Primitives
import QUIC

/// One verified QUIC connection and the queries on it, as DoQ or as DoH.
final class QUICChannel {
  private struct ActiveQuery {
    let exchange: QUICExchange
    let ticket: Ticket
    let started: Instant
    /// How many queries went before it.
    let number: Int
  }

  /// A query that nobody waits for is left this long, since its answer is a sign of life.
  static var grace: Interval { .seconds(1) }

  let session: QUICSession
  private(set) var hasAnswered = false
  private unowned let upstream: Upstream
  /// Whether a message follows two bytes of length, as over DoQ.
  private let isFramed: Bool
  private var active: [Int64: ActiveQuery] = [:]
  private var startedCount = 0

  init(_ session: QUICSession, for upstream: Upstream, isFramed: Bool) {
    self.session = session
    self.upstream = upstream
    self.isFramed = isFramed
  }

  var isIdle: Bool { active.isEmpty }
  var tickets: [Ticket] { active.values.map(\.ticket) }

  /// Whether the server has granted streams beyond those that it allowed at first.
  var hasBeenGrantedMore: Bool { startedCount + session.streamsLeft > session.initialStreams }

  /// Whether three quarters of the first streams are used up. Servers that grant more do so by half.
  var isRunningOut: Bool {
    session.streamsLeft + session.openStreams <= session.initialStreams / 4
  }

  /// The streams from the oldest that is open to the newest, which is how some servers count.
  var breadth: Int {
    max(
      session.openStreams, startedCount - (active.values.lazy.map(\.number).min() ?? startedCount))
  }

  /// The part of that which counts against the narrowest window.
  func span(at now: Instant) -> Int {
    StreamWindow.span(
      of: active.values.lazy.map { ($0.number, $0.started) }, next: startedCount, at: now)
  }

  /// Sends the ticket's query if it is still wanted, with ID 0 (RFC 9250 §4.2.1, RFC 8484 §4.1).
  /// False if the connection has failed instead.
  func send(_ ticket: Ticket, at now: Instant) -> Bool {
    var isWanted = false
    let exchange = session.start { request in
      if isFramed { request.append(bigEndian: UInt16(0)) }
      isWanted = upstream.appendQuery(for: ticket, id: 0, isPadded: true, to: &request, at: now)
      if isFramed { request.store(bigEndian: UInt16(truncatingIfNeeded: request.count - 2), at: 0) }
      return isWanted
    }
    guard let exchange else { return !isWanted }
    active[exchange.stream] = ActiveQuery(
      exchange: exchange, ticket: ticket, started: now, number: startedCount)
    startedCount += 1
    return true
  }

  /// Reports the queries that have ended. Returns those that the server has left for another
  /// connection.
  func collect(at now: Instant) -> [Ticket] {
    var turnedAway: [Ticket] = []
    while let exchange = session.nextFinished() {
      guard let ticket = active.removeValue(forKey: exchange.stream)?.ticket else { continue }
      switch exchange.outcome {
      case .complete, .tooLarge: report(exchange, for: ticket, at: now)
      case .reset(let code): upstream.failed([ticket], with: .streamReset(code: code), at: now)
      case .turnedAway, .cancelled, nil: turnedAway.append(ticket)
      }
      session.end(exchange)
    }
    shedResponses(at: now)
    return turnedAway
  }

  func cancelUnwanted(at now: Instant) {
    for query in active.values
    where now - query.started >= Self.grace && !upstream.isWanted(query.ticket) {
      cancel(query)
    }
  }

  private func cancel(_ query: ActiveQuery) {
    active[query.exchange.stream] = nil
    session.end(query.exchange)
  }

  private func report(_ exchange: QUICExchange, for ticket: Ticket, at now: Instant) {
    hasAnswered = true
    let head = exchange.head
    if let head, let error = UpstreamError(status: head.status, hasMediaType: head.hasMediaType) {
      return upstream.failed([ticket], with: error, at: now)
    }
    exchange.withResponse { response in
      let message = response.extracting(droppingFirst: isFramed ? 2 : 0)
      if exchange.outcome == .tooLarge || message.count > UInt16.max {
        upstream.failed([ticket], with: .tooLarge, at: now)
      } else if isFramed, let flaw = Self.flaw(inFrame: response) {
        upstream.failed([ticket], with: .malformed(flaw), at: now)
      } else {
        upstream.received(message, age: head?.age ?? 0, for: ticket, at: now)
      }
    }
  }

  /// RFC 9250 §4.3.3.
  private static func flaw(inFrame frame: Span<UInt8>) -> String? {
    guard frame.count >= 4, Int(frame.uint16(at: 0)) == frame.count - 2 else {
      return "its stream does not hold exactly one message"
    }
    return frame.uint16(at: 2) == 0 ? nil : "its ID is not 0"
  }

  /// Gives up the largest unfinished responses while together they are over the limit.
  private func shedResponses(at now: Instant) {
    while session.responseBytes > unfinishedResponseLimit,
      let largest = active.values.max(by: { $0.exchange.responseSize < $1.exchange.responseSize })
    {
      cancel(largest)
      upstream.failed([largest.ticket], with: .tooMuchAtOnce, at: now)
    }
  }
}

extension UpstreamError {
  fileprivate static func streamReset(code: UInt64) -> Self {
    Self(
      "stream_reset", .query, "upstream gave the query up",
      message: "reset a query's stream with error 0x\(String(code, radix: 16))")
  }
}
