import CQUIC
import Primitives

/// HTTP/3 (RFC 9114) through nghttp3, for POST requests to one URL.
///
/// Neither side gets a dynamic QPACK table, so that one lost packet holds up no other response.
final class HTTP3Mapping: StreamMapping {
  private static var headLimit: UInt64 { 16 << 10 }

  private(set) var isGoingAway = false
  private var session: OpaquePointer?
  private let exchanges: ExchangeTable
  private let allocator: CountingAllocator
  private let mediaType: [UInt8]
  /// The fields of every request. The last is its length, whose value changes.
  private var fields: [nghttp3_nv] = []
  private var texts: [UnsafeMutableBufferPointer<UInt8>] = []

  init(
    _ exchanges: ExchangeTable, to url: WebAddress, mediaType: String, allocator: CountingAllocator
  ) throws(Failure) {
    self.exchanges = exchanges
    self.allocator = allocator
    self.mediaType = Array(mediaType.utf8)
    let host = url.address.map { ZonedAddress($0).bracketed } ?? url.host
    let head = [
      (":method", "POST"), (":scheme", "https"),
      (":authority", url.port == 443 ? host : "\(host):\(url.port)"), (":path", url.path),
      ("content-type", mediaType), ("accept", mediaType), ("content-length", ""),
    ]
    fields = head.map { name, value in
      nghttp3_nv(
        name: keep(name), value: keep(value), namelen: name.utf8.count, valuelen: value.utf8.count,
        flags: UInt8(NGHTTP3_NV_FLAG_NO_COPY_NAME | NGHTTP3_NV_FLAG_NO_COPY_VALUE))
    }
    var settings = nghttp3_settings()
    nghttp3_settings_default_versioned(NGHTTP3_SETTINGS_VERSION, &settings)
    settings.max_field_section_size = Self.headLimit
    settings.qpack_encoder_max_dtable_capacity = 0
    var callbacks = Self.callbacks
    let status = nghttp3_conn_client_new_versioned(
      &session, NGHTTP3_CALLBACKS_VERSION, &callbacks, NGHTTP3_SETTINGS_VERSION, &settings,
      allocator.forHTTP3, Unmanaged.passUnretained(self).toOpaque())
    do { try check(status) } catch { throw Failure("cannot start \(error.text)") }
  }

  deinit {
    nghttp3_conn_del(session)
    for text in texts { text.deallocate() }
  }

  func start(opening openStream: () -> Int64?) throws(ApplicationError) {
    guard let control = openStream(), let encoder = openStream(), let decoder = openStream() else {
      throw ApplicationError(
        code: UInt64(NGHTTP3_H3_GENERAL_PROTOCOL_ERROR),
        text: "the server allows too few streams for HTTP/3")
    }
    try check(nghttp3_conn_bind_control_stream(session, control))
    try check(nghttp3_conn_bind_qpack_streams(session, encoder, decoder))
  }

  func submit(_ exchange: QUICExchange) throws(ApplicationError) {
    exchange.head = QUICExchange.Head()
    var reader = nghttp3_data_reader { _, _, vectors, _, flags, _, pointer in
      guard let exchange = HTTP3Mapping.exchange(at: pointer) else { return 0 }
      vectors?.pointee = nghttp3_vec(base: exchange.requestStart, len: exchange.request.count)
      flags?.pointee |= UInt32(NGHTTP3_DATA_FLAG_EOF)
      return 1
    }
    var length = String(exchange.request.count)
    let status = length.withUTF8 { digits in
      let last = fields.count - 1
      pinion_http3_lend_value(&fields[last], digits.baseAddress, digits.count)
      return nghttp3_conn_submit_request(
        session, exchange.stream, fields, fields.count, &reader,
        Unmanaged.passUnretained(exchange).toOpaque())
    }
    try check(status)
  }

  func nextOutput(into vectors: UnsafeMutablePointer<ngtcp2_vec>) throws(ApplicationError)
    -> StreamOutput
  {
    var stream: Int64 = -1
    var isFinal: Int32 = 0
    let count = vectors.withMemoryRebound(to: nghttp3_vec.self, capacity: StreamOutput.vectorLimit)
    {
      nghttp3_conn_writev_stream(session, &stream, &isFinal, $0, StreamOutput.vectorLimit)
    }
    try check(count)
    return StreamOutput(stream: stream, vectorCount: count, isFinal: isFinal != 0)
  }

  func noteSent(_ count: Int, on stream: Int64) throws(ApplicationError) {
    try check(nghttp3_conn_add_write_offset(session, stream, count))
  }

  func noteAcknowledged(_ count: UInt64, on stream: Int64) throws(ApplicationError) {
    try check(nghttp3_conn_add_ack_offset(session, stream, count))
  }

  func block(_ stream: Int64) { nghttp3_conn_block_stream(session, stream) }

