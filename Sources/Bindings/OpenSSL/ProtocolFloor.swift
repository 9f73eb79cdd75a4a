import COpenSSL

/// The protocol versions and algorithms of Apple's App Transport Security, for clients and servers.
/// Every one is set, so that the host's `openssl.cnf` decides nothing.
enum ProtocolFloor {
  private static let ciphers = "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20"
  private static let suites =
    "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256"
  private static let groups = "X25519:P-256:P-384:P-521"
  /// From OpenSSL 3.5. A star sends a key share, so servers without it need no second round.
  private static let hybridGroups = "*X25519MLKEM768:*" + groups
  private static let signatures = [
    "ECDSA+SHA256", "ECDSA+SHA384", "ECDSA+SHA512", "ed25519", "ed448", "rsa_pss_rsae_sha256",
    "rsa_pss_rsae_sha384", "rsa_pss_rsae_sha512", "rsa_pss_pss_sha256", "rsa_pss_pss_sha384",
    "rsa_pss_pss_sha512", "RSA+SHA256", "RSA+SHA384", "RSA+SHA512",
  ].joined(separator: ":")

  static func apply(to context: OpaquePointer, requiresTLS13: Bool) -> Bool {
    func set(_ command: Int32, _ list: String) -> Bool {
      list.withCString { SSL_CTX_ctrl(context, command, 0, .init(mutating: $0)) == 1 }
    }
    SSL_CTX_set_security_level(context, 2)
    SSL_CTX_set_options(context, pinion_ssl_options_on)
    SSL_CTX_clear_options(context, pinion_ssl_options_off)
    let hasHybrid = set(SSL_CTRL_SET_GROUPS_LIST, hybridGroups)
    ERR_clear_error()
    let version = requiresTLS13 ? TLS1_3_VERSION : TLS1_2_VERSION
    return SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, Int(version), nil) == 1
      && SSL_CTX_ctrl(context, SSL_CTRL_SET_MAX_PROTO_VERSION, 0, nil) == 1
      && SSL_CTX_set_cipher_list(context, ciphers) == 1
      && SSL_CTX_set_ciphersuites(context, suites) == 1
      && (hasHybrid || set(SSL_CTRL_SET_GROUPS_LIST, groups))
      && set(SSL_CTRL_SET_SIGALGS_LIST, signatures)
  }
}

/// Keeps a Swift object with an `SSL_CTX`, for its callbacks, until OpenSSL frees that.
enum ContextAttachment {
  private static let index = CRYPTO_get_ex_new_index(CRYPTO_EX_INDEX_SSL_CTX, 0, nil, nil, nil) {
    _, object, _, _, _, _ in
    if let object { Unmanaged<AnyObject>.fromOpaque(object).release() }
  }

  static func attach(_ object: AnyObject, to context: OpaquePointer) -> Bool {
    SSL_CTX_set_ex_data(context, index, Unmanaged.passRetained(object).toOpaque()) == 1
  }

  static func object<Object: AnyObject>(of connection: OpaquePointer?) -> Object? {
    SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), index).map {
      Unmanaged<Object>.fromOpaque($0).takeUnretainedValue()
    }
  }
}

extension [String] {
  /// Protocol names as ALPN carries them, each after its length.
  var alpnList: [UInt8] { flatMap { [UInt8(clamping: $0.utf8.count)] + $0.utf8 } }
}
