import CQUIC
import OpenSSL
import Primitives

/// A client identity as GnuTLS wants it. The private key stays with OpenSSL, which signs.
final class ClientKey {
  let chain: UnsafeMutablePointer<gnutls_pcert_st>
  private(set) var chainLength: UInt32 = 0
  private(set) var privateKey: gnutls_privkey_t?
  private let identity: CertifiedKey
  private let delegate: any HandshakeDelegate
  private let algorithm: gnutls_sign_algorithm_t

  init(_ identity: CertifiedKey, for delegate: any HandshakeDelegate) throws(Failure) {
    guard let scheme = identity.signatureScheme else {
      throw Failure("QUIC cannot use the kind of key in client_identity. Use RSA, ECDSA or EdDSA.")
    }
    self.identity = identity
    self.delegate = delegate
    algorithm = scheme.algorithm
    chain = .allocate(capacity: identity.chain.count)
    for certificate in identity.chain {
      let slot = chain + Int(chainLength)
      try checkGnuTLS(
        certificate.der.withDatum { gnutls_pcert_import_x509_raw(slot, $0, GNUTLS_X509_FMT_DER, 0) }
      )
      chainLength += 1
    }
    let sign: gnutls_privkey_sign_hash_func = { _, _, key, _, input, signature in
      ClientKey.at(key).sign(input?.pointee.bytes ?? [], into: signature)
    }
    try checkGnuTLS(gnutls_privkey_init(&privateKey))
    try checkGnuTLS(
      gnutls_privkey_import_ext4(
        privateKey, Unmanaged.passUnretained(self).toOpaque(), sign, sign, nil, nil,
        { _, question, key in ClientKey.at(key).answer(question) }, 0))
  }

  deinit {
    gnutls_privkey_deinit(privateKey)
    for index in 0..<Int(chainLength) { gnutls_pcert_deinit(chain + index) }
    chain.deallocate()
  }

  private static func at(_ pointer: UnsafeMutableRawPointer!) -> ClientKey {
    Unmanaged.fromOpaque(pointer).takeUnretainedValue()
  }

  /// The only use of the private key. It runs inside `QUICConnection.read`.
  private func sign(_ input: [UInt8], into result: UnsafeMutablePointer<gnutls_datum_t>?) -> Int32 {
    let signature =
      identity.token == nil
      ? identity.signHandshake(input)
      : delegate.signWithToken(input, isPSS: identity.signatureScheme == .rsaPSS)
    guard let signature, let copy = pinion_gnutls_allocate(signature.count) else {
      return GNUTLS_E_PK_SIGN_FAILED
    }
    let bytes = copy.initializeMemory(as: UInt8.self, from: signature, count: signature.count)
    result?.pointee = gnutls_datum_t(data: bytes, size: UInt32(signature.count))
    return 0
  }

  /// Tells GnuTLS what kind of key this is.
  private func answer(_ question: UInt32) -> Int32 {
    if question & UInt32(GNUTLS_PRIVKEY_INFO_HAVE_SIGN_ALGO) != 0 {
      return pinion_gnutls_algorithm_in(question) == algorithm.rawValue ? 1 : 0
    }
    var bits: UInt32 = 0
    let kind = gnutls_pubkey_get_pk_algorithm(chain.pointee.pubkey, &bits)
    switch Int32(clamping: question) {
    case GNUTLS_PRIVKEY_INFO_PK_ALGO: return kind
    case GNUTLS_PRIVKEY_INFO_PK_ALGO_BITS: return Int32(clamping: bits)
    default: return GNUTLS_E_UNIMPLEMENTED_FEATURE
    }
  }
}

extension SignatureScheme {
  fileprivate var algorithm: gnutls_sign_algorithm_t {
    switch self {
    case .ecdsaP256: GNUTLS_SIGN_ECDSA_SECP256R1_SHA256
    case .ecdsaP384: GNUTLS_SIGN_ECDSA_SECP384R1_SHA384
    case .ecdsaP521: GNUTLS_SIGN_ECDSA_SECP521R1_SHA512
    case .rsaPSS: GNUTLS_SIGN_RSA_PSS_RSAE_SHA256
    case .rsaPSSOnly: GNUTLS_SIGN_RSA_PSS_SHA256
    case .ed25519: GNUTLS_SIGN_EDDSA_ED25519
    case .ed448: GNUTLS_SIGN_EDDSA_ED448
    }
  }
}
