import COpenSSL
import Platform
import Primitives

/// TLS over a non-blocking socket, as client or server. Reading and writing allocate nothing.
final class TLSStream: ByteStream {
  /// A server's client is usually a phone with a query now and then, so its 34 KB of record buffers
  /// are given back whenever they are empty. One that has sent this many records keeps them.
  private static let busyReadCount = 64
  /// Room for the 16 KiB of answers at which a listener stops reading, and their records' overhead.
  private static let batchSize = 24 << 10

  let socket: Socket
  let connection: OpaquePointer
  /// Why the handshake failed, where more is known than OpenSSL's reason.
  private let explain: () -> String?
  private var readsUntilBusy = 0
  private var hasFailed = false
  /// Whether the handshake has finished and, for a client, been approved.
  private var isEstablished = false

  /// Whether what is written is DNS messages, each after its length, that get a record each.
  private var separatesMessages = false
  /// The buffer in which the records of several messages wait for one system call.
  private var batch: OpaquePointer?
  /// The bytes that are in records already, but that `write` has not reported yet.
  private var batchedCount = 0
  /// The bytes of the current message that are in no record yet.
  private var messageRemainder = 0

  init(
    over socket: Socket, context: OpaquePointer, explain: @escaping () -> String? = { nil }
  ) throws(Failure) {
    OpenSSL.ignoreBrokenPipes
    guard let connection = SSL_new(context), SSL_set_fd(connection, socket.number) == 1 else {
      throw Failure("cannot start TLS: \(OpenSSL.takeError())")
    }
    self.socket = socket
    self.connection = connection
    self.explain = explain
    // Without it, each record costs one system call for its header and one for its body.
    SSL_set_read_ahead(connection, 1)
    setMode(SSL_CTRL_MODE, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER)
  }

  deinit { SSL_free(connection) }

  func actAsClient(of host: String) throws(Failure) {
    SSL_set_connect_state(connection)
    // RFC 6066 forbids an IP address here.
    guard IPAddress(host) == nil else { return }
    let status = host.withCString {
      SSL_ctrl(
        connection, SSL_CTRL_SET_TLSEXT_HOSTNAME, Int(TLSEXT_NAMETYPE_host_name),
        .init(mutating: $0))
    }
    guard status == 1 else { throw Failure("cannot start TLS: \(OpenSSL.takeError())") }
  }

  func actAsServer(separatingMessages: Bool) {
    separatesMessages = separatingMessages
    SSL_set_accept_state(connection)
    setMode(SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS)
    readsUntilBusy = Self.busyReadCount
  }

  /// OpenSSL 3.0's state as measured, with the record buffers while it has them.
  var footprint: Int {
    guard isEstablished else {
      // OpenSSL fills the room for a handshake message, up to 170 KiB, as soon as it knows the length.
      let isInMessage = [TLS_ST_SR_CLNT_HELLO, TLS_ST_SR_CERT].contains(SSL_get_state(connection))
      return isInMessage || BIO_number_read(SSL_get_rbio(connection)) > 16384 ? 224 << 10 : 64 << 10
    }
    let holdsBuffers = readsUntilBusy == 0 || holdsInput || SSL_want(connection) == SSL_WRITING
    return (holdsBuffers ? 52 << 10 : 18 << 10) + (batch == nil ? 0 : Self.batchSize)
  }

  var holdsInput: Bool { SSL_has_pending(connection) == 1 }

  var applicationProtocol: String? { selectedProtocol(of: connection) }

  var clientName: String? {
    guard SSL_is_server(connection) == 1, SSL_get_verify_result(connection) == X509_V_OK,
      let certificate = SSL_get0_peer_certificate(connection).map({ Certificate(sharing: $0) })
    else { return nil }
    return certificate.commonName ?? certificate.hostNames.first
  }

