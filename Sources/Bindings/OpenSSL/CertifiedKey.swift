import COpenSSL

/// A private key, its certificate, and the intermediates to send with that.
package struct CertifiedKey: Sendable {
  package let certificate: Certificate
  let intermediates: [Certificate]
  /// Only the public half, if the key is in a token.
  let key: Key
  package let token: TokenKey?

  /// Fails if none of the certificates is the key's.
  package init?(_ key: Key, among certificates: [Certificate]) {
    guard let own = certificates.first(where: { $0.belongs(to: key) }) else { return nil }
    self.key = key
    token = nil
    certificate = own
    intermediates = certificates.filter { $0 !== own }
  }

  init?(_ token: TokenKey, certificate: Certificate, among certificates: [Certificate]) {
    guard let key = certificate.publicKey else { return nil }
    self.key = key
    self.token = token
    self.certificate = certificate
    intermediates = certificates.filter { $0 !== certificate }
  }

  package var chain: [Certificate] { [certificate] + intermediates }

  /// Makes an `SSL_CTX` present this chain, and sign with `standIn` if there is one.
  func install(into context: OpaquePointer, signingWith standIn: Key? = nil) -> Bool {
    intermediates.withStack {
      SSL_CTX_use_cert_and_key(context, certificate.pointer, (standIn ?? key).pointer, $0, 1) == 1
    }
  }
}
