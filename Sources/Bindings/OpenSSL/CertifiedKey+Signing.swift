import COpenSSL

/// How a key signs in TLS 1.3 (RFC 8446 §4.2.3). Each kind of key has one that suits it.
package enum SignatureScheme: Sendable {
  case ecdsaP256, ecdsaP384, ecdsaP521
  /// RSA-PSS with SHA-256: by an ordinary RSA key, or by one that is only for PSS.
  case rsaPSS, rsaPSSOnly
  case ed25519, ed448
}

// For a TLS library other than OpenSSL, which never sees the private key.
extension CertifiedKey {
  /// Nil for a key that TLS 1.3 cannot use.
  package var signatureScheme: SignatureScheme? {
    guard let publicKey = X509_get0_pubkey(certificate.pointer) else { return nil }
    switch (EVP_PKEY_get_base_id(publicKey), EVP_PKEY_get_bits(publicKey)) {
    case (NID_X9_62_id_ecPublicKey, 256): return .ecdsaP256
    case (NID_X9_62_id_ecPublicKey, 384): return .ecdsaP384
    case (NID_X9_62_id_ecPublicKey, 521): return .ecdsaP521
    case (NID_rsaEncryption, _): return .rsaPSS
    case (NID_rsassaPss, _): return .rsaPSSOnly
    case (NID_ED25519, _): return .ed25519
    case (NID_ED448, _): return .ed448
    default: return nil
    }
  }

  /// Signs by `signatureScheme`. `input` is a digest, or for EdDSA the message itself.
  package func signHandshake(_ input: [UInt8]) -> [UInt8]? {
    defer { ERR_clear_error() }
    var count = Int(EVP_PKEY_get_size(key.pointer))
    var signature = [UInt8](repeating: 0, count: count)
    let scheme = signatureScheme
    if scheme == .ed25519 || scheme == .ed448 {
      let context = EVP_MD_CTX_new()
      defer { EVP_MD_CTX_free(context) }
      guard EVP_DigestSignInit(context, nil, nil, nil, key.pointer) == 1,
        EVP_DigestSign(context, &signature, &count, input, input.count) == 1
      else { return nil }
      return Array(signature.prefix(count))
    }
    let context = EVP_PKEY_CTX_new(key.pointer, nil)
    defer { EVP_PKEY_CTX_free(context) }
    guard EVP_PKEY_sign_init(context) == 1 else { return nil }
    if scheme == .rsaPSS || scheme == .rsaPSSOnly {
      guard EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) == 1,
        EVP_PKEY_CTX_set_signature_md(context, EVP_sha256()) == 1,
        EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) == 1
      else { return nil }
    }
    guard EVP_PKEY_sign(context, &signature, &count, input, input.count) == 1 else { return nil }
    return Array(signature.prefix(count))
  }
}
