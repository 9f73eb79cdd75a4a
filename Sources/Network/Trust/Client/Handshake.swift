import COpenSSL
import Platform
import Primitives
import Settings

/// Takes one connection through its upstream's policy, from OpenSSL's callbacks.
///
/// The chain and the pins are checked when the certificates arrive; the staple and the SCTs once the
/// server has said all it has to say. Both come before the client's certificate or any query leaves.
final class Handshake {
  private(set) var report = HandshakeReport()

  private let verifier: Verifier
  private let output: RecordBuffer?
  private var trust: TrustContext { verifier.trust }
  /// When sessions from this connection may be resumed. Nil if never.
  private var trusted: ClosedRange<Timestamp>?
  private var hasStarted = false
  private var hasEnded = false
  private var isAwaitingAcceptance = false

  init(_ verifier: Verifier, output: RecordBuffer? = nil) {
    self.verifier = verifier
    self.output = output
  }

  func install(into context: OpaquePointer) -> Bool {
    let policy = trust.policy
    guard ContextAttachment.attach(self, to: context),
      ProtocolFloor.apply(to: context, minimum: policy.minimumVersion),
      trust.identity?.install(into: context) ?? true,
      // Permissive only makes OpenSSL ask for SCTs. `checkEvidence` judges them.
      trust.logs == nil || SSL_CTX_enable_ct(context, Int32(SSL_CT_VALIDATION_PERMISSIVE)) == 1
    else { return false }
    if policy.ocsp != .off {
      SSL_CTX_ctrl(context, SSL_CTRL_SET_TLSEXT_STATUS_REQ_TYPE, Int(TLSEXT_STATUSTYPE_ocsp), nil)
    }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nil)
    SSL_CTX_set_keylog_callback(context, nil)
    SSL_CTX_set_post_handshake_auth(context, 0)
    let cacheMode = SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL
    SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, Int(cacheMode), nil)
    Self.setCallbacks(of: context)
    return true
  }

  private static func of(_ connection: OpaquePointer?) -> Handshake? {
    ContextAttachment.object(of: connection)
  }

  private static func setCallbacks(of context: OpaquePointer) {
    SSL_CTX_set_cert_verify_callback(
      context,
      { store, _ in
        let connection = X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx())
        return Handshake.of(OpaquePointer(connection))?.checkChain(in: store) == true ? 1 : 0
      }, nil)
    let onStatus: @convention(c) (OpaquePointer?, UnsafeMutableRawPointer?) -> Int32 = {
      connection, _ in Handshake.of(connection)?.checkEvidence(of: connection) == true ? 1 : 0
    }
    SSL_CTX_callback_ctrl(
      context, SSL_CTRL_SET_TLSEXT_STATUS_REQ_CB,
      unsafeBitCast(onStatus, to: (@convention(c) () -> Void).self))
    SSL_CTX_set_cert_cb(
      context,
      { connection, _ in
        Handshake.of(connection)?.awaitAcceptance(on: connection)
        return 1
      }, nil)
    SSL_CTX_set_info_callback(context) { Handshake.of($0)?.observe($1, value: $2, on: $0) }
    SSL_CTX_sess_set_new_cb(context) { connection, session in
      Handshake.of(connection)?.keep(session)
      return 0
    }
  }

  private func checkChain(in store: OpaquePointer?) -> Bool {
    // The server's whole list, which starts with its own certificate.
    report.presented = Certificate.all(in: X509_STORE_CTX_get0_untrusted(store))
    let isAccepted = passes { () throws(TrustFailure) in
      let now = Clock.wall
      trusted = nil
      let chain = try trust.validate(report.presented, at: now)
      report.chain = chain
      report.pins = trust.policy.verdict(on: chain.certificates.map(\.pin), at: now)
      if case .mismatched(let mismatch) = report.pins {
        verifier.onPinMismatch(mismatch)
        if trust.policy.pinMode == .enforce { throw mismatch }
        // Without a session, every connection is compared, and counted.
        return
      }
      trusted = now...max(now, min(now + SessionCache.lifetime, chain.notAfter))
    }
    if !isAccepted { X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED) }
    return isAccepted
  }

  private func checkEvidence(of connection: OpaquePointer?) -> Bool {
    guard let chain = report.chain else { return SSL_session_reused(connection) == 1 }
    var start: UnsafeMutablePointer<UInt8>?
    let count = SSL_ctrl(connection, SSL_CTRL_GET_TLSEXT_STATUS_REQ_OCSP_RESP, 0, &start)
    let response = Array(UnsafeBufferPointer(start: start, count: max(count, 0)))
    return passes { () throws(TrustFailure) in
      let now = Clock.wall
      report.staple = try Staple(response, for: chain, mode: trust.policy.ocsp, at: now)
      report.logCount = try trust.logs?.check(SSL_get0_peer_scts(connection), for: chain, at: now)
      if case .good(let end) = report.staple {
        trusted = trusted?.clamped(to: Timestamp(seconds: 0)...max(end, now))
      }
    }
  }

  private func passes(_ check: () throws(TrustFailure) -> Void) -> Bool {
    // Paths that were tried in vain leave errors, which would be taken for the connection's.
    defer { ERR_clear_error() }
    do { try check() } catch { fail(error) }
    return report.failure == nil
  }

  private func observe(_ event: Int32, value: Int32, on connection: OpaquePointer?) {
    switch event {
    case SSL_CB_HANDSHAKE_START where !hasStarted:
      hasStarted = true
      // libcurl offers no other moment between making its connection object and saying hello.
      let session = verifier.sessions.take(at: Clock.wall)
      SSL_set_session(connection, session?.pointer)
      trusted = session?.trusted
    case SSL_CB_READ_ALERT where isAwaitingAcceptance && value >> 8 == SSL3_AL_FATAL:
      fail(verifier.clientRefusal(String(cString: SSL_alert_desc_string_long(value))))
    case SSL_CB_CONNECT_EXIT where value <= 0 && !hasEnded:
      let error = ERR_peek_error()
      guard ERR_GET_LIB(error) == ERR_LIB_SSL else { return }
      let cause = ERR_reason_error_string(error).map { String(cString: $0) } ?? "unknown error"
      fail(
        TrustFailure(
          code: ERR_GET_REASON(error), cause: cause, minimum: trust.policy.minimumVersion))
      end(connection)
    case SSL_CB_HANDSHAKE_DONE where !hasEnded:
      // Before TLS 1.3, the server speaks last.
      if SSL_version(connection) < TLS1_3_VERSION { noteAcceptance(on: connection) }
      verifier.failure = nil
      output?.takeOutput(of: connection)
      end(connection)
    default: break
    }
  }

  /// The first cause stands: a refusal of ours also comes back as an error from OpenSSL.
  private func fail(_ failure: TrustFailure) {
    guard report.failure == nil else { return }
    report.failure = failure
    trusted = nil
    verifier.failure = failure
    verifier.forgetSessions()
  }

  private func end(_ connection: OpaquePointer?) {
    hasEnded = true
    guard let onHandshake = verifier.onHandshake else { return }
    if let cipher = SSL_get_current_cipher(connection) ?? SSL_get_pending_cipher(connection) {
      report.cipher = SSL_CIPHER_standard_name(cipher).map { String(cString: $0) }
      report.version = String(cString: SSL_get_version(connection))
    }
    report.applicationProtocol = selectedProtocol(of: connection)
    report.isResumed = SSL_session_reused(connection) == 1
    onHandshake(report)
  }

  private func keep(_ session: OpaquePointer?) {
    guard let trusted, let copy = SessionCache.Session(copying: session, trusted: trusted) else {
      return
    }
    verifier.sessions.add(copy)
  }

  /// Watches the records that follow a request for a client certificate. In TLS 1.3, any that is
  /// not an alert shows that the server is content.
  private func awaitAcceptance(on connection: OpaquePointer?) {
    isAwaitingAcceptance = true
    verifier.isAwaitingAcceptance = true
    SSL_set_msg_callback(connection) { isSent, _, kind, content, length, connection, _ in
      guard isSent == 0, kind == SSL3_RT_INNER_CONTENT_TYPE, length > 0,
        content?.load(as: UInt8.self) != UInt8(SSL3_RT_ALERT),
        let handshake = Handshake.of(connection), handshake.hasEnded
      else { return }
      handshake.noteAcceptance(on: connection)
    }
  }

  private func noteAcceptance(on connection: OpaquePointer?) {
    isAwaitingAcceptance = false
    verifier.isAwaitingAcceptance = false
    SSL_set_msg_callback(connection, nil)
  }
}
