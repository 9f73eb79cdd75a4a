import COpenSSL

package enum DigestAlgorithm: Sendable {
  case sha1, sha256, sha384, sha512

  /// The digest of some bytes, or nil if OpenSSL refuses the algorithm or is out of memory.
  package func callAsFunction(_ bytes: [UInt8]) -> [UInt8]? {
    var digest = [UInt8](repeating: 0, count: Int(EVP_MD_get_size(pointer)))
    guard EVP_Digest(bytes, bytes.count, &digest, nil, pointer, nil) == 1 else {
      ERR_clear_error()
      return nil
    }
    return digest
  }

  fileprivate var pointer: OpaquePointer? {
    switch self {
    case .sha1: EVP_sha1()
    case .sha256: EVP_sha256()
    case .sha384: EVP_sha384()
    case .sha512: EVP_sha512()
    }
  }
}

/// A public key that is given as bare numbers, and checks signatures that are too.
package final class VerifyingKey {
  package enum Curve { case p256, p384 }
  package enum EdwardsCurve { case ed25519, ed448 }

  private let pointer: OpaquePointer
  private let digest: DigestAlgorithm?
  /// For ECDSA, the bytes of r and s together.
  private let pairLength: Int?

  private init?(_ pointer: OpaquePointer?, digest: DigestAlgorithm?, pairLength: Int? = nil) {
    ERR_clear_error()
    guard let pointer else { return nil }
    self.pointer = pointer
    self.digest = digest
    self.pairLength = pairLength
  }

  /// For PKCS #1 v1.5 signatures. Both numbers are big-endian.
  package convenience init?(rsaModulus: [UInt8], exponent: [UInt8], digest: DigestAlgorithm) {
    let modulus = Self.number(rsaModulus)
    let exponent = Self.number(exponent)
    defer {
      BN_free(modulus)
      BN_free(exponent)
    }
    let key = Self.make("RSA") { builder in
      modulus != nil && exponent != nil
        && OSSL_PARAM_BLD_push_BN(builder, Self.lasting("n"), modulus) == 1
        && OSSL_PARAM_BLD_push_BN(builder, Self.lasting("e"), exponent) == 1
    }
    self.init(key, digest: digest)
  }

  /// For ECDSA. `point` is x and then y, and a signature is r and then s.
  package convenience init?(on curve: Curve, point: [UInt8]) {
    let group = Self.lasting(curve == .p256 ? "P-256" : "P-384")
    let uncompressed = [UInt8(POINT_CONVERSION_UNCOMPRESSED.rawValue)] + point
    let key = uncompressed.withUnsafeBytes { bytes in
      Self.make("EC") { builder in
        OSSL_PARAM_BLD_push_utf8_string(builder, Self.lasting("group"), group, 0) == 1
          && OSSL_PARAM_BLD_push_octet_string(
            builder, Self.lasting("pub"), bytes.baseAddress, bytes.count) == 1
      }
    }
    self.init(key, digest: curve == .p256 ? .sha256 : .sha384, pairLength: point.count)
  }

  package convenience init?(on curve: EdwardsCurve, point: [UInt8]) {
    let type = curve == .ed25519 ? NID_ED25519 : NID_ED448
    self.init(EVP_PKEY_new_raw_public_key(type, nil, point, point.count), digest: nil)
  }

  deinit { EVP_PKEY_free(pointer) }

  package func verifies(_ signature: [UInt8], of message: [UInt8]) -> Bool {
    guard signature.count == pairLength ?? signature.count else { return false }
    let encoded = pairLength == nil ? signature : Self.der(ofPair: signature)
    let context = EVP_MD_CTX_new()
    defer {
      EVP_MD_CTX_free(context)
      ERR_clear_error()
    }
    return context != nil && EVP_DigestVerifyInit(context, nil, digest?.pointer, nil, pointer) == 1
      && EVP_DigestVerify(context, encoded, encoded.count, message, message.count) == 1
  }

  private static func make(_ type: String, _ fill: (OpaquePointer) -> Bool) -> OpaquePointer? {
    guard let builder = OSSL_PARAM_BLD_new() else { return nil }
    defer { OSSL_PARAM_BLD_free(builder) }
    guard fill(builder), let parameters = OSSL_PARAM_BLD_to_param(builder) else { return nil }
    defer { OSSL_PARAM_free(parameters) }
    let context = EVP_PKEY_CTX_new_from_name(nil, type, nil)
    defer { EVP_PKEY_CTX_free(context) }
    var key: OpaquePointer?
    guard EVP_PKEY_fromdata_init(context) == 1,
      EVP_PKEY_fromdata(context, &key, pinion_public_key_selection, parameters) == 1
    else { return nil }
    return key
  }

  private static func der(ofPair pair: [UInt8]) -> [UInt8] {
    guard let signature = ECDSA_SIG_new() else { return [] }
    defer { ECDSA_SIG_free(signature) }
    let r = number(Array(pair.prefix(pair.count / 2)))
    let s = number(Array(pair.suffix(pair.count / 2)))
    guard ECDSA_SIG_set0(signature, r, s) == 1 else {
      BN_free(r)
      BN_free(s)
      return []
    }
    return OpenSSL.encode { i2d_ECDSA_SIG(signature, $0) }
  }

  private static func number(_ bytes: [UInt8]) -> OpaquePointer? {
    BN_bin2bn(bytes, Int32(clamping: bytes.count), nil)
  }

  /// A parameter builder keeps the pointers that it is given, which a `String` lends only for a call.
  private static func lasting(_ text: StaticString) -> UnsafePointer<CChar> {
    UnsafeRawPointer(text.utf8Start).assumingMemoryBound(to: CChar.self)
  }
}
