import CNGHTTP2
import Primitives

/// Hears what a framer reads, and supplies the bodies that it writes.
package protocol HTTP2FramerDelegate: AnyObject {
  func begin(_ stream: Int32)
  func receiveField(_ name: String, _ value: String, on stream: Int32)
  func receiveBody(_ bytes: Span<UInt8>, on stream: Int32)
  func endRequest(on stream: Int32)
  /// The next part of a response's body, and whether it is the last.
  func takeBody(upTo room: Int, on stream: Int32) -> (bytes: ArraySlice<UInt8>, isLast: Bool)
  func end(_ stream: Int32, wasCancelled: Bool)
}

/// nghttp2's server side: turns bytes into calls on a session, and responses into bytes.
package final class HTTP2Framer {
  /// The error codes of RFC 9113 §7 that a GOAWAY carries here.
  package enum ErrorCode: UInt32 {
    case noError = 0
    case protocolError = 1
    case enhanceYourCalm = 11
  }

  /// nghttp2's session. Without memory for one, the connection ends at once.
  private var state: OpaquePointer?

  fileprivate unowned let delegate: any HTTP2FramerDelegate

  /// The delegate owns the framer.
  package init(delegate: any HTTP2FramerDelegate, streamLimit: Int, headLimit: Int) {
    self.delegate = delegate
    var callbacks: OpaquePointer?
    var options: OpaquePointer?
    defer {
      nghttp2_session_callbacks_del(callbacks)
      nghttp2_option_del(options)
    }
    guard nghttp2_session_callbacks_new(&callbacks) == 0, nghttp2_option_new(&options) == 0 else {
      return
    }
    Self.fill(callbacks)
    // They are kept only for priorities, which answers of one packet have no use for.
    nghttp2_option_set_no_closed_streams(options, 1)
    // Responses repeat a handful of fields. Each entry costs far more memory than it counts for.
    nghttp2_option_set_max_deflate_dynamic_table_size(options, 512)
    let owner = Unmanaged.passUnretained(self).toOpaque()
    guard nghttp2_session_server_new2(&state, callbacks, owner, options) == 0 else {
      state = nil
      return
    }
    let settings = [
      (NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, streamLimit),
      (NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, headLimit),
    ].map { nghttp2_settings_entry(settings_id: Int32($0.rawValue), value: UInt32(clamping: $1)) }
    nghttp2_submit_settings(state, 0, settings, settings.count)
  }

  deinit { nghttp2_session_del(state) }

  /// Whether both sides are done, and everything has been framed.
  package var isFinished: Bool {
    state == nil
      || (nghttp2_session_want_read(state) == 0 && nghttp2_session_want_write(state) == 0)
  }

  /// Reads frames, and returns false if the connection is beyond repair.
  package func receive(_ bytes: Span<UInt8>) -> Bool {
    state != nil
      && bytes.withUnsafeBufferPointer { nghttp2_session_mem_recv(state, $0.baseAddress, $0.count) }
        >= 0
  }

  /// Appends the frames that are due, up to and including the first that carries a body.
  package func appendOutput(to output: inout ByteBuffer) {
    var start: UnsafePointer<UInt8>?
    while state != nil, case let count = nghttp2_session_mem_send(state, &start),
      count > 0
    {
      output.append(Span(_unsafeElements: UnsafeBufferPointer(start: start, count: count)))
      // The type is the fourth byte of a frame's head (RFC 9113 §4.1).
      if count > 3, start?[3] == UInt8(NGHTTP2_DATA.rawValue) { return }
    }
  }

  /// The body is fetched from the session as flow control allows.
  package func submit(
    status: Int, headers: [HTTPField], contentLength: Int, withBody: Bool, on stream: Int32
  ) {
    // nghttp2 takes pointers, so all the text goes into one array, which they are aimed at last.
    var fields: [nghttp2_nv] = []
    var text: [UInt8] = []
    fields.reserveCapacity(2 + headers.count)
    text.reserveCapacity(128)
    func add(_ name: String, _ value: String) {
      text += name.utf8
      text += value.utf8
      fields.append(
        .init(name: nil, value: nil, namelen: name.utf8.count, valuelen: value.utf8.count, flags: 0)
      )
    }
    add(":status", String(status))
    add("content-length", String(contentLength))
    for field in headers { add(field.name, field.value) }
    text.withUnsafeMutableBufferPointer { text in
      var cursor = text.baseAddress
      for index in fields.indices {
        fields[index].name = cursor
        fields[index].value = cursor?.advanced(by: fields[index].namelen)
        cursor = fields[index].value?.advanced(by: fields[index].valuelen)
      }
      withUnsafePointer(to: Self.bodyProvider) {
        _ = nghttp2_submit_response(state, stream, fields, fields.count, withBody ? $0 : nil)
      }
    }
  }

  package func reset(_ stream: Int32) {
    nghttp2_submit_rst_stream(state, 0, stream, ErrorCode.enhanceYourCalm.rawValue)
  }

  /// Queues a GOAWAY, after which nothing is sent or read.
  package func terminate(_ reason: ErrorCode) {
    if state != nil { nghttp2_session_terminate_session(state, reason.rawValue) }
  }

  private static var bodyProvider: nghttp2_data_provider {
    nghttp2_data_provider(source: nghttp2_data_source()) {
      _, stream, target, room, flags, _, owner in
      guard let (part, isLast) = session(owner)?.takeBody(upTo: room, on: stream) else { return 0 }
      _ = UnsafeMutableBufferPointer(start: target, count: room).update(fromContentsOf: part)
      if isLast { flags?.pointee |= NGHTTP2_DATA_FLAG_EOF.rawValue }
      return part.count
    }
  }

  private static func fill(_ callbacks: OpaquePointer?) {
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks) { _, frame, owner in
      if let frame, frame.opensRequest { session(owner)?.begin(frame.pointee.hd.stream_id) }
      return 0
    }
    nghttp2_session_callbacks_set_on_header_callback(callbacks) {
      _, frame, name, nameLength, value, valueLength, _, owner in
      guard let frame, frame.opensRequest else { return 0 }
      session(owner)?.receiveField(
        text(name, nameLength), text(value, valueLength), on: frame.pointee.hd.stream_id)
      return 0
    }
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks) {
      _, _, stream, start, count, owner in
      let bytes = UnsafeBufferPointer(start: start, count: count)
      session(owner)?.receiveBody(Span(_unsafeElements: bytes), on: stream)
      return 0
    }
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks) { _, frame, owner in
      if let frame, frame.endsRequest { session(owner)?.endRequest(on: frame.pointee.hd.stream_id) }
      return 0
    }
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks) { _, stream, code, owner in
      session(owner)?.end(stream, wasCancelled: code != NGHTTP2_NO_ERROR.rawValue)
      return 0
    }
  }
}

private func session(_ owner: UnsafeMutableRawPointer?) -> (any HTTP2FramerDelegate)? {
  owner.map { Unmanaged<HTTP2Framer>.fromOpaque($0).takeUnretainedValue().delegate }
}

private func text(_ start: UnsafePointer<UInt8>?, _ count: Int) -> String {
  String(decoding: UnsafeBufferPointer(start: start, count: count), as: UTF8.self)
}

extension UnsafePointer<nghttp2_frame> {
  /// As against trailers.
  fileprivate var opensRequest: Bool {
    pointee.hd.type == NGHTTP2_HEADERS.rawValue && pointee.headers.cat == NGHTTP2_HCAT_REQUEST
  }

  fileprivate var endsRequest: Bool {
    let type = UInt32(pointee.hd.type)
    let flags = UInt32(pointee.hd.flags)
    return (type == NGHTTP2_HEADERS.rawValue || type == NGHTTP2_DATA.rawValue)
      && flags & NGHTTP2_FLAG_END_STREAM.rawValue != 0
  }
}
