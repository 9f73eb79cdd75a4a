import COpenSSL
import Primitives

/// What an OCSP response (RFC 6960) says of one certificate, once its signature has been checked.
package enum OCSPResponse {
  case unreadable
  /// The responder sent an error, such as "try later", which is unsigned.
  case unsuccessful
  case badSignature
  case aboutAnotherCertificate
  case revoked
  case unknown
  case good(thisUpdate: Timestamp, nextUpdate: Timestamp?)

  package init(_ bytes: [UInt8], about leaf: Certificate, issuer: Certificate, at now: Timestamp) {
    self = Self.read(bytes, about: leaf, issuer: issuer, at: now)
  }

  private static func read(
    _ bytes: [UInt8], about leaf: Certificate, issuer: Certificate, at now: Timestamp
  ) -> Self {
    guard let response = OpenSSL.decode(bytes, { d2i_OCSP_RESPONSE(nil, $0, $1) }) else {
      return .unreadable
    }
    defer { OCSP_RESPONSE_free(response) }
    guard OCSP_response_status(response) == OCSP_RESPONSE_STATUS_SUCCESSFUL else {
      return .unsuccessful
    }
    let basic = OCSP_response_get1_basic(response)
    defer { OCSP_BASICRESP_free(basic) }
    guard let basic, isSigned(basic, by: issuer, at: now) else { return .badSignature }
    guard let entry = entry(in: basic, for: leaf, issuer: issuer) else {
      return .aboutAnotherCertificate
    }
    var thisUpdate: UnsafeMutablePointer<ASN1_TIME>?
    var nextUpdate: UnsafeMutablePointer<ASN1_TIME>?
    let status = OCSP_single_get0_status(entry, nil, nil, &thisUpdate, &nextUpdate)
    if status == V_OCSP_CERTSTATUS_REVOKED { return .revoked }
    guard status == V_OCSP_CERTSTATUS_GOOD, let start = OpenSSL.timestamp(thisUpdate) else {
      return .unknown
    }
    return .good(thisUpdate: start, nextUpdate: OpenSSL.timestamp(nextUpdate))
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
}
