import COpenSSL
import Platform
import Primitives

/// Applies one upstream's policy to its connections on one loop, whether pinion or libcurl makes them.
///
/// Each connection gets an `SSL_CTX` of its own, as libcurl has it, so both transports pass through
/// the same lines. Sessions are kept here, and so never cross to another policy.
package final class Verifier {
  package let trust: TrustContext

  /// Called once for each handshake whose pins do not match, in either `pin_mode`. It runs inside
  /// OpenSSL, and perhaps inside libcurl, so it may only count and log.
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
    let context = SSL_CTX_new(TLS_client_method())
    defer { SSL_CTX_free(context) }
    let handshake = Handshake(self)
    let offer = protocols.alpnList
    guard let context, handshake.install(into: context),
      SSL_CTX_set_alpn_protos(context, offer, UInt32(offer.count)) == 0
    else { throw Failure("cannot start TLS: \(OpenSSL.takeError())") }
    let stream = try TLSStream(over: socket, context: context) { handshake.report.failure }
    stream.actAsClient(of: trust.host)
    return stream
  }

  /// Call from `CURLOPT_SSL_CTX_FUNCTION`, and fail the transfer if this returns false. After
  /// the handshake, the connection writes to `output`.
  package func install(intoCurlContext context: OpaquePointer, output: RecordBuffer? = nil) -> Bool
  {
    Handshake(self, output: output).install(into: context)
  }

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
