import COpenSSL
import Primitives

/// Makes every decision of one client handshake. Its calls come from inside OpenSSL or GnuTLS,
/// and perhaps from inside libcurl or ngtcp2.
package protocol HandshakeDelegate: AnyObject {
  var options: ClientOptions { get }
  /// Why the handshake failed, where more is known than OpenSSL's reason.
  var failureMessage: String? { get }

  func sessionToResume() -> (any SessionTicket)?
  /// Decides about the certificates that the server sent, leaf first. Resumption skips this.
  func accepts(chain: [Certificate]) -> Bool
  /// Decides once the server has said all it has to say, if a staple or SCTs were asked for.
  func accepts(staple: [UInt8], timestamps: [SignedCertificateTimestamp], isResumed: Bool) -> Bool
  /// The verdict on a handshake that the library has finished. Without it, nothing is sent.
  func approves(isResumed: Bool) -> Bool
  func observe(_ event: HandshakeEvent)
}

extension HandshakeDelegate {
  /// Has the token that holds the identity's key sign, as `TokenKey.sign` does, and reports a failure.
  package func signWithToken(_ input: [UInt8], isPSS: Bool) -> [UInt8]? {
    do { return try options.identity?.token?.sign(input, isPSS: isPSS) } catch {
      observe(.signingFailed(cause: error.message))
      return nil
    }
  }
}

/// What lets a client resume with a server that it has already verified.
package protocol SessionTicket: AnyObject {
  var isSingleUse: Bool { get }
}

/// What a client offers and asks for.
package struct ClientOptions {
  package var requiresTLS13 = false
  package var asksForStaple = false
  package var asksForTimestamps = false
  package var identity: CertifiedKey?

  package init() {}
}

package enum HandshakeEvent {
  case certificateRequested
  /// The server went on after its request for a client certificate.
  case certificateAccepted
  case certificateRefused(alert: String)
  /// The token that holds the client's key did not sign.
  case signingFailed(cause: String)
  case failed(ProtocolError, TLSParameters)
  case succeeded(TLSParameters)
  case newSession(any SessionTicket)
}

/// What the two sides agreed, as far as they got.
package struct TLSParameters {
  /// Such as `TLSv1.3`.
  package private(set) var version: String?
  package private(set) var cipher: String?
  package let applicationProtocol: String?
  package let isResumed: Bool

  package init(version: String?, cipher: String?, applicationProtocol: String?, isResumed: Bool) {
    self.version = version
    self.cipher = cipher
    self.applicationProtocol = applicationProtocol
    self.isResumed = isResumed
  }

  init(of connection: OpaquePointer?) {
    if let suite = SSL_get_current_cipher(connection) ?? SSL_get_pending_cipher(connection) {
      cipher = SSL_CIPHER_standard_name(suite).map { String(cString: $0) }
      version = String(cString: SSL_get_version(connection))
    }
    applicationProtocol = selectedProtocol(of: connection)
    isResumed = SSL_session_reused(connection) == 1
  }
}

/// An error in the TLS layer.
package struct ProtocolError {
  package enum Kind { case version, algorithms, notTLS, other }

  package let kind: Kind
  package let text: String

  package init(kind: Kind, text: String) {
    self.kind = kind
    self.text = text
  }

  /// The first error in OpenSSL's queue for this thread, if it is of this layer.
  static var queued: ProtocolError? {
    let error = ERR_peek_error()
    guard ERR_GET_LIB(error) == ERR_LIB_SSL else { return nil }
    let kind: Kind =
      switch ERR_GET_REASON(error) {
      case SSL_R_UNSUPPORTED_PROTOCOL, SSL_R_TLSV1_ALERT_PROTOCOL_VERSION, SSL_R_WRONG_SSL_VERSION:
        .version
      case SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE, SSL_R_TLSV1_ALERT_INSUFFICIENT_SECURITY,
        SSL_R_WRONG_CIPHER_RETURNED, SSL_R_WRONG_SIGNATURE_TYPE, SSL_R_WRONG_CURVE:
        .algorithms
      case SSL_R_WRONG_VERSION_NUMBER, SSL_R_PACKET_LENGTH_TOO_LONG: .notTLS
      default: .other
      }
    let text = ERR_reason_error_string(error).map { String(cString: $0) }
    return ProtocolError(kind: kind, text: text ?? "unknown error")
  }
}
