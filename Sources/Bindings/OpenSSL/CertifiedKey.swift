import COpenSSL

/// A private key, its certificate, and the intermediates to send with that.
package struct CertifiedKey: Sendable {
  package let certificate: Certificate
  let intermediates: [Certificate]
  let key: Key

  /// Fails if none of the certificates is the key's.
  package init?(_ key: Key, among certificates: [Certificate]) {
    guard let own = certificates.first(where: { $0.belongs(to: key) }) else { return nil }
    self.key = key
    certificate = own
    intermediates = certificates.filter { $0 !== own }
  }

  package var chain: [Certificate] { [certificate] + intermediates }

  /// Makes an `SSL_CTX` present this chain.
  func install(into context: OpaquePointer) -> Bool {
    intermediates.withStack {
      SSL_CTX_use_cert_and_key(context, certificate.pointer, key.pointer, $0, 1) == 1
    }
  }
}
