import COpenSSL
import Primitives

/// pkcs11-provider, in a library context of its own. There it cannot take over TLS's other work, and
/// the host's `openssl.cnf` decides nothing. Its keys must be released before it is.
final class PKCS11Provider {
  /// False once the token's driver has failed to start.
  private(set) var hasDriver = true

  private let library: OpaquePointer
  private let providers: [OpaquePointer]

  init() throws(Failure) {
    defer { ERR_clear_error() }
    guard let library = OSSL_LIB_CTX_new() else { throw Failure("OpenSSL is out of memory") }
    self.library = library
    providers = ["default", "pkcs11"].compactMap { (name: String) in
      OSSL_PROVIDER_load(library, name)
    }
    guard providers.count == 2 else {
      throw .usage(
        "a pkcs11: key needs OpenSSL's PKCS#11 provider. Install the package pkcs11-provider, "
          + "which Debian 12 has in bookworm-backports.")
    }
  }

  deinit {
    for provider in providers.reversed() { OSSL_PROVIDER_unload(provider) }
    OSSL_LIB_CTX_free(library)
  }

  func loadKey(at uri: TokenURI) -> Key? {
    defer { ERR_clear_error() }
    let store = OSSL_STORE_open_ex(uri.text, library, nil, PINPrompt.method, nil, nil, nil, nil)
    hasDriver = store != nil
    guard let store else { return nil }
    defer { OSSL_STORE_close(store) }
    OSSL_STORE_expect(store, OSSL_STORE_INFO_PKEY)
    guard let found = OSSL_STORE_load(store) else { return nil }
    defer { OSSL_STORE_INFO_free(found) }
    return Key(adopting: OSSL_STORE_INFO_get1_PKEY(found))
  }

  /// Signs a digest, or with Ed25519 a message. If it fails, `takeError` says why.
  func sign(_ input: [UInt8], isPSS: Bool, with key: Key) -> [UInt8]? {
    ERR_clear_error()
    // Room for RSA of 16,384 bits, since the size that a token states may lack ECDSA's framing.
    var signature = [UInt8](repeating: 0, count: 2048)
    var count = signature.count
    if key.isEd25519 {
      let context = EVP_MD_CTX_new()
      defer { EVP_MD_CTX_free(context) }
      guard EVP_DigestSignInit_ex(context, nil, nil, library, nil, key.pointer, nil) == 1,
        EVP_DigestSign(context, &signature, &count, input, input.count) == 1
      else { return nil }
    } else {
      let context = EVP_PKEY_CTX_new_from_pkey(library, key.pointer, nil)
      defer { EVP_PKEY_CTX_free(context) }
      guard let digest = [32: EVP_sha256(), 48: EVP_sha384(), 64: EVP_sha512()][input.count],
        EVP_PKEY_sign_init(context) == 1, EVP_PKEY_CTX_set_signature_md(context, digest) == 1,
        !isPSS || Self.usePSS(in: context, digest: digest),
        EVP_PKEY_sign(context, &signature, &count, input, input.count) == 1
      else { return nil }
    }
    return Array(signature.prefix(count))
  }

  /// Empties this thread's error queue, in which the token's own error comes first.
  static func takeError() -> String {
    defer { ERR_clear_error() }
    return ERR_reason_error_string(ERR_peek_error()).map { String(cString: $0) }
      ?? "it gives no reason"
  }

  private static func usePSS(in context: OpaquePointer?, digest: OpaquePointer?) -> Bool {
    EVP_PKEY_CTX_set_rsa_padding(context, RSA_PKCS1_PSS_PADDING) == 1
      && EVP_PKEY_CTX_set_rsa_pss_saltlen(context, RSA_PSS_SALTLEN_DIGEST) == 1
      && EVP_PKEY_CTX_set_rsa_mgf1_md(context, digest) == 1
  }
}

/// Answers the provider's questions for a PIN. Only the tokens' thread uses it.
enum PINPrompt {
  nonisolated(unsafe) private static var pin: Secret?
  nonisolated(unsafe) private static var wasAsked = false

  /// It is also made OpenSSL's default, with which the provider would otherwise ask the terminal.
  nonisolated(unsafe) static let method: OpaquePointer? = {
    let method = UI_create_method("pinion")
    UI_method_set_reader(method) { prompt, question in
      guard UI_get_string_type(question) == UIT_PROMPT else { return 1 }
      PINPrompt.wasAsked = true
      let status = PINPrompt.pin.take()?.withCString { UI_set_result(prompt, question, $0) }
      return status == 0 ? 1 : 0
    }
    UI_set_default_method(method)
    return method
  }()

  /// Gives out the PIN at most once while `body` runs, so that a wrong one costs one try.
  static func answering<Value>(with pin: Secret?, _ body: () -> Value) -> (
    value: Value, wasAsked: Bool
  ) {
    self.pin = pin
    wasAsked = false
    defer { self.pin = nil }
    let value = body()
    return (value, wasAsked)
  }
}
