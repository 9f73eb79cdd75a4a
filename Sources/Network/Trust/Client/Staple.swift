import OpenSSL
import Primitives
import Settings

/// What a server's stapled OCSP response (RFC 6960) says of its certificate.
package enum Staple: Equatable, Sendable {
  case notChecked
  case absent
  case good(until: Timestamp)

  /// How far the responder's clock may be from this host's.
  private static let skew = Interval.minutes(5)
  /// For a response that names no next update. The CA/Browser Forum allows ten days at most.
  private static let longestLife = Interval.days(10)

  /// `response` is empty if the server sent none.
  init(_ response: [UInt8], for chain: VerifiedChain, mode: TrustPolicy.OCSPMode, at now: Timestamp)
    throws(TrustFailure)
  {
    self = mode == .off ? .notChecked : try Self.read(response, for: chain, at: now)
    guard self == .absent, mode == .require || chain.leaf.mustStaple else { return }
    let demand = mode == .require ? "\"ocsp: require\"" : "its certificate (must-staple)"
    throw TrustFailure(
      .stapleMissing, "the server sent no OCSP staple, which \(demand) demands. It must staple.")
  }

  private static func read(_ bytes: [UInt8], for chain: VerifiedChain, at now: Timestamp)
    throws(TrustFailure) -> Staple
  {
    if bytes.isEmpty { return .absent }
    let issuer = chain.authorities.first ?? chain.leaf
    switch OCSPResponse(bytes, about: chain.leaf, issuer: issuer, at: now) {
    // An unsigned error says as much as no staple does.
    case .unsuccessful: return .absent
    case .unreadable: throw invalid("cannot be read")
    case .badSignature: throw invalid("is not signed by the certificate's issuer")
    case .aboutAnotherCertificate: throw invalid("is about another certificate")
    case .unknown: throw invalid("says that the CA does not know the certificate")
    case .revoked:
      throw TrustFailure(
        .revoked, "the server's certificate has been revoked. Its operator must replace it.")
    case .good(let start, let nextUpdate):
      let end = nextUpdate ?? start + longestLife
      guard start - skew <= now, now <= end + skew else {
        throw TrustFailure(
          .stapleStale,
          "the OCSP staple holds from \(start.date) to \(end.date), and this host's clock says "
            + "\(now.date). Set the clock if it is wrong; otherwise the server must fetch a new staple."
        )
      }
      return .good(until: end)
    }
  }

  private static func invalid(_ flaw: String) -> TrustFailure {
    TrustFailure(.stapleInvalid, "the OCSP staple \(flaw). The server must fetch a new one.")
  }
}
