import COpenSSL
import Platform
import Primitives

/// Certificates that are trusted without further proof. Any number of threads may use one.
package final class RootStore: @unchecked Sendable {
  /// Loaded at the first handshake that needs it, and shared by every upstream and download.
  ///
  /// A folder of hashed names is searched for one issuer at a time, so only the roots in use are
  /// ever in memory. The bundle file is parsed only where there is no such folder, or on request.
  package static let system: RootStore = {
    let store = RootStore([])
    let folders = setting("SSL_CERT_DIR") ?? String(cString: X509_get_default_cert_dir())
    X509_STORE_load_path(store.pointer, folders)
    let isHashed = folders.fields(":").contains {
      Files.names(in: String($0)).contains { $0.hasSuffix(".0") }
    }
    if let file = setting("SSL_CERT_FILE") {
      X509_STORE_load_file(store.pointer, file)
    } else if !isHashed {
      X509_STORE_load_file(store.pointer, X509_get_default_cert_file())
    }
    ERR_clear_error()
    return store
  }()

  let pointer = X509_STORE_new()

  package init(_ roots: [Certificate]) {
    for root in roots { X509_STORE_add_cert(pointer, root.pointer) }
  }

  deinit { X509_STORE_free(pointer) }

  /// Why no path leads from a certificate to a root, and at which certificate.
  package struct Rejection: Error {
    package enum Reason: Equatable, Sendable {
      case unknownIssuer, notYetValid, expired, wrongPurpose
      case other(String)
    }

    package let reason: Reason
    package let certificate: Certificate

    fileprivate init(code: Int32, certificate: Certificate) {
      self.certificate = certificate
      reason =
        switch code {
        case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT, X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY,
          X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT, X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN,
          X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE, X509_V_ERR_CERT_UNTRUSTED:
          .unknownIssuer
        case X509_V_ERR_CERT_NOT_YET_VALID: .notYetValid
        case X509_V_ERR_CERT_HAS_EXPIRED: .expired
        case X509_V_ERR_INVALID_PURPOSE: .wrongPurpose
        default: .other(String(cString: X509_verify_cert_error_string(Int(code))))
        }
    }
  }

  /// Builds and checks the path from a server's certificate to a root, leaf first. With
  /// `isPartial`, it may end at a trusted certificate that is not self-signed.
  package func path(
    from leaf: Certificate, through others: [Certificate], isPartial: Bool, at now: Timestamp
  )
    -> Result<[Certificate], Rejection>
  {
    others.withStack { untrusted in
      let context = X509_STORE_CTX_new()
      defer { X509_STORE_CTX_free(context) }
      guard X509_STORE_CTX_init(context, pointer, leaf.pointer, untrusted) == 1,
        X509_STORE_CTX_set_purpose(context, X509_PURPOSE_SSL_SERVER) == 1
      else { return .failure(Rejection(code: X509_V_ERR_OUT_OF_MEM, certificate: leaf)) }
      X509_STORE_CTX_set_time(context, 0, now.seconds)
      if isPartial { X509_STORE_CTX_set_flags(context, UInt(X509_V_FLAG_PARTIAL_CHAIN)) }
      guard X509_verify_cert(context) == 1 else {
        let culprit = X509_STORE_CTX_get_current_cert(context).map { Certificate(sharing: $0) }
        return .failure(
          Rejection(code: X509_STORE_CTX_get_error(context), certificate: culprit ?? leaf))
      }
      return .success(Certificate.all(in: X509_STORE_CTX_get0_chain(context)))
    }
  }

  private static func setting(_ name: String) -> String? {
    Environment.value(of: name).flatMap { $0.isEmpty ? nil : $0 }
  }
}
