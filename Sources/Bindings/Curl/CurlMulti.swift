import CCurl
import Platform
import Primitives

/// Runs a libcurl multi handle on an event loop.
final class CurlMulti {
  /// For a server that speaks only HTTP/1.1, or allows few streams. One is the rule.
  private static let connectionLimit = 8

  var onProgress: () -> Void = {}

  /// Held here because libcurl calls it until the multi handle has gone.
  let sockets: CurlSockets
  let memory = BlockPool()
  /// Runs libcurl, if a handshake may have to wait inside it. Any action may open a connection.
  let coroutine: Coroutine?

  private let multi: UnsafeMutableRawPointer
  private let loop: EventLoop
  /// What libcurl waits for.
  private var watched: [Int32: Readiness] = [:]
  /// The sockets, and `CURL_SOCKET_TIMEOUT`, that called for an action while one was suspended.
  private var postponed: Set<Int32> = []
  private lazy var timer = Timer(on: loop) { [unowned self] in act(on: CURL_SOCKET_TIMEOUT, 0) }

  init?(_ sockets: CurlSockets, on loop: EventLoop, runningIn coroutine: Coroutine?) {
    guard let multi = curl_multi_init() else { return nil }
    self.multi = multi
    self.sockets = sockets
    self.loop = loop
    self.coroutine = coroutine
    let limit = sockets.isTunnel ? 1 : Self.connectionLimit
    _ = pinion_curl_multi_set_number(multi, CURLMOPT_MAX_HOST_CONNECTIONS, limit)
    _ = pinion_curl_multi_set_number(multi, CURLMOPT_MAXCONNECTS, Self.connectionLimit)
    _ = pinion_curl_multi_set_number(multi, CURLMOPT_MAX_CONCURRENT_STREAMS, 1000)
    pinion_curl_multi_set_callbacks(
      multi, Unmanaged.passUnretained(self).toOpaque(),
      { _, socket, interest, owner, _ in CurlMulti.at(owner)?.watch(socket, for: interest) ?? 0 },
      { _, milliseconds, owner in CurlMulti.at(owner)?.wake(after: milliseconds) ?? 0 })
  }

  /// Remove every request first.
  deinit {
    pinion_curl_multi_set_callbacks(multi, nil, nil, nil)
    for socket in watched.keys { loop.unwatch(socket) }
    curl_multi_cleanup(multi)
  }

  /// The request starts later in this turn of the loop, together with the others.
  func add(_ request: CurlRequest) -> Bool {
    memory.serve { curl_multi_add_handle(multi, request.easy) } == CURLM_OK
  }

  func remove(_ request: CurlRequest) {
    _ = memory.serve { curl_multi_remove_handle(multi, request.easy) }
  }

  func nextFinished() -> (CurlRequest, CURLcode)? {
    var left: Int32 = 0
    guard let message = curl_multi_info_read(multi, &left)?.pointee,
      let request = CurlRequest.owning(message.easy_handle)
    else { return nil }
    return (request, message.data.result)
  }

  private static func at(_ pointer: UnsafeMutableRawPointer?) -> CurlMulti? {
    pointer.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  private func act(on socket: Int32, _ events: Int32) {
    guard let coroutine else {
      perform(on: socket, events)
      return finishAction()
    }
    guard !coroutine.isSuspended else {
      postponed.insert(socket)
      return loop.unwatch(socket)
    }
    coroutine.run { [unowned self] in
      perform(on: socket, events)
    } completion: { [unowned self] in
      for socket in exchange(&postponed, with: []) {
        if socket == CURL_SOCKET_TIMEOUT { timer.arm(after: .zero) }
        if let interest = watched[socket] { startWatching(socket, for: interest) }
      }
      finishAction()
    }
  }

  private func perform(on socket: Int32, _ events: Int32) {
    var running: Int32 = 0
    _ = memory.serve { curl_multi_socket_action(multi, socket, events, &running) }
  }

  private func finishAction() {
    withExtendedLifetime(self) {
      sockets.flush()
      for (socket, interest) in watched {
        loop.change(socket, to: sockets.isBlocked(socket) ? interest.union(.writable) : interest)
      }
      onProgress()
    }
  }

  private func watch(_ socket: Int32, for what: Int32) -> Int32 {
    guard what != CURL_POLL_REMOVE else {
      if watched.removeValue(forKey: socket) != nil { loop.unwatch(socket) }
      return 0
    }
    var interest: Readiness = what & CURL_POLL_IN == 0 ? [] : .readable
    if what & CURL_POLL_OUT != 0 { interest.insert(.writable) }
    // A change takes effect when libcurl has finished, so one that it takes back costs nothing.
    if watched.updateValue(interest, forKey: socket) == nil { startWatching(socket, for: interest) }
    return 0
  }

  private func startWatching(_ socket: Int32, for interest: Readiness) {
    postponed.remove(socket)
    // A socket that cannot be watched goes silent, and is replaced for that.
    try? loop.watch(socket, for: interest) { [unowned self] readiness in
      let isReadable = !readiness.isDisjoint(with: [.readable, .broken])
      act(
        on: socket,
        (isReadable ? CURL_CSELECT_IN : 0) | (readiness.contains(.writable) ? CURL_CSELECT_OUT : 0))
    }
  }

  private func wake(after milliseconds: Int) -> Int32 {
    if milliseconds < 0 { timer.cancel() } else { timer.arm(after: .milliseconds(milliseconds)) }
    return 0
  }
}
