import COpenSSL
import Platform
import Primitives

/// An X.509 certificate. OpenSSL lets any number of threads read one.
package final class Certificate: @unchecked Sendable {
  /// Debian's whole root bundle is about 220 KB.
  private static let fileLimit = 4 << 20

  let pointer: OpaquePointer

  init(adopting pointer: OpaquePointer) { self.pointer = pointer }

  convenience init(sharing pointer: OpaquePointer) {
    X509_up_ref(pointer)
    self.init(adopting: pointer)
  }

  package convenience init?(der: [UInt8]) {
    guard let pointer = OpenSSL.decode(der, { d2i_X509(nil, $0, $1) }) else { return nil }
    self.init(adopting: pointer)
  }

  deinit { X509_free(pointer) }

  /// Reads one certificate in DER or any number in PEM, and at least one.
  package static func load(_ path: String) throws(Failure) -> [Certificate] {
    let content = try Files.readInput(path, limit: fileLimit)
    guard let certificates = parse(content) else {
      throw .usage("\(path.printable) holds a damaged certificate. Copy the file again.")
    }
    guard !certificates.isEmpty else {
      throw .usage("\(path.printable) holds no certificate. It should be in PEM or DER form.")
    }
    return certificates
  }

  /// The certificates in DER or PEM, or nil if a PEM block is damaged.
  package static func parse(_ content: [UInt8]) -> [Certificate]? {
    defer { ERR_clear_error() }
    if content.isEmpty { return [] }
    if let single = Certificate(der: content) { return [single] }
    return OpenSSL.reading(content.span) { source in
      var certificates: [Certificate] = []
      while let next = PEM_read_bio_X509(source, nil, { _, _, _, _ in -1 }, nil) {
        certificates.append(Certificate(adopting: next))
      }
      return ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE ? certificates : nil
    }
  }

  static func all(in stack: OpaquePointer?) -> [Certificate] {
    OpenSSL.items(of: stack).map { Certificate(sharing: $0) }
  }

  package var der: [UInt8] { OpenSSL.encode { i2d_X509(pointer, $0) } }

  package var pem: String {
    String(decoding: OpenSSL.written { PEM_write_bio_X509($0, pointer) == 1 } ?? [], as: UTF8.self)
  }

  /// The SubjectPublicKeyInfo, in DER.
  package var publicKeyInfo: [UInt8] {
    OpenSSL.encode { i2d_X509_PUBKEY(X509_get_X509_PUBKEY(pointer), $0) }
  }

  /// The signed part as it was before SCTs were put into it (RFC 6962 §3.2), in DER.
  package var precertificate: [UInt8]? {
    guard let copy = X509_dup(pointer) else { return nil }
    defer { X509_free(copy) }
    X509_EXTENSION_free(X509_delete_ext(copy, X509_get_ext_by_NID(copy, NID_ct_precert_scts, -1)))
    return OpenSSL.encode { i2d_re_X509_tbs(copy, $0) }
  }

  package func belongs(to key: Key) -> Bool {
    defer { ERR_clear_error() }
    return X509_check_private_key(pointer, key.pointer) == 1
  }

  var publicKey: Key? { Key(adopting: X509_get_pubkey(pointer)) }

  /// Escaped, and so safe to show.
  package var subject: String { Self.label(X509_get_subject_name(pointer)) }
  package var issuer: String { Self.label(X509_get_issuer_name(pointer)) }
  package var commonName: String? { Self.field(NID_commonName, of: X509_get_subject_name(pointer)) }

  package var notBefore: Timestamp { Self.time(X509_get0_notBefore(pointer)) }
  package var notAfter: Timestamp { Self.time(X509_get0_notAfter(pointer)) }

  /// The DNS names that it is valid for, not escaped.
  package var hostNames: [String] {
    let names = OpaquePointer(X509_get_ext_d2i(pointer, NID_subject_alt_name, nil, nil))
    defer { GENERAL_NAMES_free(names) }
    return OpenSSL.items(of: names).compactMap { name in
      var kind: Int32 = 0
      let value = GENERAL_NAME_get0_value(UnsafePointer(name), &kind)
      return kind == GEN_DNS ? Self.text(value?.assumingMemoryBound(to: ASN1_STRING.self)) : nil
    }
  }

  /// Whether its alternative names cover a host name or an IP address.
  package func covers(_ host: String) -> Bool {
    if IPAddress(host) != nil { return X509_check_ip_asc(pointer, host, 0) == 1 }
    let flags = X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT
    return X509_check_host(pointer, host, host.utf8.count, UInt32(flags), nil) == 1
  }

  /// `RSA 2048`, `EC 256`, `ED25519`.
  package var keyDescription: String {
    let key = X509_get0_pubkey(pointer)
    guard let key, let name = EVP_PKEY_get0_type_name(key).map({ String(cString: $0) }) else {
      return "unknown"
    }
    return name.hasPrefix("ED") ? name : "\(name) \(EVP_PKEY_get_bits(key))"
  }

  /// RSA of 2,048 bits or an elliptic curve of 256. OpenSSL's security level 2 admits P-224 and
  /// DSA too, and level 3 refuses RSA 2048.
  package var hasStrongKey: Bool {
    guard let key = X509_get0_pubkey(pointer) else { return false }
    switch EVP_PKEY_get_base_id(key) {
    case NID_rsaEncryption, NID_rsassaPss: return EVP_PKEY_get_bits(key) >= 2048
    case NID_X9_62_id_ecPublicKey: return EVP_PKEY_get_bits(key) >= 256
    case NID_ED25519, NID_ED448: return true
    default: return false
    }
  }

  /// SHA-256 or better, which OpenSSL rates at 128 bits.
  package var hasStrongSignature: Bool {
    var bits: Int32 = 0
    return X509_get_signature_info(pointer, nil, nil, &bits, nil) == 1 && bits >= 128
  }

  /// Whether its TLS feature extension names `status_request` (RFC 7633).
  package var mustStaple: Bool {
    let features = OpaquePointer(X509_get_ext_d2i(pointer, NID_tlsfeature, nil, nil))
    defer { TLS_FEATURE_free(features) }
    return OpenSSL.items(of: features).contains {
      ASN1_INTEGER_get(UnsafePointer($0)) == TLSEXT_TYPE_status_request
    }
  }

  private static func time(_ time: UnsafePointer<ASN1_TIME>?) -> Timestamp {
    OpenSSL.timestamp(time) ?? Timestamp(seconds: 0)
  }

  private static func label(_ name: OpaquePointer?) -> String {
    let text = field(NID_commonName, of: name) ?? field(NID_organizationName, of: name)
    return String((text ?? "(no name)").unicodeScalars.prefix(100)).printable
  }

  private static func field(_ identifier: Int32, of name: OpaquePointer?) -> String? {
    let index = X509_NAME_get_index_by_NID(name, identifier, -1)
    return index < 0 ? nil : text(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, index)))
  }

  private static func text(_ string: UnsafePointer<ASN1_STRING>?) -> String {
    String(decoding: OpenSSL.encode { ASN1_STRING_to_UTF8($0, string) }, as: UTF8.self)
  }
}

extension [Certificate] {
  /// Lends them to `body` as a `STACK_OF(X509)`.
  func withStack<Value>(_ body: (OpaquePointer?) -> Value) -> Value {
    let stack = OPENSSL_sk_new_null()
    defer { withExtendedLifetime(self) { OPENSSL_sk_free(stack) } }
    for certificate in self { OPENSSL_sk_push(stack, UnsafeRawPointer(certificate.pointer)) }
    return body(stack)
  }
}
