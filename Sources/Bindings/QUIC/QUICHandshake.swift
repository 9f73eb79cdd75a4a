import CQUIC
import OpenSSL
import Primitives

/// Connects GnuTLS's callbacks for one QUIC connection to its `HandshakeDelegate`, as `TLSClient`
/// does for OpenSSL. GnuTLS gets no roots, and decides nothing about the server's certificates.
final class QUICHandshake {
  /// `ProtocolFloor` in GnuTLS's words, for TLS 1.3 alone. Without ECDHE-PSK, it would offer to
  /// resume with no key exchange. QUIC forbids the compatibility mode (RFC 9001 §8.4).
  private static let floor = [
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:+ECDHE-PSK:%DISABLE_TLS13_COMPAT_MODE",
    "-CIPHER-ALL:+AES-128-GCM:+AES-256-GCM:+CHACHA20-POLY1305",
    "-GROUP-ALL:+GROUP-X25519:+GROUP-SECP256R1:+GROUP-SECP384R1:+GROUP-SECP521R1",
    "-SIGN-RSA-SHA1:-SIGN-ECDSA-SHA1",
  ].joined(separator: ":")

  private(set) var session: gnutls_session_t?
  /// The `ngtcp2_conn` that carries the handshake.
  var connection: OpaquePointer?

  private let delegate: any HandshakeDelegate
  private let options: ClientOptions
  private let applicationProtocol: String
  private let clientKey: ClientKey?
  private var credentials: gnutls_certificate_credentials_t?
  private let reference = UnsafeMutablePointer<ngtcp2_crypto_conn_ref>.allocate(capacity: 1)
  private var hasEnded = false
  private var isAwaitingAcceptance = false

  init(to host: String, applicationProtocol: String, delegate: any HandshakeDelegate)
    throws(Failure)
  {
    let options = delegate.options
    clientKey = try options.identity.map { identity throws(Failure) in
      try ClientKey(identity, for: delegate)
    }
    self.options = options
    self.delegate = delegate
    self.applicationProtocol = applicationProtocol
    reference.initialize(
      to: ngtcp2_crypto_conn_ref(
        get_conn: { QUICHandshake.at($0).connection },
        user_data: Unmanaged.passUnretained(self).toOpaque()))
    try checkGnuTLS(gnutls_certificate_allocate_credentials(&credentials))
    try checkGnuTLS(gnutls_init(&session, pinion_gnutls_client_flags))
    gnutls_session_set_ptr(session, reference)
    setCallbacks()
    try prepareHello(to: host)
  }

  deinit {
    if let session { gnutls_deinit(session) }
    if let credentials { gnutls_certificate_free_credentials(credentials) }
    reference.deallocate()
  }

  /// Why the handshake failed, if the delegate knows.
  var failureMessage: String? { delegate.failureMessage }

  /// Gives the verdict on a handshake that GnuTLS has finished.
  func finish() -> Bool {
    let parameters = parameters
    guard parameters.applicationProtocol == applicationProtocol else {
      fail(alert: UInt8(GNUTLS_A_NO_APPLICATION_PROTOCOL.rawValue), isFromServer: false)
      return false
    }
    guard delegate.approves(isResumed: parameters.isResumed) else { return false }
    hasEnded = true
    delegate.observe(.succeeded(parameters))
    // Neither packets nor resumed handshakes need the code for certificates.
    if !parameters.isResumed { pinion_gnutls_release_code_pages() }
    return true
  }

  /// Notes that the server has confirmed the handshake, and so accepts the client's certificate.
  func confirm() {
    guard isAwaitingAcceptance else { return }
    isAwaitingAcceptance = false
    delegate.observe(.certificateAccepted)
  }

  /// Notes the TLS alert that has ended the connection.
  func fail(alert: UInt8, isFromServer: Bool) {
    var text = describeAlert(alert)
    guard !hasEnded else {
      if isFromServer, isAwaitingAcceptance { delegate.observe(.certificateRefused(alert: text)) }
      return
    }
    hasEnded = true
    var kind = ProtocolError.Kind.other
    switch gnutls_alert_description_t(UInt32(alert)) {
    case GNUTLS_A_HANDSHAKE_FAILURE, GNUTLS_A_INSUFFICIENT_SECURITY:
      if isFromServer { kind = .algorithms }
    case GNUTLS_A_NO_APPLICATION_PROTOCOL:
      text = "the server does not offer \(applicationProtocol) on this port"
    default: break
    }
    delegate.observe(.failed(ProtocolError(kind: kind, text: text), parameters))
  }

  private static func at(_ reference: UnsafeMutablePointer<ngtcp2_crypto_conn_ref>!) -> Self {
    Unmanaged.fromOpaque(reference.pointee.user_data).takeUnretainedValue()
  }

  private static func of(_ session: gnutls_session_t?) -> Self {
    at(gnutls_session_get_ptr(session).assumingMemoryBound(to: ngtcp2_crypto_conn_ref.self))
  }

