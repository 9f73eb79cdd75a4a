import COpenSSL
import Platform
import Primitives

/// Connects OpenSSL's callbacks for one client connection to its `HandshakeDelegate`.
///
/// Each connection gets an `SSL_CTX` of its own, as libcurl has it, so that pinion's connections and
/// libcurl's pass through the same lines.
package final class TLSClient {
  private let delegate: any HandshakeDelegate
  private let output: RecordBuffer?
  private var hasStarted = false
  private var hasEnded = false
  private var isApproved = false
  private var isAwaitingAcceptance = false

  private init(_ delegate: any HandshakeDelegate, output: RecordBuffer?) {
    self.delegate = delegate
    self.output = output
  }

  /// TLS over a connected socket. `establish` ends only after the delegate has accepted the server.
  package static func stream(
    over socket: Socket, to host: String, protocols: [String], delegate: any HandshakeDelegate
  ) throws(Failure) -> any ByteStream {
    let context = SSL_CTX_new(TLS_client_method())
    defer { SSL_CTX_free(context) }
    let offer = protocols.alpnList
    guard let context, install(delegate, into: context),
      SSL_CTX_set_alpn_protos(context, offer, UInt32(offer.count)) == 0
    else { throw Failure("cannot start TLS: \(OpenSSL.takeError())") }
    let stream = try TLSStream(over: socket, context: context) { delegate.failureMessage }
    try stream.actAsClient(of: host)
    return stream
  }

  /// Puts the delegate in charge of an `SSL_CTX`, which must not be used if this returns false.
  /// After the handshake, the connection writes to `output`.
  package static func install(
    _ delegate: any HandshakeDelegate, into context: OpaquePointer, output: RecordBuffer? = nil
  ) -> Bool {
    let options = delegate.options
    let client = TLSClient(delegate, output: output)
    guard ContextAttachment.attach(client, to: context),
      ProtocolFloor.apply(to: context, requiresTLS13: options.requiresTLS13),
      options.identity.map({ client.present($0, in: context) }) ?? true,
      // Permissive only makes OpenSSL ask for SCTs. The delegate checks them.
      !options.asksForTimestamps
        || SSL_CTX_enable_ct(context, Int32(SSL_CT_VALIDATION_PERMISSIVE)) == 1
    else { return false }
    guard
      !options.asksForStaple
        || SSL_CTX_ctrl(
          context, SSL_CTRL_SET_TLSEXT_STATUS_REQ_TYPE, Int(TLSEXT_STATUSTYPE_ocsp), nil) == 1
    else { return false }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nil)
    SSL_CTX_set_keylog_callback(context, nil)
    SSL_CTX_set_post_handshake_auth(context, 0)
    let cacheMode = SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL
    SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, Int(cacheMode), nil)
    return setCallbacks(of: context)
  }

  /// Whether an `SSL` has finished its handshake under a delegate that approved of it.
  package static func isApproved(_ connection: OpaquePointer?) -> Bool {
    connection != nil && of(connection)?.isApproved == true
  }

  private static func of(_ connection: OpaquePointer?) -> TLSClient? {
    ContextAttachment.object(of: connection)
  }

  private static func setCallbacks(of context: OpaquePointer) -> Bool {
    SSL_CTX_set_cert_verify_callback(
      context,
      { store, _ in
        let connection = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx())
        return TLSClient.of(OpaquePointer(connection))?.checkChain(in: store) == true ? 1 : 0
      }, nil)
    let onStatus: @convention(c) (OpaquePointer?, UnsafeMutableRawPointer?) -> Int32 = {
      connection, _ in TLSClient.of(connection)?.checkEvidence(of: connection) == true ? 1 : 0
    }
    let status = SSL_CTX_callback_ctrl(
      context, SSL_CTRL_SET_TLSEXT_STATUS_REQ_CB,
      unsafeBitCast(onStatus, to: (@convention(c) () -> Void).self))
    SSL_CTX_set_cert_cb(
      context,
      { connection, _ in
        TLSClient.of(connection)?.awaitAcceptance(on: connection)
        return 1
      }, nil)
    SSL_CTX_set_info_callback(context) { TLSClient.of($0)?.observe($1, value: $2, on: $0) }
    SSL_CTX_sess_set_new_cb(context) { connection, session in
      TLSClient.of(connection)?.offer(session)
      return 0
    }
    return status == 1
  }

  private func present(_ identity: CertifiedKey, in context: OpaquePointer) -> Bool {
    guard identity.token != nil else { return identity.install(into: context) }
    let sign: pinion_sign_callback = { owner, input, count, isPSS, output, room in
      guard let owner, let output else { return 0 }
      let delegate = Unmanaged<TLSClient>.fromOpaque(owner).takeUnretainedValue().delegate
      let bytes = Array(UnsafeBufferPointer(start: input, count: count))
      guard let signature = delegate.signWithToken(bytes, isPSS: isPSS), signature.count <= room
      else { return 0 }
      output.update(from: signature, count: signature.count)
      return signature.count
    }
    let owner = Unmanaged.passUnretained(self).toOpaque()
    let standIn = Key(adopting: pinion_external_key(identity.key.pointer, sign, owner))
    return standIn != nil && identity.install(into: context, signingWith: standIn)
  }

  private func checkChain(in store: OpaquePointer?) -> Bool {
    // Paths that were tried in vain leave errors, which would be taken for the connection's.
    defer { ERR_clear_error() }
    // The server's whole list, which starts with its own certificate.
    let presented = Certificate.all(in: X509_STORE_CTX_get0_untrusted(store))
    let isAccepted = delegate.accepts(chain: presented)
    if !isAccepted { X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED) }
    return isAccepted
  }

  private func checkEvidence(of connection: OpaquePointer?) -> Bool {
    defer { ERR_clear_error() }
    var start: UnsafeMutablePointer<UInt8>?
    let count = SSL_ctrl(connection, SSL_CTRL_GET_TLSEXT_STATUS_REQ_OCSP_RESP, 0, &start)
    let stamps = delegate.options.asksForTimestamps ? SSL_get0_peer_scts(connection) : nil
    return delegate.accepts(
      staple: Array(UnsafeBufferPointer(start: start, count: max(count, 0))),
      timestamps: OpenSSL.items(of: stamps).compactMap(SignedCertificateTimestamp.init),
      isResumed: SSL_session_reused(connection) == 1)
  }

  private func observe(_ event: Int32, value: Int32, on connection: OpaquePointer?) {
    switch event {
    case SSL_CB_HANDSHAKE_START where !hasStarted:
      hasStarted = true
      // libcurl offers no other moment between making its connection object and saying hello.
      let ticket = delegate.sessionToResume() as? TLSSession
      let session = ticket.flatMap { TLSSession(copying: $0.pointer) }
      withExtendedLifetime(session) { _ = SSL_set_session(connection, session?.pointer) }
    case SSL_CB_READ_ALERT where isAwaitingAcceptance && value >> 8 == SSL3_AL_FATAL:
      let alert = String(cString: SSL_alert_desc_string_long(value))
      delegate.observe(.certificateRefused(alert: alert))
    case SSL_CB_CONNECT_EXIT where value <= 0 && !hasEnded:
      guard let error = ProtocolError.queued else { return }
      hasEnded = true
      delegate.observe(.failed(error, TLSParameters(of: connection)))
    case SSL_CB_HANDSHAKE_DONE where !hasEnded:
      hasEnded = true
      // Before TLS 1.3, the server speaks last.
      if SSL_version(connection) < TLS1_3_VERSION { noteAcceptance(on: connection) }
      isApproved = delegate.approves(isResumed: SSL_session_reused(connection) == 1)
      output?.takeOutput(of: connection)
      delegate.observe(.succeeded(TLSParameters(of: connection)))
    default: break
    }
  }

  private func offer(_ session: OpaquePointer?) {
    if let copy = TLSSession(copying: session) { delegate.observe(.newSession(copy)) }
  }

  /// Watches the records that follow a request for a client certificate. In TLS 1.3, any that is
  /// not an alert shows that the server is content.
  private func awaitAcceptance(on connection: OpaquePointer?) {
    isAwaitingAcceptance = true
    delegate.observe(.certificateRequested)
    SSL_set_msg_callback(connection) { isSent, _, kind, content, length, connection, _ in
      guard isSent == 0, kind == SSL3_RT_INNER_CONTENT_TYPE, length > 0,
        content?.load(as: UInt8.self) != UInt8(SSL3_RT_ALERT),
        let client = TLSClient.of(connection), client.hasEnded
      else { return }
      client.noteAcceptance(on: connection)
    }
  }

  private func noteAcceptance(on connection: OpaquePointer?) {
    isAwaitingAcceptance = false
    delegate.observe(.certificateAccepted)
    SSL_set_msg_callback(connection, nil)
  }
}
