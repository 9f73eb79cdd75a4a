import CCurl
import Platform
import Primitives

/// libcurl's connections to one address of one upstream, and the requests that share them. No
/// connection outlives its session, so none outlives its trust policy.
package final class CurlSession {
  package enum Outcome {
    case complete
    /// The response's head or body passed its limit.
    case tooLarge
    case failed(cause: String)
  }

  /// Requests that are kept for reuse after a burst.
  private static let idleLimit = 32
  /// A response of more than a page.
  private static let largeResponse = 4096

  private let multi: CurlMulti

  private var requests: [CurlRequest] = []
  private var idle: [CurlRequest] = []
  private let received = ByteCount()
  /// Parsed once. Given as text, libcurl would parse and print it again for each request.
  private let url: OpaquePointer?
  private let headers: UnsafeMutablePointer<curl_slist>?
  private let addresses: UnsafeMutablePointer<curl_slist>?

  /// `mediaType` is that of every request, and is asked of every response.
  package init(
    _ socket: Socket, interface: String?, isTunnel: Bool, to url: WebAddress, mediaType: String,
    on loop: EventLoop, runningIn coroutine: Coroutine? = nil,
    makeHandshake: @escaping MakeHandshake
  ) throws(Failure) {
    guard CurlLibrary.isReady,
      let sockets = CurlSockets(
        first: socket, interface: interface, isTunnel: isTunnel, makeHandshake: makeHandshake),
      let multi = CurlMulti(sockets, on: loop, runningIn: coroutine)
    else { throw Failure("cannot start libcurl") }
    self.multi = multi
    self.url = curl_url()
    headers = ["content-type", "accept"].reduce(nil) {
      curl_slist_append($0, "\($1): \(mediaType)")
    }
    // With this entry for every host, libcurl never asks the system's resolver, which may be pinion.
    addresses = curl_slist_append(nil, "*:\(url.port):\(sockets.peer.address.bracketed)")
    let code = curl_url_set(self.url, CURLUPART_URL, url.description, 0)
    guard code == CURLUE_OK else {
      throw Failure("libcurl refuses the URL: \(String(cString: curl_url_strerror(code)))")
    }
    // So that a libcurl which lacks an option fails here, and not query by query.
    try addRequest()
  }

  deinit {
    multi.coroutine?.cancel()
    for request in requests where request.isActive { multi.remove(request) }
    curl_url_cleanup(url)
    curl_slist_free_all(headers)
    curl_slist_free_all(addresses)
  }

  /// Called when libcurl has done some work, so that requests may have ended. libcurl is not inside
  /// a call any more.
  package var onProgress: () -> Void {
    get { multi.onProgress }
    set { multi.onProgress = newValue }
  }

  /// Whether a handshake waits inside libcurl. Until `onProgress`, no request may start or end.
  package var isSuspended: Bool { multi.coroutine?.isSuspended == true }

  /// Whether libcurl has been refused a socket that only the dialer can open.
  package var isSpent: Bool { multi.sockets.isSpent }

  /// The bytes of responses that have arrived in whole or in part, and whose requests have not ended.
  package var responseBytes: Int { received.held }

  /// Starts a request with the content that `write` gives. Returns nil if that declines.
  package func start(_ write: (inout ByteBuffer) -> Bool) throws(Failure) -> CurlRequest? {
    if idle.isEmpty { try addRequest() }
    let request = idle[idle.count - 1]
    request.content.removeAll()
    guard write(&request.content) else { return nil }
    try request.load()
    guard multi.add(request) else { throw Failure("libcurl is out of memory") }
    request.isActive = true
    return idle.removeLast()
  }

  package func nextFinished() -> (request: CurlRequest, outcome: Outcome)? {
    guard let (request, code) = multi.nextFinished() else { return nil }
    switch code {
    case CURLE_OK: return (request, .complete)
    case CURLE_WRITE_ERROR: return (request, .tooLarge)
    default: return (request, .failed(cause: code.cause))
    }
  }

  /// Ends a request, finished or not.
  package func end(_ request: CurlRequest) {
    multi.remove(request)
    let size = request.responseSize
    request.discardResponse()
    request.isActive = false
    guard size > Self.largeResponse else { return idle.append(request) }
    // libcurl 7.88 keeps a request's buffer, and with it every page that was ever written.
    requests.removeAll { $0 === request }
  }

  /// Gives back what a burst of requests has left behind. Returns how many requests that was.
  package func releaseSpareMemory() -> Int {
    let spare = Set(idle.dropLast(Self.idleLimit).map(ObjectIdentifier.init))
    requests.removeAll { spare.contains(ObjectIdentifier($0)) }
    idle.removeFirst(spare.count)
    multi.memory.empty()
    return spare.count
  }

  private func addRequest() throws(Failure) {
    let request = try CurlRequest(sockets: multi.sockets, received: received)
    try request.handle.set(CURLOPT_CURLU, to: UnsafeRawPointer(url))
    try request.handle.set(CURLOPT_HTTPHEADER, to: headers)
    try request.handle.set(CURLOPT_RESOLVE, to: addresses)
    requests.append(request)
    idle.append(request)
  }
}
