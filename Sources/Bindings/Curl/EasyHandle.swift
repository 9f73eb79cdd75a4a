import CCurl
import OpenSSL
import Primitives

/// A libcurl easy handle. An option that libcurl refuses is an error, so none is silently missing.
final class EasyHandle {
  let pointer: UnsafeMutableRawPointer

  init() throws(Failure) {
    guard CurlLibrary.isReady, let pointer = curl_easy_init() else {
      throw Failure("cannot start libcurl")
    }
    self.pointer = pointer
    try set(CURLOPT_NOSIGNAL, number: 1)
    try set(CURLOPT_PROXY, to: "")
    // Without it, libcurl searches the environment for each request.
    try set(CURLOPT_NOPROXY, to: "*")
  }

  deinit { curl_easy_cleanup(pointer) }

  func set(_ option: CURLoption, to value: UnsafeRawPointer?) throws(Failure) {
    try check(pinion_curl_set_pointer(pointer, option, value))
  }

  func set(_ option: CURLoption, number: Int) throws(Failure) {
    try check(pinion_curl_set_number(pointer, option, number))
  }

  func check(_ code: CURLcode) throws(Failure) {
    guard code != CURLE_OK else { return }
    throw Failure(
      "libcurl refuses a setting that pinion needs (\(String(cString: curl_easy_strerror(code)))), so nothing is sent. "
        + "Use a libcurl that is built on OpenSSL, such as Debian's libcurl4")
  }

  /// Allows only HTTPS, and only under a `TLSClient`, which `install` must put into each context.
  ///
  /// Before each request the connection is asked for its delegate's approval. So nothing is sent even
  /// if libcurl accepts the callback and never calls it.
  func requireVerifiedTLS(install: pinion_curl_context_callback) throws(Failure) {
    try set(CURLOPT_PROTOCOLS_STR, to: "https")
    try check(pinion_curl_set_context_callback(pointer, install))
    try check(
      pinion_curl_set_request_callback(pointer) { easy, _, _, _, _ in
        TLSClient.isApproved(OpaquePointer(pinion_curl_get_openssl(easy)))
          ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT
      })
    // The delegate brings the roots, and resumes only sessions that its own policy has passed.
    for option in [CURLOPT_CAINFO, CURLOPT_CAPATH] { try set(option, to: nil) }
    try set(CURLOPT_SSL_SESSIONID_CACHE, number: 0)
    try set(CURLOPT_CA_CACHE_TIMEOUT, number: 0)
  }

  var status: Int { number(CURLINFO_RESPONSE_CODE) }

  func number(_ fact: CURLINFO) -> Int {
    var number = 0
    _ = pinion_curl_get_number(pointer, fact, &number)
    return number
  }

  /// A response header's value, which lasts until the handle's next transfer.
  func header(_ name: UnsafePointer<CChar>) -> UnsafeMutablePointer<CChar>? {
    var found: UnsafeMutablePointer<curl_header>?
    guard curl_easy_header(pointer, name, 0, UInt32(CURLH_HEADER), -1, &found) == CURLHE_OK else {
      return nil
    }
    return found?.pointee.value
  }
}

extension CURLcode {
  var cause: String {
    guard self == CURLE_ABORTED_BY_CALLBACK else {
      return String(cString: curl_easy_strerror(self))
    }
    return
      "libcurl connected without pinion's verifier, so nothing was sent. Use a libcurl that is built on OpenSSL"
  }
}
