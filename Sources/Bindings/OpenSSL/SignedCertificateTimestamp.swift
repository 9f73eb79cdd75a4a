import COpenSSL
import Primitives

/// A log's promise to publish a certificate (RFC 6962 §3.2), as the server sent it.
package struct SignedCertificateTimestamp {
  package let logID: [UInt8]
  package let time: Timestamp
  package let extensions: [UInt8]
  package let signature: [UInt8]
  /// Whether it came inside the certificate, rather than in the handshake or the staple.
  package let isEmbedded: Bool

  /// Fails for any version but the first.
  init?(_ stamp: OpaquePointer) {
    typealias Getter = (OpaquePointer?, UnsafeMutablePointer<UnsafeMutablePointer<UInt8>?>?) -> Int
    func field(_ getter: Getter) -> [UInt8] {
      var start: UnsafeMutablePointer<UInt8>?
      let count = getter(stamp, &start)
      return Array(UnsafeBufferPointer(start: start, count: count))
    }
    guard SCT_get_version(stamp) == SCT_VERSION_V1 else { return nil }
    logID = field(SCT_get0_log_id)
    time = Timestamp(milliseconds: Int(clamping: SCT_get_timestamp(stamp)))
    extensions = field(SCT_get0_extensions)
    signature = field(SCT_get0_signature)
    isEmbedded = SCT_get_source(stamp) == SCT_SOURCE_X509V3_EXTENSION
  }
}

extension SignedCertificateTimestamp {
  /// Those in a certificate and in its staple (RFC 6962 §3.3), for a handshake that OpenSSL did
  /// not make.
  package static func all(in leaf: Certificate, staple: [UInt8]) -> [Self] {
    defer { ERR_clear_error() }
    var lists = [OpaquePointer(X509_get_ext_d2i(leaf.pointer, NID_ct_precert_scts, nil, nil))]
    let response = OpenSSL.decode(staple) { d2i_OCSP_RESPONSE(nil, $0, $1) }
    defer { OCSP_RESPONSE_free(response) }
    if let response, let basic = OCSP_response_get1_basic(response) {
      defer { OCSP_BASICRESP_free(basic) }
      lists += (0..<max(OCSP_resp_count(basic), 0)).map { index in
        let entry = OCSP_resp_get0(basic, index)
        return OpaquePointer(OCSP_SINGLERESP_get1_ext_d2i(entry, NID_ct_cert_scts, nil, nil))
      }
    }
    defer { lists.forEach(SCT_LIST_free) }
    return lists.flatMap(OpenSSL.items).compactMap(Self.init)
  }
}
