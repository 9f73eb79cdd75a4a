import CCurl
import DNSWire
import Glibc
import Primitives
import Resolution

/// A configured libcurl easy handle, which carries one DoH query (RFC 8484) after another.
///
/// It uses POST. GET is a little cheaper, but header compression would undo the query's padding.
final class CurlRequest {
  static let mediaType = "application/dns-message"

  let easy: UnsafeMutableRawPointer
  var query = ByteBuffer()
  private(set) var body = ByteBuffer()
  /// Nil while the handle is idle.
  var ticket: Ticket?
  var isRepeated = false
  var started = Instant(sinceBoot: .zero)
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
      (CURLOPT_BUFFERSIZE, Header.largestMessage + 8192),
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
        request.body.count + count <= Header.largestMessage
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

  /// Makes `query` the next request's content. It must stay as it is until that has ended.
  func load() {
    body.removeAll(keepingUpTo: 2048)
    _ = pinion_curl_set_number(easy, CURLOPT_POSTFIELDSIZE, query.count)
    query.lend { $0.withUnsafeBytes { set(CURLOPT_POSTFIELDS, to: $0.baseAddress) } }
  }

  /// Why a complete response is not an answer.
  var objection: UpstreamError? {
    var status = 0
    _ = pinion_curl_get_number(easy, CURLINFO_RESPONSE_CODE, &status)
    guard status == 200 else {
      return UpstreamError(
        "http_status", .query, "upstream answered with an HTTP error",
        message: "answered with HTTP status \(status)"
          + (status == 404 ? ". Check the URL's path, which is usually /dns-query." : ""))
    }
    var type: UnsafeMutablePointer<CChar>?
    _ = pinion_curl_get_text(easy, CURLINFO_CONTENT_TYPE, &type)
    let length = Self.mediaType.utf8.count
    if let type, curl_strnequal(type, Self.mediaType, length) != 0,
      [0, 0x20, 0x3B].contains(type[length])
    {
      return nil
    }
    return UpstreamError(
      "media_type", .query, "upstream answer is not DNS", code: .invalidData,
      message: "the response is not \(Self.mediaType). Check the URL.")
  }

  /// The seconds that the response has spent in HTTP caches (RFC 8484 §5.1).
  var age: UInt32 {
    var header: UnsafeMutablePointer<curl_header>?
    guard curl_easy_header(easy, "age", 0, UInt32(CURLH_HEADER), -1, &header) == CURLHE_OK,
      let text = header?.pointee.value
    else { return 0 }
    return UInt32(clamping: strtol(text, nil, 10))
  }
}
