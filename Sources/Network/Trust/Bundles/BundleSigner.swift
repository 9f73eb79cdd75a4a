import COpenSSL
import Glibc
import Platform
import Primitives
import Settings

/// The private Ed25519 key that signs pin bundles.
package struct BundleSigner: Sendable {
  private let key: Key

  /// A new key.
  package init() throws(Failure) {
    let context = EVP_PKEY_CTX_new_id(NID_ED25519, nil)
    defer { EVP_PKEY_CTX_free(context) }
    var pointer: OpaquePointer?
    guard EVP_PKEY_keygen_init(context) == 1, EVP_PKEY_keygen(context, &pointer) == 1,
      let key = Key(adopting: pointer)
    else { throw Failure("cannot make a key: \(OpenSSL.takeError())") }
    self.key = key
  }

  package init(reading path: String, password: IdentitySource.Password? = nil) throws(Failure) {
    key = try Key.load(path, password: try password.map(Secret.init))
    guard EVP_PKEY_get_base_id(key.pointer) == NID_ED25519 else {
      throw .usage("\(path.printable) is not an Ed25519 key. Make one with \"pinion pins keygen\".")
    }
  }

  package var publicKey: BundleKey {
    var bytes = [UInt8](repeating: 0, count: 32)
    var count = 32
    EVP_PKEY_get_raw_public_key(key.pointer, &bytes, &count)
    return BundleKey(bytes: bytes)
  }

  /// Writes the key as PEM to a new file that only its owner can read. Never replaces a file.
  package func save(to path: String) throws(Failure) {
    let number = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0o600)
    guard number >= 0 else {
      guard errno == EEXIST else { throw SystemError.last.failure(to: "write \(path.printable)") }
      throw .usage("\(path.printable) exists, and a key is never overwritten. Name a new file.")
    }
    let file = File(adopting: number, path: path)
    let sink = BIO_new_fd(number, BIO_NOCLOSE)
    defer { BIO_free(sink) }
    guard PEM_write_bio_PrivateKey(sink, key.pointer, nil, nil, 0, nil, nil) == 1 else {
      let cause = SystemError.last
      Files.remove(path)
      throw cause.failure(to: "write \(path.printable)")
    }
    try file.synchronize()
  }

  package func sign(_ bundle: PinBundle) throws(Failure) -> SignedBundle {
    let payload = Array(bundle.json.text.utf8)
    let message = SignedBundle.message(for: payload)
    let context = EVP_MD_CTX_new()
    defer { EVP_MD_CTX_free(context) }
    var signature = [UInt8](repeating: 0, count: 64)
    var count = 64
    guard EVP_DigestSignInit(context, nil, nil, nil, key.pointer) == 1,
      EVP_DigestSign(context, &signature, &count, message, message.count) == 1
    else { throw Failure("cannot sign: \(OpenSSL.takeError())") }
    return SignedBundle(payload: payload, signature: signature)
  }
}

extension BundleKey {
  func verifies(_ signature: [UInt8], of message: [UInt8]) -> Bool {
    defer { ERR_clear_error() }
    let key = Key(adopting: EVP_PKEY_new_raw_public_key(NID_ED25519, nil, bytes, bytes.count))
    return key?.verifies(signature, of: message, digest: nil) ?? false
  }
}
