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

  /// The policy for an https:// URL.
  package struct TLS {
    fileprivate let makeHandshake: MakeHandshake
    fileprivate let explainFailure: () -> String?

    package init(makeHandshake: @escaping MakeHandshake, explainFailure: @escaping () -> String?) {
      self.makeHandshake = makeHandshake
      self.explainFailure = explainFailure
    }
  }

  /// A SOCKS5 or HTTP proxy, which finds the URL's host by itself.
  package struct Proxy {
    fileprivate let url: WebAddress
    fileprivate let credentials: (username: String, password: String)?

    package init(url: WebAddress, credentials: (username: String, password: String)?) {
      self.url = url
      self.credentials = credentials
    }
  }

  private static let connectSeconds = 15
  /// A transfer ends once it has averaged under 100 bytes a second for this long.
  private static let stallSeconds = 30
  /// Enough for 200 MB at 1 Mbit/s.
  private static let totalSeconds = 1800

  private let handle: EasyHandle
  private let url: WebAddress
  private let limit: Int
  private let receive: (Span<UInt8>) throws(Failure) -> Void
  private var received = 0
  private let tls: TLS?
  private let proxy: Proxy?
  private var failure: Failure?
  private var lists: [UnsafeMutablePointer<curl_slist>?] = []

  package init(
    _ url: WebAddress, limit: Int, tls: TLS?, proxy: Proxy?,
    receive: @escaping (Span<UInt8>) throws(Failure) -> Void
  ) throws(Failure) {
    handle = try EasyHandle()
    self.tls = tls
    self.proxy = proxy
    self.url = url
    self.limit = limit
    self.receive = receive
  }

  deinit {
    for list in lists { curl_slist_free_all(list) }
  }

  /// `addresses` are the proxy's, if there is one.
  package func run(addresses: [IPAddress], headers: [String]) throws(Failure) -> Response {
    try configure()
    try set(CURLOPT_HTTPHEADER, list: headers)
    if let proxy { try configure(proxy) }
    let firstHop = proxy?.url ?? url
    if firstHop.address == nil {
      let known = addresses.map(\.bracketed).joined(separator: ",")
      try set(CURLOPT_RESOLVE, list: ["\(firstHop.host):\(firstHop.port):\(known)"])
    }
    let code = curl_easy_perform(handle.pointer)
    if let failure { throw failure }
    if let proxy, let problem = problem(ofProxyAfter: code) {
      throw Failure("the proxy \(proxy.url.origin) \(problem)")
    }
    // `write` cuts short the body of anything but a 200.
    guard code == CURLE_OK || code == CURLE_WRITE_ERROR else { throw explain(code) }
    var redirect: UnsafeMutablePointer<CChar>?
    _ = pinion_curl_get_text(handle.pointer, CURLINFO_REDIRECT_URL, &redirect)
    return Response(
      status: handle.status, redirect: redirect.map { String(cString: $0) },
      entityTag: header("ETag"), lastModified: header("Last-Modified"))
  }

  private func configure() throws(Failure) {
    try handle.set(CURLOPT_URL, to: url.description)
    try handle.set(CURLOPT_USERAGENT, to: "pinion")
    for (option, number) in [
      (CURLOPT_CONNECTTIMEOUT, Self.connectSeconds), (CURLOPT_LOW_SPEED_LIMIT, 100),
      (CURLOPT_LOW_SPEED_TIME, Self.stallSeconds), (CURLOPT_TIMEOUT, Self.totalSeconds),
    ] { try handle.set(option, number: number) }
    try handle.set(CURLOPT_WRITEDATA, to: Unmanaged.passUnretained(self).toOpaque())
    try handle.check(
      pinion_curl_set_data_callback(handle.pointer, CURLOPT_WRITEFUNCTION) {
        bytes, _, count, download in
        let piece = UnsafeRawBufferPointer(start: bytes, count: count)
        return CurlDownload.at(download)?.write(Span(_unsafeBytes: piece)) == true ? count : 0
      })
    guard url.scheme != "http" else { return try handle.set(CURLOPT_PROTOCOLS_STR, to: "http") }
    try handle.set(CURLOPT_SSL_CTX_DATA, to: Unmanaged.passUnretained(self).toOpaque())
    try handle.requireVerifiedTLS { _, context, download in
      guard let context = OpaquePointer(context),
        let handshake = CurlDownload.at(download)?.tls?.makeHandshake(),
        TLSClient.install(handshake, into: context)
      else { return CURLE_SSL_CONNECT_ERROR }
      return CURLE_OK
    }
  }

  private func configure(_ proxy: Proxy) throws(Failure) {
    var location = proxy.url
    if location.scheme == "socks5" { location.scheme = "socks5h" }
    try handle.set(CURLOPT_PROXY, to: location.origin)
    try handle.set(CURLOPT_NOPROXY, to: "")
    // CURLAUTH_BASIC, which Swift cannot import. GSSAPI would bring in the user's Kerberos tickets.
    try handle.set(CURLOPT_SOCKS5_AUTH, number: 1)
    guard let credentials = proxy.credentials else { return }
    try handle.set(CURLOPT_PROXYUSERNAME, to: credentials.username)
    try handle.set(CURLOPT_PROXYPASSWORD, to: credentials.password)
  }

  /// What the proxy did wrong, if the fault is its.
  private func problem(ofProxyAfter code: CURLcode) -> String? {
    let tunnelStatus = handle.number(CURLINFO_HTTP_CONNECTCODE)
    let socksError = CURLproxycode(UInt32(clamping: handle.number(CURLINFO_PROXY_ERROR)))
    if code == CURLE_COULDNT_CONNECT { return "cannot be reached" }
    // tinyproxy refuses a wrong password with 401.
    if [401, 407].contains(tunnelStatus) || handle.status == 407
      || socksError == CURLPX_USER_REJECTED
      || socksError == CURLPX_NO_AUTH
    {
      return "did not let pinion sign in. Check proxy_username and proxy_password_file"
    }
    guard code == CURLE_PROXY || tunnelStatus >= 300 else { return nil }
    return "did not connect to \(url.origin)"
      + (tunnelStatus == 0 ? "" : ": HTTP status \(tunnelStatus)")
  }

  private func set(_ option: CURLoption, list lines: [String]) throws(Failure) {
    let list = lines.reduce(nil) { curl_slist_append($0, $1) }
    guard list != nil || lines.isEmpty else { throw Failure("libcurl is out of memory") }
    lists.append(list)
    try handle.set(option, to: list)
  }

  private func header(_ name: String) -> String? { handle.header(name).map { String(cString: $0) } }

  private static func at(_ pointer: UnsafeMutableRawPointer?) -> CurlDownload? {
    pointer.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  private func write(_ bytes: Span<UInt8>) -> Bool {
    received += bytes.count
    // libcurl works out where a redirect leads only once it has read the body.
    guard handle.status == 200 else { return received <= 1 << 20 }
    do throws(Failure) {
      guard received <= limit else {
        throw Failure("\(url.origin) sent more than the limit of \(limit) bytes")
      }
      try receive(bytes)
    } catch { failure = error }
    return failure == nil
  }

  private func explain(_ code: CURLcode) -> Failure {
    let isHandshake = code == CURLE_SSL_CONNECT_ERROR || code == CURLE_PEER_FAILED_VERIFICATION
    let cause =
      switch code {
      case CURLE_PARTIAL_FILE: "the download was cut off"
      case CURLE_COULDNT_CONNECT: "cannot connect"
      case CURLE_OPERATION_TIMEDOUT: "it took too long"
      default:
        (isHandshake ? tls?.explainFailure() : nil)
          ?? code.cause
      }
    return Failure(cause).within(url.origin)
  }
}
