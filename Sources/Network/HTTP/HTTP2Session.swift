import HTTPCodecs
import Platform
import Primitives

/// Serves HTTP/2 on one connection, many requests at a time. Releasing it closes the connection.
///
/// A client can hold one request's worth of unfinished requests and `responseBudget` of unread
/// responses in memory, each for no longer than `HTTPLimits.transfer`. Closing an idle
/// connection is left to its owner.
package final class HTTP2Session: HTTP2FramerDelegate {
  private final class Exchange {
    enum Phase { case receiving, answering, sending }

    var phase = Phase.receiving
    var deadline: Instant
    var request = HTTPRequest(method: "", target: "")
    var headLength = 0
    var unsent: ArraySlice<UInt8> = []
    var bodyLength = 0

    init(deadline: Instant) { self.deadline = deadline }
  }

  /// What RFC 9113 recommends at least, and what clients assume until they are told.
  private static let streamLimit = 100
  /// Eight of the largest DNS messages, or thousands of ordinary ones.
  private static let responseBudget = 512 << 10
  /// A browser cancels a few dozen look-ups when a page is left. Cancelled requests escape the
  /// stream limit, so a client that drops this many in one `cancellationWindow` is cut off.
  private static let cancellationLimit = 2 * streamLimit
  private static let cancellationWindow = Interval.seconds(5)
  /// How long a GOAWAY may take to leave.
  private static let lingerTime = Interval.seconds(1)

  /// The connection has closed, for whatever reason.
  package var onClose: () -> Void = {}
  /// A client was too slow, or sent too much.
  package var onLimit: () -> Void = {}
  /// Only requests count: pings do not keep a connection open.
  package private(set) var lastActive: Instant

  private let connection: Connection
  private let loop: EventLoop
  private let limits: HTTPLimits
  private let handler: HTTPHandler
  private lazy var framer = HTTP2Framer(
    delegate: self, streamLimit: Self.streamLimit, headLimit: limits.head)
  private lazy var deadline = Timer(on: loop) { [weak self] in self?.expire() }
  private var exchanges: [Int32: Exchange] = [:]
  private var requestBytes = 0
  private var responseBytes = 0
  private var cancellations: (count: Int, since: Instant)
  private var isFlushDue = false
  private var isClosing = false
  /// Whether nghttp2 is calling back, when it cannot be asked for frames.
  private var isReceiving = false

  /// Takes over the connection's callbacks, apart from `onOpen`, in which it may be made.
  package init(
    _ connection: Connection, on loop: EventLoop, limits: HTTPLimits = HTTPLimits(),
    handler: @escaping HTTPHandler
  ) {
    self.connection = connection
    self.loop = loop
    self.limits = limits
    self.handler = handler
    lastActive = loop.now
    cancellations = (0, loop.now)
    connection.onInput = { [weak self] bytes in
      self?.receive(bytes)
      return bytes.count
    }
    connection.onDrain = { [weak self] in self?.flush() }
    connection.onClose = { [weak self] _ in self?.close() }
    scheduleFlush()
  }

  deinit { connection.close() }

  /// Whether the handler has a request that it has not answered yet.
  package var isAnswering: Bool { exchanges.values.contains { $0.phase == .answering } }

  /// The memory of unfinished requests and unread responses, with a kilobyte for each one's state.
  package var bufferedBytes: Int { requestBytes * 2 + responseBytes + exchanges.count * 1024 }
  /// The memory of nghttp2's session, as measured.
  package var stateBytes: Int { 24 << 10 }

  /// Call just before closing the connection. A GOAWAY tells the client that requests it sent in the
  /// meantime were not handled, and so are safe to send again. It leaves now or not at all.
  package func sayGoodbye() {
    guard !isClosing else { return }
    isClosing = true
    guard !isReceiving else { return }
    framer.terminate(.noError)
    sendFrames()
  }

  private func receive(_ bytes: Span<UInt8>) {
    guard !isClosing else { return }
    isReceiving = true
    let isSound = framer.receive(bytes)
    isReceiving = false
    if !isSound { goAway(.protocolError) }
    scheduleFlush()
  }

  // What the framer reports.

  package func begin(_ stream: Int32) {
    guard !isClosing else { return }
    lastActive = loop.now
    exchanges[stream] = Exchange(deadline: loop.now + limits.transfer)
    deadline.arm(noLaterThan: loop.now + limits.transfer)
  }

  package func receiveField(_ name: String, _ value: String, on stream: Int32) {
    guard let exchange = exchanges[stream], exchange.phase == .receiving else { return }
    // As RFC 9113 §6.5.2 counts it.
    let length = name.utf8.count + value.utf8.count + 32
    guard exchange.headLength + length <= limits.head else {
      let reason = "the head is larger than the limit of \(limits.head) bytes"
      return refuse(stream, .error(name == ":path" ? 414 : 431, reason))
    }
    guard admit(length, on: stream) else { return }
    exchange.headLength += length
    switch name {
    case ":method": exchange.request.method = value
    case ":path": exchange.request.target = value
    case ":authority": exchange.request.headers.add("host", value)
    case ":scheme": break
    default: exchange.request.headers.add(name, value)
    }
  }

  package func receiveBody(_ bytes: Span<UInt8>, on stream: Int32) {
    guard let exchange = exchanges[stream], exchange.phase == .receiving else { return }
    guard exchange.request.body.count + bytes.count <= limits.body else {
      return refuse(
        stream, .error(413, "the body is larger than the limit of \(limits.body) bytes"))
    }
    if admit(bytes.count, on: stream) { exchange.request.body.append(bytes) }
  }

  package func endRequest(on stream: Int32) {
    guard !isClosing, let exchange = exchanges[stream], exchange.phase == .receiving else { return }
    let request = takeRequest(of: exchange)
    let withBody = request.method != "HEAD"
    handler(request) { [weak self] in self?.respond($0, withBody: withBody, on: stream) }
  }

  package func takeBody(upTo room: Int, on stream: Int32) -> (
    bytes: ArraySlice<UInt8>, isLast: Bool
  ) {
    guard let exchange = exchanges[stream] else { return ([], true) }
    let part = exchange.unsent.prefix(room)
    exchange.unsent.removeFirst(part.count)
    guard exchange.unsent.isEmpty else { return (part, false) }
    // A slice keeps all of its array, so a body counts in full until its last part has left.
    exchange.unsent = []
    responseBytes -= exchange.bodyLength
    exchange.bodyLength = 0
    return (part, true)
  }

  package func end(_ stream: Int32, wasCancelled: Bool) {
    guard let exchange = exchanges.removeValue(forKey: stream) else { return }
    if wasCancelled || exchange.phase != .sending { noteCancellation() }
    _ = takeRequest(of: exchange)
    responseBytes -= exchange.bodyLength
    lastActive = loop.now
  }

  private func admit(_ count: Int, on stream: Int32) -> Bool {
    guard requestBytes + count <= limits.head + limits.body else {
      refuse(stream, .error(429, "too many unfinished requests on this connection"))
      return false
    }
    requestBytes += count
    return true
  }

  private func takeRequest(of exchange: Exchange) -> HTTPRequest {
    requestBytes -= exchange.headLength + exchange.request.body.count
    exchange.headLength = 0
    exchange.phase = .answering
    return Swift.exchange(&exchange.request, with: HTTPRequest(method: "", target: ""))
  }

  /// The rest of the request is read and dropped, so that the client gets to see why.
  private func refuse(_ stream: Int32, _ response: HTTPResponse) {
    guard let exchange = exchanges[stream] else { return }
    onLimit()
    respond(response, withBody: takeRequest(of: exchange).method != "HEAD", on: stream)
  }

  private func respond(_ response: HTTPResponse, withBody: Bool, on stream: Int32) {
    guard !isClosing, let exchange = exchanges[stream], exchange.phase == .answering else { return }
    exchange.phase = .sending
    lastActive = loop.now
    exchange.deadline = loop.now + limits.transfer
    deadline.arm(noLaterThan: exchange.deadline)
    scheduleFlush()
    guard responseBytes + response.body.count <= Self.responseBudget else {
      onLimit()
      return framer.reset(stream)
    }
    if withBody { exchange.unsent = response.body[...] }
    exchange.bodyLength = exchange.unsent.count
    responseBytes += exchange.bodyLength
    framer.submit(
      status: response.status, headers: response.headers.fields, contentLength: response.body.count,
      withBody: !exchange.unsent.isEmpty, on: stream)
  }

  private func noteCancellation() {
    if loop.now - cancellations.since > Self.cancellationWindow { cancellations = (0, loop.now) }
    cancellations.count += 1
    if cancellations.count > Self.cancellationLimit { goAway(.enhanceYourCalm) }
  }

  /// nghttp2 cannot frame from inside its own callbacks.
  private func scheduleFlush() {
    guard !isFlushDue else { return }
    isFlushDue = true
    loop.afterEvents { [weak self] in
      self?.isFlushDue = false
      self?.flush()
    }
  }

  private func flush() {
    sendFrames()
    connection.isReadingPaused = connection.unsentCount > 0
    connection.onActivity()
    guard framer.isFinished else { return }
    deadline.arm(noLaterThan: loop.now + Self.lingerTime)
    isClosing = true
    connection.finish()
  }

  /// Frames until the socket is full. Each response ends its TLS record, as it does with other
  /// servers: some clients, such as dnsperf 2.10, lose all but the first response in a record.
  private func sendFrames() {
    var record = ByteBuffer()
    while connection.isOpen, connection.unsentCount == 0 {
      record.removeAll()
      framer.appendOutput(to: &record)
      if record.isEmpty { return }
      var sent = 0
      if case .moved(let count) = connection.stream.write(record.span) { sent = count }
      // The connection sends what is left when it can, or meets the same error and reports it.
      if sent < record.count { connection.write(record.span.extracting(droppingFirst: sent)) }
    }
  }

  private func expire() {
    guard !isClosing else { return close() }
    let transfers = exchanges.values.filter { $0.phase != .answering }
    guard let next = transfers.map(\.deadline).min() else { return }
    if next > loop.now { deadline.arm(at: next) } else { goAway(.enhanceYourCalm) }
  }

  private func goAway(_ reason: HTTP2Framer.ErrorCode) {
    guard !isClosing else { return }
    isClosing = true
    if reason == .enhanceYourCalm { onLimit() }
    framer.terminate(reason)
    deadline.arm(after: Self.lingerTime)
    scheduleFlush()
  }

  private func close() {
    isClosing = true
    deadline.cancel()
    connection.close()
    exchange(&onClose, with: {})()
  }
}
