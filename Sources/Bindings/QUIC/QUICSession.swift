import CQUIC
import Platform
import Primitives

/// A QUIC connection whose server has passed the trust policy: the only way to send a request.
package struct QUICSession {
  package let connection: QUICConnection
  /// The streams that the server allowed at first.
  package let initialStreams: Int
  /// How long the connection may be quiet and still take a request.
  private let usableIdleTime: Interval

  /// Only for `QUICConnection`, once it has the verdict.
  init(approved connection: QUICConnection) {
    self.connection = connection
    initialStreams = Int(clamping: ngtcp2_conn_get_streams_bidi_left(connection.pointer))
    let parameters = ngtcp2_conn_get_remote_transport_params(connection.pointer)
    let theirs = Interval(nanoseconds: Int(clamping: parameters?.pointee.max_idle_timeout ?? 0))
    let timeout = min(theirs > .zero ? theirs : .longest, QUICConnection.idleTimeout)
    usableIdleTime = timeout - min(timeout / 4, .seconds(1))
  }

  /// How many more streams the server allows, until it grants others.
  package var streamsLeft: Int {
    Int(clamping: ngtcp2_conn_get_streams_bidi_left(connection.pointer))
  }

  /// The streams that either side has yet to finish with.
  package var openStreams: Int { connection.exchanges.open.count }

  /// The bytes of the responses that have not been ended.
  package var responseBytes: Int { connection.exchanges.responseBytes }

  /// Whether the server has asked for no more requests.
  package var isGoingAway: Bool { connection.mapping.isGoingAway }

  /// Whether requests belong on another connection. An idle one ends without a word, so a request
  /// that came just too late would meet silence (RFC 9250 §5.5.2).
  package var isSpent: Bool {
    connection.hasFailed || isGoingAway
      || connection.loop.now - connection.lastHeard >= usableIdleTime
  }

  /// Sends what `fill` writes, on a new stream. Nil if it declines, or if the connection has just
  /// failed, which `onClose` then reports. There must be a stream left.
  package func start(_ fill: (inout ByteBuffer) -> Bool) -> QUICExchange? {
    let exchange = QUICExchange()
    guard fill(&exchange.request) else { return nil }
    connection.flushSoon()
    let status = ngtcp2_conn_open_bidi_stream(connection.pointer, &exchange.stream, nil)
    guard status == 0 else {
      connection.fail(with: QUICClosure(status: status))
      return nil
    }
    connection.exchanges.add(exchange)
    connection.attempt { () throws(ApplicationError) in try connection.mapping.submit(exchange) }
    return exchange
  }

  /// An exchange that has an outcome and has not been given out before.
  package func nextFinished() -> QUICExchange? { connection.exchanges.nextFinished() }

  /// Lets go of an exchange's response, and cancels its stream if that is not complete.
  package func end(_ exchange: QUICExchange) {
    connection.exchanges.discardResponse(of: exchange)
    guard exchange.outcome != .complete, connection.closure == nil else { return }
    exchange.outcome = .cancelled
    guard connection.exchanges.open[exchange.stream] != nil else { return }
    connection.attempt { () throws(ApplicationError) in
      try connection.mapping.abandon(exchange.stream)
    }
    _ = pinion_quic_shutdown_stream(connection.pointer, exchange.stream, connection.codes.cancelled)
    connection.flushSoon()
  }
}
