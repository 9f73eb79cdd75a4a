import HTTPCodecs
import Platform
import Primitives

/// Serves HTTP/1.1 on one connection, a request at a time. Releasing it closes the connection.
///
/// Nothing is read while a response is being made or sent, so a client can hold at most one request
/// and one response in memory, and each for no longer than `HTTPLimits.transfer`.
package final class HTTP1Session {
  private enum Phase { case idle, receiving, answering, sending, closing }

  /// How long a refused client may go on sending. Closing at once would reset the connection, and
  /// the client would never see why.
  private static let lingerTime = Interval.seconds(1)

  /// The connection has closed, for whatever reason.
  package var onClose: () -> Void = {}
  /// A client was too slow, or sent too much.
  package var onLimit: () -> Void = {}
  package private(set) var lastActive: Instant

  private let connection: Connection
  private let loop: EventLoop
  private let limits: HTTPLimits
  private let handler: HTTPHandler
  private let parser: HTTP1Parser
  private var phase = Phase.receiving
  private var keepsAlive = true
  private lazy var deadline = Timer(on: loop) { [weak self] in self?.expire() }

  /// Takes over the connection's callbacks, apart from `onOpen`, in which it may be made.
  package init(
    _ connection: Connection, on loop: EventLoop, limits: HTTPLimits = HTTPLimits(),
    handler: @escaping HTTPHandler
  ) {
    self.connection = connection
    self.loop = loop
    self.limits = limits
    self.handler = handler
    parser = HTTP1Parser(.request, headLimit: limits.head, bodyLimit: limits.body)
    lastActive = loop.now
    connection.onInput = { [weak self] in self?.receive($0) ?? $0.count }
    connection.onInputEnd = { [weak connection] in connection?.finish() }
    connection.onDrain = { [weak self] in self?.drained() }
    connection.onClose = { [weak self] _ in self?.close() }
    deadline.arm(after: limits.transfer)
  }

  deinit { connection.close() }

  /// Whether the handler has a request that it has not answered yet.
  package var isAnswering: Bool { phase == .answering }

  /// The memory that an unfinished request holds.
  package var bufferedBytes: Int { parser.bufferedBytes }
  package var stateBytes: Int { 2048 }

  private func receive(_ bytes: Span<UInt8>) -> Int {
    if phase == .closing { return bytes.count }
    if phase == .idle { enter(.receiving, for: limits.transfer) }
    let (used, outcome) = parser.read(bytes)
    switch outcome {
    case .incomplete:
      if parser.expectsContinue {
        parser.expectsContinue = false
        connection.write { $0.append("HTTP/1.1 100 Continue\r\n\r\n") }
      }
    case .complete(let message): answer(message)
    case .refused(let status, let reason):
      if status != 400 { onLimit() }
      keepsAlive = false
      write(.error(status, reason), withBody: true)
      enter(.closing, for: Self.lingerTime)
      return bytes.count
    }
    return used
  }

  private func answer(_ message: HTTP1Parser.Message) {
    keepsAlive = message.keepsAlive
    connection.isReadingPaused = true
    enter(.answering, for: limits.idle)
    let request = HTTPRequest(
      method: message.method, target: message.target, headers: HTTPHeaders(message.fields),
      body: message.body)
    let withBody = message.method != "HEAD"
    handler(request) { [weak self] response in
      guard let self, phase == .answering else { return }
      write(response, withBody: withBody)
      enter(.sending, for: limits.transfer)
      if !keepsAlive { connection.finish() }
    }
  }

  private func write(_ response: HTTPResponse, withBody: Bool) {
    var headers = response.headers
    // These two statuses never have a body, nor a length of their own (RFC 9110 §8.6).
    if response.status != 204, response.status != 304 {
      headers.add("content-length", String(response.body.count))
    }
    headers.add("connection", keepsAlive ? "keep-alive" : "close")
    let phrase = HTTP1Parser.reasonPhrase(of: response.status)
    connection.write { output in
      output.append("HTTP/1.1 \(response.status) \(phrase)\r\n\(headers.text)\r\n")
      if withBody { output.append(response.body.span) }
    }
  }

  private func drained() {
    if phase == .closing { connection.stream.shutDown() }
    guard phase == .sending else { return }
    enter(.idle, for: limits.idle)
    connection.isReadingPaused = false
  }

  private func enter(_ next: Phase, for limit: Interval) {
    phase = next
    lastActive = loop.now
    deadline.arm(after: limit)
  }

  private func expire() {
    if phase == .receiving || phase == .sending { onLimit() }
    close()
  }

  private func close() {
    phase = .closing
    deadline.cancel()
    connection.close()
    exchange(&onClose, with: {})()
  }
}
