import COpenSSL
import Platform
import Primitives

/// An `SSL_CTX` for a listener. Any number of threads may use one.
package final class TLSServerContext: @unchecked Sendable {
  /// A digest that is equal when the certificates and protocols are.
  package let fingerprint: [UInt8]
  private let context: OpaquePointer
  private let isForDoT: Bool

  /// `protocols` are the ALPN names, best first. A client that offers none of them is let in.
  /// With `authorities`, every client must show a certificate from one of them.
  package init(
    _ identity: CertifiedKey, clientAuthorities authorities: [Certificate], protocols: [String]
  ) throws(Failure) {
    fingerprint = sha256(
      identity.chain.flatMap(\.der) + [0] + authorities.flatMap(\.der) + protocols.alpnList)
    guard let context = SSL_CTX_new(TLS_server_method()) else {
      throw Failure("cannot start TLS: \(OpenSSL.takeError())")
    }
    self.context = context
    isForDoT = protocols == ["dot"]
    guard ProtocolFloor.apply(to: context, requiresTLS13: false), identity.install(into: context),
      ContextAttachment.attach(ProtocolChoice(protocols), to: context)
    else {
      throw .usage(OpenSSL.takeError())
    }
    SSL_CTX_set_alpn_select_cb(
      context,
      { connection, chosen, length, offer, offerLength, _ in
        let choice: ProtocolChoice? = ContextAttachment.object(of: connection)
        guard let name = choice?.choose(from: .init(start: offer, count: Int(offerLength))) else {
          return SSL_TLSEXT_ERR_NOACK
        }
        chosen?.pointee = name.baseAddress
        length?.pointee = UInt8(clamping: name.count)
        return SSL_TLSEXT_ERR_OK
      }, nil)
    acknowledgeServerNames()
    // Clients resume with tickets, which cost the server no memory. Their key dies with this
    // context, so no session outlives a change of the client CAs.
    SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, Int(SSL_SESS_CACHE_OFF), nil)
    SSL_CTX_set_session_id_context(context, fingerprint, UInt32(fingerprint.count))
    SSL_CTX_set_num_tickets(context, 1)
    guard authorities.isEmpty || demandClientCertificates(from: authorities) else {
      throw .usage(OpenSSL.takeError())
    }
  }

  deinit { SSL_CTX_free(context) }

  package func stream(over socket: Socket) throws(Failure) -> any ByteStream {
    let stream = try TLSStream(over: socket, context: context)
    stream.actAsServer(separatingMessages: isForDoT)
    return stream
  }

  /// A session of TLS 1.2 keeps its server name for a resumption only if that was acknowledged.
  private func acknowledgeServerNames() {
    let callback:
      @convention(c) (OpaquePointer?, UnsafeMutablePointer<Int32>?, UnsafeMutableRawPointer?) ->
        Int32 = { _, _, _ in SSL_TLSEXT_ERR_OK }
    SSL_CTX_callback_ctrl(
      context, SSL_CTRL_SET_TLSEXT_SERVERNAME_CB,
      unsafeBitCast(callback, to: (@convention(c) () -> Void).self))
  }

  private func demandClientCertificates(from authorities: [Certificate]) -> Bool {
    let store = RootStore(authorities)
    guard X509_STORE_set_flags(store.pointer, UInt(X509_V_FLAG_PARTIAL_CHAIN)) == 1,
      // Not the context's own store, from which OpenSSL would also extend the server's chain.
      SSL_CTX_ctrl(context, SSL_CTRL_SET_VERIFY_CERT_STORE, 1, .init(store.pointer)) == 1
    else { return false }
    // Their names let a device pick the right one of its certificates.
    for authority in authorities { SSL_CTX_add_client_CA(context, authority.pointer) }
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nil)
    // Resuming checks no certificate and earns a fresh ticket, so a device could go on for ever.
    return SSL_CTX_set_session_ticket_cb(
      context, nil,
      { _, session, _, _, status, _ in
        guard status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW,
          let peer = SSL_SESSION_get0_peer(session),
          Clock.wall < Certificate(sharing: peer).notAfter
        else { return SSL_TICKET_RETURN_IGNORE_RENEW }
        return SSL_TICKET_RETURN_USE_RENEW
      }, nil) == 1
  }
}

private final class ProtocolChoice {
  private let protocols: [String]

  init(_ protocols: [String]) { self.protocols = protocols }

  /// Points into the client's list, as OpenSSL expects.
  func choose(from offer: UnsafeBufferPointer<UInt8>) -> UnsafeBufferPointer<UInt8>? {
    for wanted in protocols {
      var rest = offer[...]
      while let length = rest.popFirst() {
        let name = rest.prefix(Int(length))
        if name.elementsEqual(wanted.utf8) { return UnsafeBufferPointer(rebasing: name) }
        rest = rest.dropFirst(name.count)
      }
    }
    return nil
  }
}
