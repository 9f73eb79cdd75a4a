import CCurl
import Platform
import Primitives
import Resolution
import Trust

/// libcurl's connections to one address of one upstream, and the requests that share them. No
/// connection outlives its session, so none outlives its trust policy.
final class CurlSession {
  /// Requests that are kept for reuse after a burst.
  private static let idleLimit = 32

  let multi: CurlMulti

  private var requests: [CurlRequest] = []
  private var idle: [CurlRequest] = []
  /// Parsed once. Given as text, libcurl would parse and print it again for each request.
  private let url: OpaquePointer?
  private let headers: UnsafeMutablePointer<curl_slist>?
  private let addresses: UnsafeMutablePointer<curl_slist>?

  init(_ socket: Socket, to url: WebAddress, verifier: Verifier, on loop: EventLoop) throws(Failure)
  {
    guard CurlLibrary.isReady, let sockets = CurlSockets(first: socket, verifier: verifier),
      let multi = CurlMulti(sockets, on: loop)
    else { throw Failure("cannot start libcurl") }
    self.multi = multi
    self.url = curl_url()
    headers = ["content-type", "accept"].reduce(nil) {
      curl_slist_append($0, "\($1): \(CurlRequest.mediaType)")
    }
    // With this entry for every host, libcurl never asks the system's resolver, which may be pinion.
    addresses = curl_slist_append(nil, "*:\(url.port):\(sockets.peer.address.bracketed)")
    let code = curl_url_set(self.url, CURLUPART_URL, url.description, 0)
    guard code == CURLUE_OK else {
      throw Failure("libcurl refuses the URL: \(String(cString: curl_url_strerror(code)))")
    }
  }

  deinit {
    for request in active { multi.remove(request) }
    curl_url_cleanup(url)
    curl_slist_free_all(headers)
    curl_slist_free_all(addresses)
  }

  var active: [CurlRequest] { requests.filter { $0.ticket != nil } }
  var activeCount: Int { requests.count - idle.count }

  /// Starts a request, unless `write` declines to give its query. False if libcurl is out of memory.
  func start(_ ticket: Ticket, at now: Instant, write: (inout ByteBuffer) -> Bool) -> Bool {
    if idle.isEmpty { addRequest() }
    guard let request = idle.last else { return false }
    request.query.removeAll()
    guard write(&request.query) else { return true }
    request.load()
    guard multi.add(request) else { return false }
    request.ticket = ticket
    request.started = now
    request.isRepeated = false
    idle.removeLast()
    return true
  }

  /// Ends a request, finished or not. Its body stays until it is started again.
  func end(_ request: CurlRequest) {
    multi.remove(request)
    request.ticket = nil
    idle.append(request)
  }

  func dropSpareRequests() {
    let spare = Set(idle.dropLast(Self.idleLimit).map(ObjectIdentifier.init))
    requests.removeAll { spare.contains(ObjectIdentifier($0)) }
    idle.removeFirst(spare.count)
  }

  private func addRequest() {
    guard let request = CurlRequest() else { return }
    request.set(CURLOPT_CURLU, to: UnsafeRawPointer(url))
    request.set(CURLOPT_HTTPHEADER, to: headers)
    request.set(CURLOPT_RESOLVE, to: addresses)
    multi.sockets.serve(request)
    requests.append(request)
    idle.append(request)
  }
}
