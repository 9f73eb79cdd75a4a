import CCurl
import Glibc
import Primitives

/// A configured libcurl easy handle, which carries one POST request after another.
package final class CurlRequest {
  /// The largest response body: that of the largest DNS message.
  private static var bodyLimit: Int { 65535 }

  private static var headLimit: Int { 16 << 10 }

  let handle: EasyHandle
  var content = ByteBuffer()
  private var body = ByteBuffer()
  @exclusivity(unchecked) private var headCount = 0
  var isActive = false
  unowned let sockets: CurlSockets
  private let received: ByteCount
  /// libcurl does not say which socket a TLS context is for. It is the one that this handle opened.
  var lastOpened = CURL_SOCKET_BAD

  init(sockets: CurlSockets, received: ByteCount) throws(Failure) {
    self.sockets = sockets
    self.received = received
    handle = try EasyHandle()
    for (option, number) in [
      (CURLOPT_POST, 1), (CURLOPT_PIPEWAIT, 1), (CURLOPT_HTTP_VERSION, Int(CURL_HTTP_VERSION_2TLS)),
      // A response that overflows this makes libcurl 7.88 pause the connection and forget its other
      // streams. Pages that are never written cost nothing.
      (CURLOPT_BUFFERSIZE, Self.bodyLimit + 8192),
      // The least that libcurl allows.
      (CURLOPT_UPLOAD_BUFFERSIZE, 16384),
      // Keepalives find a dead connection, so age is no reason to pay for a handshake.
      (CURLOPT_MAXAGE_CONN, 86400),
    ] { try handle.set(option, number: number) }
    // Unset, they are copied for each request. A libcurl without proxies has neither.
    for option in [CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH] { try? handle.set(option, to: nil) }
    for option in [CURLOPT_PRIVATE, CURLOPT_WRITEDATA, CURLOPT_HEADERDATA] {
      try handle.set(option, to: Unmanaged.passUnretained(self).toOpaque())
    }
    try handle.check(
      pinion_curl_set_data_callback(easy, CURLOPT_WRITEFUNCTION) { bytes, _, count, pointer in
        let piece = UnsafeRawBufferPointer(start: bytes, count: count)
        return CurlRequest.at(pointer)?.receive(Span(_unsafeBytes: piece)) == true ? count : 0
      })
    try handle.check(
      pinion_curl_set_data_callback(easy, CURLOPT_HEADERFUNCTION) { _, _, count, pointer in
        guard let pointer else { return 0 }
        // It runs for each line, so it leaves the reference count alone.
        return Unmanaged<CurlRequest>.fromOpaque(pointer)._withUnsafeGuaranteedRef {
          $0.countHead(count)
        } ? count : 0
      })
    try sockets.serve(handle)
  }

  var easy: UnsafeMutableRawPointer { handle.pointer }
  /// The bytes of the response so far, head and body.
  package var responseSize: Int { headCount + body.count }
  package var status: Int { handle.status }

  /// The seconds that the response has spent in HTTP caches (RFC 8484 §5.1).
  package var age: UInt32 {
    handle.header("age").map { UInt32(clamping: strtol($0, nil, 10)) } ?? 0
  }

  /// Makes `content` the next request's. It must stay as it is until that has ended.
  func load() throws(Failure) {
    try handle.set(CURLOPT_POSTFIELDSIZE, number: content.count)
    try handle.set(CURLOPT_POSTFIELDS, to: content.lend { $0.withUnsafeBytes(\.baseAddress) })
  }

  func discardResponse() {
    received.held -= responseSize
    headCount = 0
    body.removeAll(keepingUpTo: 2048)
  }

  private func countHead(_ count: Int) -> Bool {
    headCount += count
    received.held += count
    return headCount <= Self.headLimit
  }

  private func receive(_ piece: Span<UInt8>) -> Bool {
    guard body.count + piece.count <= Self.bodyLimit else { return false }
    body.append(piece)
    received.held += piece.count
    return true
  }

  static func owning(_ easy: UnsafeMutableRawPointer?) -> CurlRequest? {
    var pointer: UnsafeMutablePointer<CChar>?
    _ = pinion_curl_get_text(easy, CURLINFO_PRIVATE, &pointer)
    return at(pointer)
  }

  private static func at(_ pointer: UnsafeMutableRawPointer?) -> CurlRequest? {
    pointer.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  package func hasMediaType(_ expected: String) -> Bool {
    var type: UnsafeMutablePointer<CChar>?
    _ = pinion_curl_get_text(easy, CURLINFO_CONTENT_TYPE, &type)
    let length = expected.utf8.count
    guard let type, curl_strnequal(type, expected, length) != 0 else { return false }
    // The end, or the space or semicolon before a parameter.
    return type[length] == 0 || type[length] == 0x20 || type[length] == 0x3B
  }

  package func withBody(_ use: (Span<UInt8>) -> Void) { body.lend(use) }
}

/// The bytes of the responses that one session's requests hold.
final class ByteCount {
  @exclusivity(unchecked) var held = 0
}
