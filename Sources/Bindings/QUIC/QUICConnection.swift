import CQUIC
import OpenSSL
import Platform
import Primitives

/// A QUIC client connection (RFC 9000) on an event loop, through ngtcp2. Releasing it closes it.
///
/// It has no way to send a request. That takes the `QUICSession` which it hands over once its
/// `HandshakeDelegate` has approved of the server. Its handlers never run inside ngtcp2, nor inside
/// a call from its owner.
package final class QUICConnection {
  /// The most that ngtcp2 and nghttp3 may hold: the window, out of order, and a thousand streams.
  static var memoryLimit: Int { 3 << 20 }
  /// What GnuTLS holds for a connection with a usual chain.
  private static var handshakeBytes: Int { 48 << 10 }
  /// How long an acknowledgement waits for a query to leave with. The loop's timers are no finer.
  private static var shortestWait: Interval { .milliseconds(1) }

  package var onEstablished: (QUICSession) -> Void = { _ in }
  /// Called when packets have come, so that exchanges may have ended and streams be free.
  package var onProgress: () -> Void = {}
  package var onClose: (QUICClosure) -> Void = { _ in }

  let loop: EventLoop
  let codes: ErrorCodes
  let exchanges = ExchangeTable()
  let mapping: any StreamMapping
  let handshake: QUICHandshake
  private let allocator = CountingAllocator()
  private let packets: PacketSocket
  private let vectors: UnsafeMutablePointer<ngtcp2_vec>
  /// The `ngtcp2_conn`.
  @exclusivity(unchecked) private(set) var pointer: OpaquePointer?
  @exclusivity(unchecked) private(set) var lastHeard: Instant
  @exclusivity(unchecked) private var silence = PeerSilence()
  /// Why it has ended, or must. The first cause stands.
  @exclusivity(unchecked) private(set) var closure: QUICClosure?
  @exclusivity(unchecked) private var sentCount = 0
  @exclusivity(unchecked) private var isApproved = false
  @exclusivity(unchecked) private var isEstablished = false
  @exclusivity(unchecked) private var isFlushDue = false
  /// Reads the handshake's packets, if a step of it may have to wait.
  private var coroutine: Coroutine?
  private var isListening = false
  private var hasEnded = false
  private lazy var timer = Timer(on: loop) { [unowned self] in expire() }

  /// Sends the first packet over a connected UDP socket, and repeats it until `listen` is called.
  package init(
    over socket: Socket, to host: String, carrying application: QUICApplication,
    delegate: any HandshakeDelegate, on loop: EventLoop
  ) throws {
    handshake = try QUICHandshake(
      to: host, applicationProtocol: application.name, delegate: delegate)
    switch application {
    case .doq: mapping = DoQMapping(exchanges)
    case .http3(let url, let mediaType):
      mapping = try HTTP3Mapping(exchanges, to: url, mediaType: mediaType, allocator: allocator)
    }
    self.loop = loop
    codes = application.errorCodes
    packets = PacketSocket(socket)
    vectors = .allocate(capacity: StreamOutput.vectorLimit)
    lastHeard = loop.now
    pointer = try packets.withPath { path in
      Result { try makeClient(on: path, carrying: application, memory: allocator.forQUIC) }
    }.get()
    handshake.connection = pointer
    ngtcp2_conn_set_tls_native_handle(pointer, UnsafeMutableRawPointer(handshake.session))
    if let error = writePackets() { throw error }
    if let closure { throw Failure(closure.cause) }
    armTimer()
  }

  deinit {
    coroutine?.cancel()
    if isListening { loop.unwatch(socket.number) }
    if pointer != nil, !hasEnded {
      sayFarewell(closure?.farewell ?? pinion_quic_error(codes.noError, true))
    }
    ngtcp2_conn_del(pointer)
    vectors.deallocate()
  }

  package var socket: Socket { packets.socket }

  /// Whether it has ended, or is about to say so.
  package var hasFailed: Bool { closure != nil }

  /// The memory that it holds.
  package var footprint: Int {
    Self.handshakeBytes + PacketSocket.footprint + allocator.heldBytes + exchanges.footprint
  }

  /// Starts to read what the server sends.
  package func listen(establishingIn coroutine: Coroutine? = nil) throws(Failure) {
    if let closure { throw Failure(closure.cause) }
    self.coroutine = coroutine
    try watchSocket()
  }

  private func watchSocket() throws(Failure) {
    try loop.watch(socket.number, for: .readable) { [unowned self] _ in receive() }
    isListening = true
  }

  var timestamp: ngtcp2_tstamp { UInt64(clamping: loop.now.sinceBoot.nanoseconds) }

  /// Sends what is waiting before the loop next sleeps, so that a turn's queries share packets.
  func flushSoon() {
    guard !isFlushDue else { return }
    isFlushDue = true
    loop.afterEvents { [weak self] in self?.flush() }
  }

  /// Marks the connection as over. Its owner hears of that at the next flush.
  func fail(with cause: QUICClosure) { if closure == nil { closure = cause } }

  /// Runs a step of the application protocol, and gives the status for one of ngtcp2's callbacks.
  @discardableResult
  func attempt(_ step: () throws(ApplicationError) -> Void) -> Int32 {
    do { try step() } catch {
      fail(with: QUICClosure(error))
      return NGTCP2_ERR_CALLBACK_FAILURE
    }
    return 0
  }

  /// Asks for the verdict, when TLS has finished.
  func finishHandshake() -> Int32 {
    isApproved = handshake.finish()
    guard isApproved else {
      failHandshake(alert: UInt8(GNUTLS_A_BAD_CERTIFICATE.rawValue))
      return NGTCP2_ERR_CALLBACK_FAILURE
    }
    return 0
  }

  private func receive() {
    guard coroutine?.isSuspended != true else {
      isListening = false
      return loop.unwatch(socket.number)
    }
    var count = 0
    do { count = try packets.receive() } catch { note(error) }
    read(0..<count)
  }

  /// The one way in for packets, and so for every step of the handshake after the hello.
  private func read(_ batch: Range<Int>) {
    for index in batch where closure == nil {
      let packet = packets.packet(index)
      if packet.isEmpty { continue }
      lastHeard = loop.now
      silence = PeerSilence()
      if let coroutine { return read(packet, in: coroutine, before: index + 1..<batch.upperBound) }
      noteRead(status: Self.feed(packet, to: pointer, at: timestamp))
    }
    if isApproved, !isEstablished, closure == nil { establish() }
    // Answers that came before the end still count.
    if isEstablished { onProgress() }
    guard closure == nil else { return end() }
    if isEstablished {
      timer.arm(noLaterThan: loop.now + Self.shortestWait)
    } else {
      flushSoon()
    }
  }

  /// The call does not hold on to the connection, so that releasing that cancels it.
  private func read(
    _ packet: UnsafeBufferPointer<UInt8>, in coroutine: Coroutine, before rest: Range<Int>
  ) {
    coroutine.run { [pointer, timestamp] in
      Self.feed(packet, to: pointer, at: timestamp)
    } completion: { [weak self] status in
      guard let self else { return }
      noteRead(status: status)
      do throws(Failure) { if !isListening { try watchSocket() } } catch {
        fail(with: QUICClosure(kind: .lost, cause: error.message))
      }
      read(rest)
    }
  }

  private static func feed(
    _ packet: UnsafeBufferPointer<UInt8>, to client: OpaquePointer?, at timestamp: ngtcp2_tstamp
  ) -> Int32 {
    ngtcp2_conn_read_pkt_versioned(
      client, ngtcp2_conn_get_path(client), NGTCP2_PKT_INFO_VERSION, nil, packet.baseAddress,
      packet.count, timestamp)
  }

  private func noteRead(status: Int32) {
    switch status {
    case 0: checkMemory()
    case NGTCP2_ERR_CRYPTO: failHandshake(alert: ngtcp2_conn_get_tls_alert(pointer))
    case NGTCP2_ERR_DRAINING:
      let error = pinion_quic_peer_error(pointer)
      if let alert = error.alert { handshake.fail(alert: alert, isFromServer: true) }
      fail(with: QUICClosure(received: error, codes: codes))
    default: fail(with: QUICClosure(status: status))
    }
  }

  private func establish() {
    attempt { () throws(ApplicationError) in
      try mapping.start {
        var stream: Int64 = -1
        return ngtcp2_conn_open_uni_stream(pointer, &stream, nil) == 0 ? stream : nil
      }
    }
    guard closure == nil else { return }
    isEstablished = true
    coroutine = nil
    flushSoon()
    onEstablished(QUICSession(approved: self))
  }

  private func failHandshake(alert: UInt8) {
    handshake.fail(alert: alert, isFromServer: false)
    fail(
      with: QUICClosure(
        kind: .violation, cause: handshake.failureMessage ?? "TLS: \(describeAlert(alert))",
        farewell: pinion_quic_error(UInt64(NGTCP2_CRYPTO_ERROR) | UInt64(alert), false)))
  }

  private func checkMemory() {
    guard allocator.heldBytes > Self.memoryLimit else { return }
    let text = "the server made it hold more than \(Self.memoryLimit >> 20) MiB"
    fail(with: QUICClosure(ApplicationError(code: codes.excessiveLoad, text: text)))
  }

  /// A closed port ends the connection. Any other error of the socket is a lost packet.
  private func note(_ error: SystemError) {
    if error == .connectionRefused { fail(with: QUICClosure(kind: .lost, cause: "\(error)")) }
  }

  private func expire() {
    guard coroutine?.isSuspended != true else { return }
    if closure == nil, ngtcp2_conn_get_expiry(pointer) <= timestamp {
      let status = ngtcp2_conn_handle_expiry(pointer, timestamp)
      if status != 0 { fail(with: QUICClosure(status: status)) }
    }
    if loop.now >= silence.deadline ?? .distantFuture {
      fail(with: QUICClosure(kind: .silent, cause: "the server stopped acknowledging packets"))
    }
    flush(isTimed: true)
  }

  private func flush(isTimed: Bool = false) {
    isFlushDue = false
    // The batch that waits ends with a flush of its own.
    guard coroutine?.isSuspended != true else { return }
    let sentBefore = sentCount
    if closure == nil, let error = writePackets() { note(error) }
    if isTimed, isEstablished, sentCount > sentBefore { silence.timerSent(at: loop.now) }
    checkMemory()
    if closure == nil { armTimer() } else { end() }
  }

  /// Sends as much as the congestion window allows, without pacing: queries are few and small.
  /// Returns the socket's last error, unless that only says that it was full.
  private func writePackets() -> SystemError? {
    var lastError: SystemError?
    attempt { () throws(ApplicationError) in
      while let count = try writePacket() {
        sentCount += 1
        do throws(SystemError) { try packets.send(count) } catch {
          if error != .wouldBlock { lastError = error }
        }
      }
    }
    return lastError
  }

  /// Fills one packet from as many streams as fit, and returns its length.
  private func writePacket() throws(ApplicationError) -> Int? {
    while true {
      let hasCredit = isEstablished && ngtcp2_conn_get_max_data_left(pointer) > 0
      let output = hasCredit ? try mapping.nextOutput(into: vectors) : StreamOutput()
      let flags =
        NGTCP2_WRITE_STREAM_FLAG_MORE | (output.isFinal ? NGTCP2_WRITE_STREAM_FLAG_FIN : 0)
      var taken = -1
      let result = ngtcp2_conn_writev_stream_versioned(
        pointer, nil, NGTCP2_PKT_INFO_VERSION, nil, packets.outgoing, PacketSocket.sentSize, &taken,
        UInt32(flags), output.stream, vectors, output.vectorCount, timestamp)
      if taken >= 0 { try mapping.noteSent(taken, on: output.stream) }
      switch Int32(clamping: result) {
      case 1...: return result
      case 0: return nil
      case NGTCP2_ERR_WRITE_MORE: continue
      case NGTCP2_ERR_STREAM_DATA_BLOCKED, NGTCP2_ERR_STREAM_SHUT_WR, NGTCP2_ERR_STREAM_NOT_FOUND:
        mapping.block(output.stream)
      case let status:
        fail(with: QUICClosure(status: status))
        return nil
      }
    }
  }

  private func armTimer() {
    let expiry = Instant(
      sinceBoot: Interval(nanoseconds: Int(clamping: ngtcp2_conn_get_expiry(pointer))))
    let due = min(expiry, silence.deadline ?? loop.now + .hours(1))
    timer.arm(at: max(due, loop.now + Self.shortestWait))
  }

  private func end() {
    guard let closure, !hasEnded else { return }
    hasEnded = true
    timer.cancel()
    if isListening { loop.unwatch(socket.number) }
    isListening = false
    if let farewell = closure.farewell { sayFarewell(farewell) }
    onClose(closure)
  }

  private func sayFarewell(_ error: ngtcp2_ccerr) {
    var error = error
    let count = ngtcp2_conn_write_connection_close_versioned(
      pointer, nil, NGTCP2_PKT_INFO_VERSION, nil, packets.outgoing, PacketSocket.sentSize, &error,
      timestamp)
    if count > 0 { try? packets.send(count) }
  }
}
