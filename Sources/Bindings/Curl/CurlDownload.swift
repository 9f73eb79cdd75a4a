import CCurl
import OpenSSL
import Primitives

/// One GET request through libcurl. It follows no redirect, because each host needs its own
/// addresses and verifier.
package final class CurlDownload {
  package struct Response {
    package var status: Int
    package var redirect: String?
    package var entityTag: String?
    package var lastModified: String?
  }

  private static let connectSeconds = 15
  /// A transfer ends once it has averaged under 100 bytes a second for this long.
  private static let stallSeconds = 30
  /// Enough for 200 MB at 1 Mbit/s.
  private static let totalSeconds = 1800

  private let easy = CurlLibrary.isReady ? curl_easy_init() : nil
  private let url: WebAddress
  private let limit: Int
  private let receive: (Span<UInt8>) throws(Failure) -> Void
  private var received = 0
  private let handshake: (any HandshakeDelegate)?
  private var failure: Failure?
  private var lists: [UnsafeMutablePointer<curl_slist>?] = []

  /// An https:// URL needs a `handshake`.
  package init(
    _ url: WebAddress, limit: Int, handshake: (any HandshakeDelegate)?,
    receive: @escaping (Span<UInt8>) throws(Failure) -> Void
  ) {
    self.handshake = handshake
    self.url = url
    self.limit = limit
    self.receive = receive
  }

  deinit {
    curl_easy_cleanup(easy)
    for list in lists { curl_slist_free_all(list) }
  }

  package func run(addresses: [IPAddress], headers: [String]) throws(Failure) -> Response {
    guard easy != nil else { throw Failure("cannot start libcurl") }

    configure()
    set(CURLOPT_HTTPHEADER, list: headers)
    if url.address == nil {
      let known = addresses.map(\.bracketed).joined(separator: ",")
      set(CURLOPT_RESOLVE, list: ["\(url.host):\(url.port):\(known)"])
    }
    let code = curl_easy_perform(easy)
    if let failure { throw failure }
    // `write` cuts short the body of anything but a 200.
    guard code == CURLE_OK || code == CURLE_WRITE_ERROR else { throw explain(code) }
    var redirect: UnsafeMutablePointer<CChar>?
    _ = pinion_curl_get_text(easy, CURLINFO_REDIRECT_URL, &redirect)
    return Response(
      status: status, redirect: redirect.map { String(cString: $0) },
      entityTag: header("ETag"), lastModified: header("Last-Modified"))
  }

  private func configure() {
    for (option, text) in [
      (CURLOPT_URL, url.description), (CURLOPT_PROXY, ""), (CURLOPT_USERAGENT, "pinion"),
      (CURLOPT_PROTOCOLS_STR, "http,https"),
    ] { _ = pinion_curl_set_pointer(easy, option, text) }
    for (option, number) in [
      (CURLOPT_NOSIGNAL, 1), (CURLOPT_CONNECTTIMEOUT, Self.connectSeconds),
      (CURLOPT_LOW_SPEED_LIMIT, 100), (CURLOPT_LOW_SPEED_TIME, Self.stallSeconds),
      (CURLOPT_TIMEOUT, Self.totalSeconds), (CURLOPT_SSL_SESSIONID_CACHE, 0),
    ] { _ = pinion_curl_set_number(easy, option, number) }
    // The verifier brings the system's roots, which all connections share.
    for option in [CURLOPT_CAINFO, CURLOPT_CAPATH] {
      _ = pinion_curl_set_pointer(easy, option, nil)
    }
    for option in [CURLOPT_WRITEDATA, CURLOPT_SSL_CTX_DATA] {
      _ = pinion_curl_set_pointer(easy, option, Unmanaged.passUnretained(self).toOpaque())
    }
    _ = pinion_curl_set_data_callback(easy, CURLOPT_WRITEFUNCTION) { bytes, _, count, transfer in
      let piece = UnsafeRawBufferPointer(start: bytes, count: count)
      return CurlDownload.at(transfer)?.write(Span(_unsafeBytes: piece)) == true ? count : 0
    }
    _ = pinion_curl_set_context_callback(easy) { _, context, transfer in
      guard let context = OpaquePointer(context),
        let handshake = CurlDownload.at(transfer)?.handshake,
        TLSClient.install(handshake, into: context)
      else { return CURLE_SSL_CONNECT_ERROR }
      return CURLE_OK
    }
  }

  private static func at(_ pointer: UnsafeMutableRawPointer?) -> CurlDownload? {
    pointer.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  private func write(_ bytes: Span<UInt8>) -> Bool {
    received += bytes.count
    // libcurl works out where a redirect leads only once it has read the body.
    guard status == 200 else { return received <= 1 << 20 }
    do throws(Failure) {
      guard received <= limit else {
        throw Failure("\(url.origin) sent more than the limit of \(limit) bytes")
      }
      try receive(bytes)
    } catch { failure = error }
    return failure == nil
  }

  private func set(_ option: CURLoption, list lines: [String]) {
    let list = lines.reduce(nil) { curl_slist_append($0, $1) }
    lists.append(list)
    _ = pinion_curl_set_pointer(easy, option, list)
  }

  private var status: Int {
    var status = 0
    _ = pinion_curl_get_number(easy, CURLINFO_RESPONSE_CODE, &status)
    return status
  }

  private func header(_ name: String) -> String? {
    var found: UnsafeMutablePointer<curl_header>?
    guard curl_easy_header(easy, name, 0, UInt32(CURLH_HEADER), -1, &found) == CURLHE_OK else {
      return nil
    }
    return found.map { String(cString: $0.pointee.value) }
  }

  private func explain(_ code: CURLcode) -> Failure {
    let isHandshake = code == CURLE_SSL_CONNECT_ERROR || code == CURLE_PEER_FAILED_VERIFICATION
    let cause =
      switch code {
      case CURLE_PARTIAL_FILE: "the download was cut off"
      case CURLE_COULDNT_CONNECT: "cannot connect"
      case CURLE_OPERATION_TIMEDOUT: "it took too long"
      default:
        (isHandshake ? handshake?.failureMessage : nil)
          ?? String(cString: curl_easy_strerror(code))
      }
    return Failure(cause).within(url.origin)
  }
}
