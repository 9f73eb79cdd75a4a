import CHTTPParser
import Primitives

/// Reads HTTP/1 messages, one at a time, with http_parser.
package final class HTTP1Parser {
  package enum Kind { case request, response }

  package struct Message {
    package var method = ""
    package var target = ""
    package var status = 0
    package var fields: [HTTPField] = []
    package var body: [UInt8] = []
    package var keepsAlive = false
  }

  package enum Outcome {
    case incomplete
    case complete(Message)
    /// The status that says why, and the reason. The parser is of no further use.
    case refused(Int, String)
  }

  /// Whether the head has asked for `100 Continue`. The session clears it once that is sent.
  package var expectsContinue = false

  private let headLimit: Int
  private let bodyLimit: Int
  private let state = UnsafeMutablePointer<http_parser>.allocate(capacity: 1)
  private var outcome = Outcome.incomplete
  private var message = Message()
  private var target: [UInt8] = []
  private var name: [UInt8] = []
  /// The field's value, once all of its name has arrived.
  private var value: [UInt8]?
  private var headLength = 0

  package init(_ kind: Kind, headLimit: Int, bodyLimit: Int) {
    self.headLimit = headLimit
    self.bodyLimit = bodyLimit
    http_parser_init(state, kind == .request ? HTTP_REQUEST : HTTP_RESPONSE)
    state.pointee.data = Unmanaged.passUnretained(self).toOpaque()
  }

  deinit { state.deallocate() }

  /// The memory that an unfinished message holds.
  package var bufferedBytes: Int { headLength * 2 + message.body.capacity }

  /// The words that go with a status, such as "Not Found".
  package static func reasonPhrase(of status: Int) -> String {
    String(cString: http_status_str(http_status(UInt32(clamping: status))))
  }

  /// Stops at the end of a message, and says how much it used. No bytes means the end of input.
  package func read(_ bytes: Span<UInt8>) -> (used: Int, outcome: Outcome) {
    var callbacks = Self.callbacks
    let used = bytes.withUnsafeBytes {
      http_parser_execute(
        state, &callbacks, $0.baseAddress?.assumingMemoryBound(to: CChar.self), $0.count)
    }
    let error = http_errno(state.pointee.http_errno)
    if error == HPE_PAUSED {
      http_parser_pause(state, 0)
    } else if error != HPE_OK, case .incomplete = outcome {
      outcome = .refused(400, "not valid HTTP: \(String(cString: http_errno_description(error)))")
    }
    return (used, exchange(&outcome, with: .incomplete))
  }

  private static var callbacks: http_parser_settings {
    var settings = http_parser_settings()
    settings.on_url = { state, start, count in
      HTTP1Parser.step(state) { $0.readTarget(UnsafeRawBufferPointer(start: start, count: count)) }
    }
    settings.on_header_field = { state, start, count in
      HTTP1Parser.step(state) { $0.readName(UnsafeRawBufferPointer(start: start, count: count)) }
    }
    settings.on_header_value = { state, start, count in
      HTTP1Parser.step(state) { $0.readValue(UnsafeRawBufferPointer(start: start, count: count)) }
    }
    settings.on_body = { state, start, count in
      HTTP1Parser.step(state) { $0.readBody(UnsafeRawBufferPointer(start: start, count: count)) }
    }
    settings.on_headers_complete = { state in HTTP1Parser.step(state) { $0.endHead() } }
    settings.on_message_complete = { state in HTTP1Parser.step(state) { $0.endMessage() } }
    return settings
  }

  private static func step(
    _ state: UnsafeMutablePointer<http_parser>?, _ action: (HTTP1Parser) -> Void
  ) -> Int32 {
    guard let owner = state?.pointee.data else { return -1 }
    let parser = Unmanaged<HTTP1Parser>.fromOpaque(owner).takeUnretainedValue()
    action(parser)
    if case .refused = parser.outcome { return -1 }
    return 0
  }

  private func readTarget(_ bytes: UnsafeRawBufferPointer) {
    if admitHead(bytes.count, else: 414) { target += bytes }
  }

  private func readName(_ bytes: UnsafeRawBufferPointer) {
    endField()
    if admitHead(bytes.count, else: 431) { name += bytes }
  }

  private func readValue(_ bytes: UnsafeRawBufferPointer) {
    guard admitHead(bytes.count, else: 431) else { return }
    if value?.append(contentsOf: bytes) == nil { value = Array(bytes) }
  }

  private func admitHead(_ count: Int, else status: Int) -> Bool {
    headLength += count
    if headLength <= headLimit { return true }
    outcome = .refused(status, "the head is larger than the limit of \(headLimit) bytes")
    return false
  }

  private func endField() {
    guard let value = value.take() else { return }
    let name = String(decoding: exchange(&name, with: []), as: UTF8.self)
    message.fields.append(HTTPField(name, String(decoding: value, as: UTF8.self).trimmed))
    // What a field costs beyond its text, as HTTP/2 counts it (RFC 9113 §6.5.2).
    headLength += 32
  }

  private func endHead() {
    endField()
    message.method = String(cString: http_method_str(http_method(state.pointee.method)))
    message.target = String(decoding: exchange(&target, with: []), as: UTF8.self)
    message.status = Int(state.pointee.status_code)
    expectsContinue =
      message.fields.first { $0.name == "expect" }?.value.lowercased() == "100-continue"
    // The largest value stands for a length that was not given.
    let length = state.pointee.content_length
    if length != .max, length > bodyLimit { refuseBody() }
  }

  private func readBody(_ bytes: UnsafeRawBufferPointer) {
    if bytes.count > bodyLimit - message.body.count {
      refuseBody()
    } else {
      message.body += bytes
    }
  }

  private func refuseBody() {
    outcome = .refused(413, "the body is larger than the limit of \(bodyLimit) bytes")
  }

  private func endMessage() {
    // After an offer to upgrade, which is never taken, http_parser reads no further.
    message.keepsAlive = http_should_keep_alive(state) != 0 && state.pointee.upgrade == 0
    outcome = .complete(exchange(&message, with: Message()))
    name = []
    value = nil
    headLength = 0
    expectsContinue = false
    http_parser_pause(state, 1)
  }
}
