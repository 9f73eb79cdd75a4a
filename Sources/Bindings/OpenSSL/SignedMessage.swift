import COpenSSL
import Primitives

/// CMS signed data with its content inside (RFC 5652), in DER: the form of a signed Apple profile.
package struct SignedMessage {
  package let content: [UInt8]
  /// Who it says signed it. Nothing has checked that they are who they claim to be.
  package let signers: [Certificate]

  /// Opens a message. Fails if the bytes are not one, and throws if the signature does not fit.
  package init?(opening bytes: [UInt8]) throws(Failure) {
    defer { ERR_clear_error() }
    guard let message = OpenSSL.decode(bytes, { d2i_CMS_ContentInfo(nil, $0, $1) }) else {
      return nil
    }
    defer { CMS_ContentInfo_free(message) }
    guard OBJ_obj2nid(CMS_get0_type(message)) == NID_pkcs7_signed else {
      throw .usage("it is encrypted for one device. Export the profile without encryption.")
    }
    let flags = UInt32(CMS_NO_SIGNER_CERT_VERIFY | CMS_BINARY)
    guard let content = OpenSSL.written(by: { CMS_verify(message, nil, nil, nil, $0, flags) == 1 })
    else {
      throw .usage("its signature does not fit its content (\(OpenSSL.takeError())). Get it again.")
    }
    let stack = CMS_get0_signers(message)
    defer { OPENSSL_sk_free(stack) }
    self.content = content
    signers = Certificate.all(in: stack)
  }

  package static func sign(_ content: [UInt8], as signer: CertifiedKey) throws(Failure) -> [UInt8] {
    let flags = UInt32(CMS_BINARY | CMS_NOSMIMECAP)
    let message = OpenSSL.reading(content.span) { source in
      signer.intermediates.withStack {
        CMS_sign(signer.certificate.pointer, signer.key.pointer, $0, source, flags)
      }
    }
    guard let message else {
      throw .usage("cannot sign: \(OpenSSL.takeError()). Use a certificate with an RSA or EC key.")
    }
    defer { CMS_ContentInfo_free(message) }
    return OpenSSL.encode { i2d_CMS_ContentInfo(message, $0) }
  }
}