  func unblock(_ stream: Int64) throws(ApplicationError) {
    try check(nghttp3_conn_unblock_stream(session, stream))
  }

  func receive(_ bytes: UnsafeBufferPointer<UInt8>, on stream: Int64, isFinal: Bool)
    throws(ApplicationError)
  {
    try check(
      nghttp3_conn_read_stream(session, stream, bytes.baseAddress, bytes.count, isFinal ? 1 : 0))
  }

  /// A rejected request belongs on another connection (RFC 9114 §4.1.1). The GOAWAY that explains
  /// it may come later, since it is on another stream.
  func noteReset(of stream: Int64, code: UInt64) throws(ApplicationError) {
    let isRejected = code == NGHTTP3_H3_REQUEST_REJECTED
    if isRejected { isGoingAway = true }
    exchanges.finish(exchanges.open[stream], as: isRejected ? .turnedAway : .reset(code: code))
    try abandon(stream)
  }

  func abandon(_ stream: Int64) throws(ApplicationError) {
    try check(nghttp3_conn_shutdown_stream_read(session, stream))
  }

  func close(_ stream: Int64, code: UInt64) throws(ApplicationError) {
    let status = nghttp3_conn_close_stream(session, stream, code)
    if status != NGHTTP3_ERR_STREAM_NOT_FOUND { try check(status) }
  }

  private func check(_ status: some SignedInteger) throws(ApplicationError) {
    guard status < 0 else { return }
    let error = Int32(clamping: status)
    throw ApplicationError(
      code: nghttp3_err_infer_quic_app_error_code(error),
      text: "HTTP/3: \(String(cString: nghttp3_strerror(error)))")
  }

  /// A copy that lasts as long as the session.
  private func keep(_ text: String) -> UnsafeMutablePointer<UInt8>? {
    let copy = UnsafeMutableBufferPointer<UInt8>.allocate(capacity: text.utf8.count)
    _ = copy.initialize(from: text.utf8)
    texts.append(copy)
    return copy.baseAddress
  }
}

extension HTTP3Mapping {
  private static var callbacks: nghttp3_callbacks {
    var callbacks = nghttp3_callbacks()
    callbacks.recv_header = { _, _, token, _, value, _, mapping, pointer in
      let text = nghttp3_rcbuf_get_buf(value)
      guard let exchange = HTTP3Mapping.exchange(at: pointer) else { return 0 }
      HTTP3Mapping.at(mapping).read(text, ofField: token, for: exchange)
      return 0
    }
    callbacks.recv_data = { _, _, start, count, mapping, pointer in
      guard let exchange = HTTP3Mapping.exchange(at: pointer) else { return 0 }
      let bytes = UnsafeBufferPointer(start: start, count: count)
      HTTP3Mapping.at(mapping).exchanges.receive(bytes, for: exchange)
      return 0
    }
    callbacks.end_stream = { _, _, mapping, pointer in
      HTTP3Mapping.at(mapping).exchanges.finish(HTTP3Mapping.exchange(at: pointer), as: .complete)
      return 0
    }
    callbacks.shutdown = { _, firstIgnored, mapping in
      HTTP3Mapping.at(mapping).goAway(from: firstIgnored)
      return 0
    }
    return callbacks
  }

  private static func at(_ pointer: UnsafeMutableRawPointer!) -> HTTP3Mapping {
    Unmanaged.fromOpaque(pointer).takeUnretainedValue()
  }

  private static func exchange(at pointer: UnsafeMutableRawPointer?) -> QUICExchange? {
    pointer.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  private func read(_ text: nghttp3_vec, ofField token: Int32, for exchange: QUICExchange) {
    let value = UnsafeBufferPointer(start: text.base, count: text.len)
    var number: UInt32 { UInt32(String(decoding: value, as: UTF8.self)) ?? .max }
    switch nghttp3_qpack_token(UInt32(bitPattern: token)) {
    // It comes first, and again after an interim response.
    case NGHTTP3_QPACK_TOKEN__STATUS: exchange.head = QUICExchange.Head(status: Int(number))
    case NGHTTP3_QPACK_TOKEN_AGE: exchange.head?.age = value.allSatisfy(\.isDigit) ? number : 0
    case NGHTTP3_QPACK_TOKEN_CONTENT_TYPE:
      let type = value.prefix { $0 != UInt8(ascii: ";") && $0 != UInt8(ascii: " ") }
      exchange.head?.hasMediaType = type.lazy.map(\.lowercased).elementsEqual(mediaType)
    default: break
    }
  }

  /// RFC 9114 §5.2.
  private func goAway(from firstIgnored: Int64) {
    isGoingAway = true
    for (stream, exchange) in exchanges.open where stream >= firstIgnored {
      exchanges.finish(exchange, as: .turnedAway)
    }
  }
}