  var serverName: String? {
    SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name).map { String(cString: $0) }
  }

  func establish() -> StreamProgress {
    clearErrors()
    let result = SSL_do_handshake(connection)
    guard result == 1 else { return progress(result) }
    isEstablished = SSL_is_server(connection) == 1 || TLSClient.isApproved(connection)
    return isEstablished ? .moved(0) : Self.unverified
  }

  func read(into buffer: inout ByteBuffer, limit: Int) -> StreamProgress {
    clearErrors()
    let count = buffer.append(upTo: limit) { Int(SSL_read(connection, $0, Int32(clamping: limit))) }
    guard count > 0 else { return progress(Int32(count)) }
    if readsUntilBusy > 0 {
      readsUntilBusy -= 1
      if readsUntilBusy == 0 { setMode(SSL_CTRL_CLEAR_MODE, SSL_MODE_RELEASE_BUFFERS) }
    }
    return .moved(count)
  }

  func write(_ bytes: Span<UInt8>) -> StreamProgress {
    guard isEstablished else { return Self.unverified }
    return separatesMessages ? writeMessages(bytes) : writeRecord(bytes)
  }

  /// Gives each message a record of its own. stubby takes one message from a record, and then waits
  /// for the socket although OpenSSL holds the next.
  private func writeMessages(_ bytes: Span<UInt8>) -> StreamProgress {
    while batchedCount < bytes.count {
      let rest = bytes.extracting(droppingFirst: batchedCount)
      if messageRemainder == 0 { messageRemainder = 2 + Int(rest.uint16(at: 0)) }
      if batch == nil, messageRemainder < rest.count {
        batch = bufferOutput(of: connection, to: socket, size: Self.batchSize)
      }
      let progress = writeRecord(rest.extracting(first: messageRemainder))
      guard case .moved(let count) = progress else { return progress }
      batchedCount += count
      messageRemainder -= count
    }
    if let error = batch.flatMap(flushOutput) {
      return error == .wouldBlock ? .wantsWrite : .failed(Failure("\(error)"))
    }
    if batch != nil, readsUntilBusy > 0 { releaseBatch() }
    batchedCount = 0
    return .moved(bytes.count)
  }

  /// Goes back to writing straight to the socket, through the BIO that reads from it.
  private func releaseBatch() {
    let direct = SSL_get_rbio(connection)
    BIO_up_ref(direct)
    SSL_set0_wbio(connection, direct)
    batch = nil
  }

  private func writeRecord(_ bytes: Span<UInt8>) -> StreamProgress {
    clearErrors()
    let count = bytes.withUnsafeBytes {
      SSL_write(connection, $0.baseAddress, Int32(clamping: $0.count))
    }
    return count > 0 ? .moved(Int(count)) : progress(count)
  }

  func shutDown() {
    guard !hasFailed, SSL_is_init_finished(connection) == 1 else { return }
    SSL_shutdown(connection)
    clearErrors()
  }

  private static var unverified: StreamProgress {
    .failed(Failure("the peer has not been verified"))
  }

  private func setMode(_ command: Int32, _ mode: UInt32) {
    SSL_ctrl(connection, command, Int(mode), nil)
  }

  /// `SSL_get_error` misreads a queue that libcurl left entries in. Looking is cheaper than clearing.
  private func clearErrors() {
    if ERR_peek_error() != 0 { ERR_clear_error() }
  }

  private func progress(_ result: Int32) -> StreamProgress {
    let cause = SystemError.last
    switch SSL_get_error(connection, result) {
    case SSL_ERROR_WANT_READ: return .wantsRead
    case SSL_ERROR_WANT_WRITE: return .wantsWrite
    case SSL_ERROR_ZERO_RETURN: return .ended
    case SSL_ERROR_SYSCALL:
      hasFailed = true
      return .failed(Failure(explain() ?? cause.description))
    default:
      hasFailed = true
      let reason = OpenSSL.takeError()
      return .failed(Failure(explain() ?? "TLS failed: \(reason)"))
    }
  }
}

func selectedProtocol(of connection: OpaquePointer?) -> String? {
  var name: UnsafePointer<UInt8>?
  var length: UInt32 = 0
  SSL_get0_alpn_selected(connection, &name, &length)
  guard length > 0 else { return nil }
  return String(decoding: UnsafeBufferPointer(start: name, count: Int(length)), as: UTF8.self)
}
