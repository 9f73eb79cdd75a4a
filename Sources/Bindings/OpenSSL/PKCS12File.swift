import COpenSSL
import Primitives

package enum PKCS12File {
  package typealias Content = (key: Key, certificates: [Certificate])

  package static func open(_ path: String, password: Secret?) throws(Failure) -> Content {
    defer { ERR_clear_error() }
    let file = try Secret(reading: path)
    guard let archive = file.reading({ d2i_PKCS12_bio($0, nil) }) else {
      throw .usage("\(path.printable) is not a PKCS#12 file. For PEM, use certificate and key.")
    }
    defer { PKCS12_free(archive) }
    let secret = password ?? Secret()
    if let content = parse(archive, secret) { return content }
    if ERR_GET_REASON(ERR_peek_last_error()) == PKCS12_R_MAC_VERIFY_FAILURE {
      throw .wrongPassword(for: path, wasGiven: password != nil)
    }
    if let content = parseWithLegacyCiphers(file, secret) { return content }
    throw .usage(
      "\(path.printable) holds no key and certificate that OpenSSL can read. Export it again with "
        + "its private key; if it is encrypted with RC2, install OpenSSL's legacy provider.")
  }

  private static func parse(_ archive: OpaquePointer?, _ password: Secret) -> Content? {
    var (key, certificate, others): (OpaquePointer?, OpaquePointer?, OpaquePointer?)
    guard password.withCString({ PKCS12_parse(archive, $0, &key, &certificate, &others) }) == 1
    else { return nil }
    defer { OPENSSL_sk_free(others) }
    let pointers = [certificate].compactMap { $0 } + OpenSSL.items(of: others)
    let certificates = pointers.map { Certificate(adopting: $0) }
    return Key(adopting: key).map { ($0, certificates) }
  }

  /// Apple's Keychain encrypts its exports with RC2, which OpenSSL keeps in its legacy provider.
  /// That is loaded into a library context of its own, for this thread alone, so TLS never sees it.
  /// Objects belong to their context, so the content leaves it in encoded form.
  private static func parseWithLegacyCiphers(_ file: Secret, _ password: Secret) -> Content? {
    let encodedKey = BIO_new(BIO_s_secmem())
    defer { BIO_free(encodedKey) }
    let encodedCertificates: [[UInt8]]? = withLegacyCiphers {
      let archive = file.reading { d2i_PKCS12_bio($0, nil) }
      defer { PKCS12_free(archive) }
      guard let content = parse(archive, password) else { return nil }
      i2d_PKCS8PrivateKeyInfo_bio(encodedKey, content.key.pointer)
      return content.certificates.map(\.der)
    }
    guard let encodedCertificates, let key = Key(adopting: d2i_PrivateKey_bio(encodedKey, nil))
    else { return nil }
    return (key, encodedCertificates.compactMap { Certificate(der: $0) })
  }

  private static func withLegacyCiphers<Value>(_ body: () -> Value?) -> Value? {
    guard let library = OSSL_LIB_CTX_new() else { return nil }
    let providers = [OSSL_PROVIDER_load(library, "default"), OSSL_PROVIDER_load(library, "legacy")]
    let previous = OSSL_LIB_CTX_set0_default(library)
    defer {
      OSSL_LIB_CTX_set0_default(previous)
      for provider in providers where provider != nil { OSSL_PROVIDER_unload(provider) }
      OSSL_LIB_CTX_free(library)
    }
    return body()
  }
}
