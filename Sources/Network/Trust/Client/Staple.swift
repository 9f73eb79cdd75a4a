import COpenSSL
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
    guard let response = OpenSSL.decode(bytes, { d2i_OCSP_RESPONSE(nil, $0, $1) }) else {
      throw invalid("cannot be read")
    }
    defer { OCSP_RESPONSE_free(response) }
    // A responder's error, such as "try later", is unsigned and says as much as no staple does.
    guard OCSP_response_status(response) == OCSP_RESPONSE_STATUS_SUCCESSFUL else { return .absent }
    let basic = OCSP_response_get1_basic(response)
    defer { OCSP_BASICRESP_free(basic) }
    let issuer = chain.authorities.first ?? chain.leaf
    guard let basic, isSigned(basic, by: issuer, at: now) else {
      throw invalid("is not signed by the certificate's issuer")
    }
    guard let entry = entry(in: basic, for: chain.leaf, issuer: issuer) else {
      throw invalid("is about another certificate")
    }
    return try judge(entry, at: now)
  }

  /// By the issuer itself, or by a responder that it has certified for OCSP.
  private static func isSigned(_ response: OpaquePointer, by issuer: Certificate, at now: Timestamp)
    -> Bool
  {
    let store = RootStore([issuer])
    defer { withExtendedLifetime(store) {} }
    X509_STORE_set_flags(store.pointer, UInt(X509_V_FLAG_PARTIAL_CHAIN))
    X509_VERIFY_PARAM_set_time(X509_STORE_get0_param(store.pointer), now.seconds)
    return [issuer].withStack {
      OCSP_basic_verify(response, $0, store.pointer, UInt(OCSP_NOEXPLICIT)) == 1
    }
  }

  private static func entry(in response: OpaquePointer, for leaf: Certificate, issuer: Certificate)
    -> OpaquePointer?
  {
    // The responder chooses the digest that names the certificate.
    for digest in [EVP_sha1(), EVP_sha256(), EVP_sha384(), EVP_sha512()] {
      guard let name = OCSP_cert_to_id(digest, leaf.pointer, issuer.pointer) else { continue }
      defer { OCSP_CERTID_free(name) }
      let index = OCSP_resp_find(response, name, -1)
      if index >= 0 { return OCSP_resp_get0(response, index) }
    }
    return nil
  }

  private static func judge(_ entry: OpaquePointer, at now: Timestamp) throws(TrustFailure)
    -> Staple
  {
    var thisUpdate: UnsafeMutablePointer<ASN1_TIME>?
    var nextUpdate: UnsafeMutablePointer<ASN1_TIME>?
    let status = OCSP_single_get0_status(entry, nil, nil, &thisUpdate, &nextUpdate)
    if status == V_OCSP_CERTSTATUS_REVOKED {
      throw TrustFailure(
        .revoked, "the server's certificate has been revoked. Its operator must replace it.")
    }
    guard status == V_OCSP_CERTSTATUS_GOOD, let start = OpenSSL.timestamp(thisUpdate) else {
      throw invalid("says that the CA does not know the certificate")
    }
    let end = OpenSSL.timestamp(nextUpdate) ?? start + longestLife
    guard start - skew <= now, now <= end + skew else {
      throw TrustFailure(
        .stapleStale,
        "the OCSP staple holds from \(start.date) to \(end.date), and this host's clock says "
          + "\(now.date). Set the clock if it is wrong; otherwise the server must fetch a new staple."
      )
    }
    return .good(until: end)
  }

  private static func invalid(_ flaw: String) -> TrustFailure {
    TrustFailure(.stapleInvalid, "the OCSP staple \(flaw). The server must fetch a new one.")
  }
}
