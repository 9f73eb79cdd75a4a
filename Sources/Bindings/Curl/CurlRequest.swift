import CCurl
import Glibc
import Primitives

/// A configured libcurl easy handle, which carries one POST request after another.
package final class CurlRequest {
  /// The largest response body: that of the largest DNS message.
  private static var bodyLimit: Int { 65535 }

  let easy: UnsafeMutableRawPointer
  var content = ByteBuffer()
  private var body = ByteBuffer()
  var isActive = false
  unowned var sockets: CurlSockets?
  /// libcurl does not say which socket a TLS context is for. It is the one that this handle opened.
  var lastOpened = CURL_SOCKET_BAD

  init?() {
    guard let easy = curl_easy_init() else { return nil }
    self.easy = easy
    set(CURLOPT_PROXY, to: "")
    // Without it, libcurl searches the environment for each request.
    set(CURLOPT_NOPROXY, to: "*")
    set(CURLOPT_PROTOCOLS_STR, to: "https")
    for (option, number) in [
      (CURLOPT_POST, 1), (CURLOPT_NOSIGNAL, 1), (CURLOPT_PIPEWAIT, 1),
      (CURLOPT_HTTP_VERSION, Int(CURL_HTTP_VERSION_2TLS)),
      // The verifier resumes sessions itself, and only those that its own policy has passed.
      (CURLOPT_SSL_SESSIONID_CACHE, 0), (CURLOPT_CA_CACHE_TIMEOUT, 0),
      // A response that overflows this makes libcurl 7.88 pause the connection and forget its other
      // streams. Pages that are never written cost nothing.
      (CURLOPT_BUFFERSIZE, Self.bodyLimit + 8192),
      // The least that libcurl allows.
      (CURLOPT_UPLOAD_BUFFERSIZE, 16384),
      // Keepalives find a dead connection, so age is no reason to pay for a handshake.
      (CURLOPT_MAXAGE_CONN, 86400),
    ] { _ = pinion_curl_set_number(easy, option, number) }
    // The verifier brings the roots.
    for option in [CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH] {
      set(option, to: nil)
    }
    set(CURLOPT_PRIVATE, to: Unmanaged.passUnretained(self).toOpaque())
    set(CURLOPT_WRITEDATA, to: Unmanaged.passUnretained(self).toOpaque())
    _ = pinion_curl_set_data_callback(easy, CURLOPT_WRITEFUNCTION) { bytes, _, count, pointer in
      guard let request = CurlRequest.at(pointer),
        request.body.count + count <= CurlRequest.bodyLimit
      else { return 0 }
      request.body.append(Span(_unsafeBytes: UnsafeRawBufferPointer(start: bytes, count: count)))
      return count
    }
  }

  deinit { curl_easy_cleanup(easy) }

  static func owning(_ easy: UnsafeMutableRawPointer?) -> CurlRequest? {
    var pointer: UnsafeMutablePointer<CChar>?
    _ = pinion_curl_get_text(easy, CURLINFO_PRIVATE, &pointer)
    return at(pointer)
  }

  private static func at(_ pointer: UnsafeMutableRawPointer?) -> CurlRequest? {
    pointer.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  func set(_ option: CURLoption, to pointer: UnsafeRawPointer?) {
    _ = pinion_curl_set_pointer(easy, option, pointer)
  }

  /// Makes `content` the next request's content. It must stay as it is until that has ended.
  func load() {
    body.removeAll(keepingUpTo: 2048)
    _ = pinion_curl_set_number(easy, CURLOPT_POSTFIELDSIZE, content.count)
    content.lend { $0.withUnsafeBytes { set(CURLOPT_POSTFIELDS, to: $0.baseAddress) } }
  }

  package var status: Int {
    var status = 0
    _ = pinion_curl_get_number(easy, CURLINFO_RESPONSE_CODE, &status)
    return status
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

  /// The seconds that the response has spent in HTTP caches (RFC 8484 §5.1).
  package var age: UInt32 {
    var header: UnsafeMutablePointer<curl_header>?
    guard curl_easy_header(easy, "age", 0, UInt32(CURLH_HEADER), -1, &header) == CURLHE_OK,
      let text = header?.pointee.value
    else { return 0 }
    return UInt32(clamping: strtol(text, nil, 10))
  }
}
