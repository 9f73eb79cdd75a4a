import Primitives

/// One request and its response, on a stream of their own.
package final class QUICExchange {
  package enum Outcome: Equatable {
    case complete
    /// The response passed the size of the largest DNS message.
    case tooLarge
    /// The server gave the stream up, with this error code.
    case reset(code: UInt64)
    /// The server is going away, and has not looked at the request.
    case turnedAway
    case cancelled
  }

  /// What the head of an HTTP response says.
  package struct Head {
    package var status = 0
    package var hasMediaType = false
    /// The seconds that the response has spent in HTTP caches (RFC 8484 §5.1).
    package var age: UInt32 = 0
  }

  /// The largest DNS message, after DoQ's two bytes of length.
  static var responseLimit: Int { 2 + 65535 }

  @exclusivity(unchecked) package internal(set) var stream: Int64 = -1
  /// Nil until it has ended.
  @exclusivity(unchecked) package internal(set) var outcome: Outcome?
  /// Nil over DoQ.
  @exclusivity(unchecked) package internal(set) var head: Head?
  /// ngtcp2 keeps pointers into it, so it must stay as it is until the stream has closed.
  var request = ByteBuffer(capacity: 130)
  var response = ByteBuffer()
  @exclusivity(unchecked) var sentCount = 0
  @exclusivity(unchecked) var isBlocked = false

  package var responseSize: Int { response.count }

  package func withResponse(_ use: (Span<UInt8>) -> Void) { response.lend(use) }

  var requestStart: UnsafeMutablePointer<UInt8>? {
    request.lend { $0.withUnsafeBufferPointer { UnsafeMutablePointer(mutating: $0.baseAddress) } }
  }
}

/// The exchanges of one connection whose streams are open, and those that have just ended.
final class ExchangeTable {
  /// What an exchange holds beside its response: itself, a padded query and its places in tables.
  private static var exchangeBytes: Int { 640 }

  @exclusivity(unchecked) private(set) var open: [Int64: QUICExchange] = [:]
  @exclusivity(unchecked) private(set) var responseBytes = 0
  @exclusivity(unchecked) private var finished = Queue<QUICExchange>()

  /// A buffer that grows by doubling may be half empty.
  var footprint: Int { open.count * Self.exchangeBytes + 2 * responseBytes }

  func add(_ exchange: QUICExchange) { open[exchange.stream] = exchange }

  func receive(_ bytes: UnsafeBufferPointer<UInt8>, for exchange: QUICExchange) {
    guard exchange.outcome == nil else { return }
    guard exchange.response.count + bytes.count <= QUICExchange.responseLimit else {
      return finish(exchange, as: .tooLarge)
    }
    exchange.response.append(bytes.span)
    responseBytes += bytes.count
  }

  /// The first outcome stands.
  func finish(_ exchange: QUICExchange?, as outcome: QUICExchange.Outcome) {
    guard let exchange, exchange.outcome == nil else { return }
    exchange.outcome = outcome
    finished.append(exchange)
  }

  func nextFinished() -> QUICExchange? { finished.popFirst() }

  func discardResponse(of exchange: QUICExchange) {
    responseBytes -= exchange.response.count
    exchange.response.removeAll(keepingUpTo: 512)
  }

  func close(_ stream: Int64, code: UInt64) {
    finish(open.removeValue(forKey: stream), as: .reset(code: code))
  }
}

/// First in, first out, in storage that is used again.
struct Queue<Element> {
  private var front: [Element] = []
  private var back: [Element] = []

  mutating func append(_ element: Element) { back.append(element) }

  mutating func first() -> Element? {
    if front.isEmpty {
      back.reverse()
      swap(&front, &back)
    }
    return front.last
  }

  mutating func popFirst() -> Element? { first() == nil ? nil : front.removeLast() }
}
