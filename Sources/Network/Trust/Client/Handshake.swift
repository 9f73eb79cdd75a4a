import OpenSSL
import Platform
import Primitives
import Settings

/// Takes one connection through its upstream's policy.
///
/// The chain and the pins are checked when the certificates arrive; the staple and the SCTs once the
/// server has said all it has to say. Both come before the client's certificate or any query leaves.
final class Handshake: HandshakeDelegate {
  private var report = HandshakeReport()
  private let verifier: Verifier
  /// When sessions from this connection may be resumed, or nil for never.
  private var trusted: ClosedRange<Timestamp>?

  private var hasCheckedEvidence = false

  init(_ verifier: Verifier) { self.verifier = verifier }

  private var trust: TrustContext { verifier.trust }

  var options: ClientOptions {
    var options = ClientOptions()
    options.requiresTLS13 = trust.policy.minimumVersion == .tls13
    options.asksForStaple = trust.policy.ocsp != .off
    options.asksForTimestamps = trust.logs != nil
    options.identity = trust.identity?.certifiedKey
    return options
  }

  var failureMessage: String? { report.failure?.message }

  func sessionToResume() -> (any SessionTicket)? {
    let session = verifier.sessions.take(at: Clock.wall)
    trusted = session?.trusted
    return session?.ticket
  }

  func accepts(chain presented: [Certificate]) -> Bool {
    guard !Coroutine.isCancelled else { return false }
    report.presented = presented
    return passes { () throws(TrustFailure) in
      let now = Clock.wall
      trusted = nil
      let chain = try trust.validate(presented, at: now)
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
  }

  func accepts(staple: [UInt8], timestamps: [SignedCertificateTimestamp], isResumed: Bool) -> Bool {
    guard let chain = report.chain else { return isResumed }
    hasCheckedEvidence = true
    return passes { () throws(TrustFailure) in
      let now = Clock.wall
      report.staple = try Staple(staple, for: chain, mode: trust.policy.ocsp, at: now)
      report.logCount = try trust.logs?.check(timestamps, for: chain, at: now)
      if case .good(let end) = report.staple {
        trusted = trusted?.clamped(to: Timestamp(seconds: 0)...max(end, now))
      }
    }
  }

  /// Requires that each check really ran, so that a callback which was skipped cannot pass for one that agreed.
  func approves(isResumed: Bool) -> Bool {
    guard report.failure == nil else { return false }
    if isResumed { return trusted != nil }
    return report.pins != nil
      && (hasCheckedEvidence || (trust.policy.ocsp == .off && trust.logs == nil))
  }

  func observe(_ event: HandshakeEvent) {
    switch event {
    case .certificateRequested: verifier.isAwaitingAcceptance = true
    case .certificateAccepted: verifier.isAwaitingAcceptance = false
    case .certificateRefused(let alert): fail(verifier.clientRefusal(alert))
    case .signingFailed(let cause): fail(TrustFailure(.clientKey, cause))
    case .failed(let error, let parameters):
      fail(TrustFailure(error, minimum: trust.policy.minimumVersion))
      end(with: parameters)
    case .succeeded(let parameters):
      verifier.failure = nil
      end(with: parameters)
    case .newSession(let ticket):
      if let trusted { verifier.sessions.add(.init(ticket: ticket, trusted: trusted)) }
    }
  }

  private func passes(_ check: () throws(TrustFailure) -> Void) -> Bool {
    do { try check() } catch { fail(error) }
    return report.failure == nil
  }

  /// The first cause stands: a refusal of ours also comes back as an error from OpenSSL.
  private func fail(_ failure: TrustFailure) {
    guard report.failure == nil else { return }
    report.failure = failure
    trusted = nil
    verifier.failure = failure
    verifier.forgetSessions()
  }

  private func end(with parameters: TLSParameters) {
    // The link that would hear of it is being taken apart.
    guard !Coroutine.isCancelled else { return }
    report.version = parameters.version
    report.cipher = parameters.cipher
    report.applicationProtocol = parameters.applicationProtocol
    report.isResumed = parameters.isResumed
    verifier.onHandshake?(report)
  }
}
