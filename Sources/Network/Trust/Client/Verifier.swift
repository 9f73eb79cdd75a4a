import OpenSSL
import Platform
import Primitives

/// Applies one upstream's policy to its connections on one loop, whether pinion or libcurl makes them.
///
/// Sessions are kept here, and so never cross to another policy.
package final class Verifier {
  package let trust: TrustContext

  /// Called once for each handshake whose pins do not match, in either `pin_mode`. It runs inside
  /// the TLS library, and perhaps inside libcurl, so it may only count and log.
  package var onPinMismatch: (TrustFailure) -> Void = { _ in }
  /// Called, under the same terms, when a handshake has ended either way.
  package var onHandshake: ((HandshakeReport) -> Void)?

  var sessions = SessionCache()
  var failure: TrustFailure?
  /// A server asked for a client certificate and has not yet shown that it accepts the reply. Many
  /// refuse by closing the connection without an alert.
  var isAwaitingAcceptance = false

  package init(_ trust: TrustContext) { self.trust = trust }

  /// TLS as a client. `establish` ends only after the whole policy has passed.
  package func stream(over socket: Socket, protocols: [String] = ["dot"]) throws(Failure)
    -> any ByteStream
  {
    try TLSClient.stream(
      over: socket, to: trust.host, protocols: protocols, delegate: Handshake(self))
  }

  /// The policy for one connection that libcurl or ngtcp2 makes.
  package func makeHandshake() -> any HandshakeDelegate { Handshake(self) }

  /// Why a connection has just failed, if TLS was the cause. In TLS 1.3 a server refuses a client
  /// certificate only after the handshake, so ask whenever a connection ends before its first answer.
  package func takeFailure() -> TrustFailure? {
    let wasAwaiting = exchange(&isAwaitingAcceptance, with: false)
    return failure.take() ?? (wasAwaiting ? clientRefusal("it closed the connection") : nil)
  }

  /// Resuming on another network would tell the server that it is the same client.
  package func forgetSessions() { sessions = SessionCache() }

  func clientRefusal(_ cause: String) -> TrustFailure {
    trust.identity == nil ? .clientCertificateMissing : .clientCertificateRefused(cause)
  }
}

/// What one handshake showed, as far as it got.
package struct HandshakeReport: Sendable {
  /// `TLSv1.3`.
  package var version: String?
  package var cipher: String?
  package var applicationProtocol: String?
  /// A resumed handshake carries no certificates, and leaves the fields below empty.
  package var isResumed = false
  /// As sent, and so not to be trusted.
  package var presented: [Certificate] = []
  package var chain: VerifiedChain?
  package var pins: PinVerdict?
  package var staple: Staple?
  /// How many logs vouch for the certificate, if `ct_logs` is set.
  package var logCount: Int?
  package var failure: TrustFailure?
}