  private var parameters: TLSParameters {
    var selected = gnutls_datum_t()
    let hasProtocol = gnutls_alpn_get_selected_protocol(session, &selected) == 0
    let cipher = gnutls_ciphersuite_get(session).map { String(cString: $0) }
    return TLSParameters(
      version: cipher == nil ? nil : "TLSv1.3", cipher: cipher,
      applicationProtocol: hasProtocol ? String(decoding: selected.bytes, as: UTF8.self) : nil,
      isResumed: gnutls_session_is_resumed(session) != 0)
  }

  private func prepareHello(to host: String) throws(Failure) {
    try checkGnuTLS(gnutls_priority_set_direct(session, Self.floor, nil))
    try checkGnuTLS(ngtcp2_crypto_gnutls_configure_client_session(session))
    try checkGnuTLS(
      gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, UnsafeMutableRawPointer(credentials)))
    try checkGnuTLS(
      Array(applicationProtocol.utf8).withDatum {
        gnutls_alpn_set_protocols(session, $0, 1, GNUTLS_ALPN_MANDATORY.rawValue)
      })
    if IPAddress(host) == nil {
      try checkGnuTLS(gnutls_server_name_set(session, GNUTLS_NAME_DNS, host, host.utf8.count))
    }
    if options.asksForStaple || options.asksForTimestamps {
      try checkGnuTLS(gnutls_ocsp_status_request_enable_client(session, nil, 0, nil))
    }
    if let ticket = delegate.sessionToResume() as? QUICTicket {
      // One that GnuTLS refuses only makes this a full handshake.
      gnutls_session_set_data(session, ticket.data.data, Int(ticket.data.size))
    }
  }

  private func setCallbacks() {
    // The default writes the secrets to the file that SSLKEYLOGFILE names.
    gnutls_session_set_keylog_function(session) { _, _, _ in 0 }
    gnutls_session_set_verify_function(session) { QUICHandshake.of($0).checkServer() ? 0 : -1 }
    gnutls_certificate_set_retrieve_function2(credentials) {
      session, _, _, _, _, chain, length, privateKey in
      let key = QUICHandshake.of(session).awaitAcceptance()
      chain?.pointee = key?.chain
      length?.pointee = key?.chainLength ?? 0
      privateKey?.pointee = key?.privateKey
      return 0
    }
    gnutls_handshake_set_hook_function(session, pinion_gnutls_any_message, GNUTLS_HOOK_BOTH) {
      session, type, moment, isIncoming, _ in
      guard isIncoming != 0 else { return 0 }
      let message = gnutls_handshake_description_t(type)
      if moment == GNUTLS_HOOK_PRE { return QUICHandshake.of(session).admit(message) }
      if message == GNUTLS_HANDSHAKE_NEW_SESSION_TICKET, let ticket = QUICTicket(of: session) {
        QUICHandshake.of(session).delegate.observe(.newSession(ticket))
      }
      return 0
    }
  }

  /// GnuTLS's status for a message that it is about to read. It does not know QUIC's rules against
  /// key updates (RFC 9001 §6) and missing parameters (§8.2), and ngtcp2 aborts the process on both.
  private func admit(_ message: gnutls_handshake_description_t) -> Int32 {
    switch message {
    case GNUTLS_HANDSHAKE_KEY_UPDATE: GNUTLS_E_UNEXPECTED_HANDSHAKE_PACKET
    case GNUTLS_HANDSHAKE_FINISHED where ngtcp2_conn_get_remote_transport_params(connection) == nil:
      GNUTLS_E_MISSING_EXTENSION
    default: 0
    }
  }

  /// Runs once the server has proved that it has the leaf's key, and before the client signs.
  private func checkServer() -> Bool {
    var count: UInt32 = 0
    let start = gnutls_certificate_get_peers(session, &count)
    let sent = UnsafeBufferPointer(start: start, count: start == nil ? 0 : Int(count))
    let chain = sent.compactMap { Certificate(der: $0.bytes) }
    // With one left out, another could pass for the leaf whose key was proved.
    guard chain.count == sent.count, delegate.accepts(chain: chain), let leaf = chain.first else {
      return false
    }
    guard options.asksForStaple || options.asksForTimestamps else { return true }
    var response = gnutls_datum_t()
    let staple = gnutls_ocsp_status_request_get(session, &response) == 0 ? response.bytes : []
    // GnuTLS refuses a certificate that comes with SCTs in a TLS extension, so none are asked for.
    let timestamps =
      options.asksForTimestamps
      ? SignedCertificateTimestamp.all(in: leaf, staple: staple) : []
    return delegate.accepts(staple: staple, timestamps: timestamps, isResumed: false)
  }

  private func awaitAcceptance() -> ClientKey? {
    isAwaitingAcceptance = true
    delegate.observe(.certificateRequested)
    return clientKey
  }
}

/// A session as GnuTLS packs it, with its secret.
private final class QUICTicket: SessionTicket {
  let data: gnutls_datum_t

  init?(of session: gnutls_session_t?) {
    var packed = gnutls_datum_t()
    guard gnutls_session_get_data2(session, &packed) == 0 else { return nil }
    data = packed
  }

  deinit {
    gnutls_memset(data.data, 0, Int(data.size))
    pinion_gnutls_free(data.data)
  }

  var isSingleUse: Bool { true }
}
