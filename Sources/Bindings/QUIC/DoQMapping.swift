import CQUIC
import Primitives

/// DoQ's use of streams (RFC 9250 §4.2): each side writes its bytes, and ends the stream.
final class DoQMapping: StreamMapping {
  private let exchanges: ExchangeTable
  @exclusivity(unchecked) private var unsent = Queue<QUICExchange>()

  init(_ exchanges: ExchangeTable) { self.exchanges = exchanges }

  var isGoingAway: Bool { false }

  func submit(_ exchange: QUICExchange) { unsent.append(exchange) }

  func nextOutput(into vectors: UnsafeMutablePointer<ngtcp2_vec>) -> StreamOutput {
    while let exchange = unsent.first() {
      let left = exchange.request.count - exchange.sentCount
      if left > 0, exchange.outcome == nil {
        let start = exchange.requestStart?.advanced(by: exchange.sentCount)
        vectors.pointee = ngtcp2_vec(base: start, len: left)
        return StreamOutput(stream: exchange.stream, vectorCount: 1, isFinal: true)
      }
      _ = unsent.popFirst()
    }
    return StreamOutput()
  }

  func noteSent(_ count: Int, on _: Int64) { unsent.first()?.sentCount += count }

  func block(_: Int64) { unsent.popFirst()?.isBlocked = true }

  func unblock(_ stream: Int64) {
    guard let exchange = exchanges.open[stream], exchange.isBlocked else { return }
    exchange.isBlocked = false
    unsent.append(exchange)
  }

  func receive(_ bytes: UnsafeBufferPointer<UInt8>, on stream: Int64, isFinal: Bool) {
    guard let exchange = exchanges.open[stream] else { return }
    exchanges.receive(bytes, for: exchange)
    if isFinal { exchanges.finish(exchange, as: .complete) }
  }

  func noteReset(of stream: Int64, code: UInt64) {
    exchanges.finish(exchanges.open[stream], as: .reset(code: code))
  }

  // DoQ has no streams of its own, and keeps nothing beside the exchanges.
  func start(opening _: () -> Int64?) {}
  func noteAcknowledged(_: UInt64, on _: Int64) {}
  func abandon(_: Int64) {}
  func close(_: Int64, code _: UInt64) {}
}
