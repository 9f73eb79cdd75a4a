import COpenSSL
import Platform
import Primitives

/// A public or private key. OpenSSL lets any number of threads use one, and wipes it when freed.
package final class Key: @unchecked Sendable {
  let pointer: OpaquePointer

  init?(adopting pointer: OpaquePointer?) {
    guard let pointer else { return nil }
    self.pointer = pointer
  }

  package convenience init?(subjectPublicKeyInfo: [UInt8]) {
    self.init(adopting: OpenSSL.decode(subjectPublicKeyInfo) { d2i_PUBKEY(nil, $0, $1) })
  }

  deinit { EVP_PKEY_free(pointer) }

  /// Reads a private key in PEM or DER.
  package static func load(_ path: String, password: Secret? = nil) throws(Failure) -> Key {
    defer { ERR_clear_error() }
    let content = try Secret(reading: path)
    // OpenSSL takes its last argument as the password, and without one would ask the terminal.
    let decoded = (password ?? Secret()).withCString { password in
      content.reading { PEM_read_bio_PrivateKey($0, nil, nil, password) }
    }
    if let key = Key(adopting: decoded ?? content.reading { d2i_PrivateKey_bio($0, nil) }) {
      return key
    }
    guard content.withCString({ strstr($0, "ENCRYPTED") != nil }) else {
      throw .usage("\(path.printable) holds no private key. It should be in PEM or DER form.")
    }
    throw .wrongPassword(for: path, wasGiven: password != nil)
  }

  /// Checks a signature: over SHA-256, or for Ed25519 over the message itself.
  package func verifies(_ signature: [UInt8], of message: [UInt8]) -> Bool {
    let context = EVP_MD_CTX_new()
    defer {
      EVP_MD_CTX_free(context)
      ERR_clear_error()
    }
    return EVP_DigestVerifyInit(context, nil, digest, nil, pointer) == 1
      && EVP_DigestVerify(context, signature, signature.count, message, message.count) == 1
  }

  package func sign(_ message: [UInt8]) throws(Failure) -> [UInt8] {
    let context = EVP_MD_CTX_new()
    defer { EVP_MD_CTX_free(context) }
    var count = Int(EVP_PKEY_get_size(pointer))
    var signature = [UInt8](repeating: 0, count: count)
    guard EVP_DigestSignInit(context, nil, digest, nil, pointer) == 1,
      EVP_DigestSign(context, &signature, &count, message, message.count) == 1
    else { throw Failure("cannot sign: \(OpenSSL.takeError())") }
    return Array(signature.prefix(count))
  }

  /// Writes the private key as PEM, without a copy of it in Swift's memory.
  package func write(to file: File) throws(Failure) {
    let sink = BIO_new_fd(file.descriptor.number, BIO_NOCLOSE)
    defer { BIO_free(sink) }
    guard PEM_write_bio_PrivateKey(sink, pointer, nil, nil, 0, nil, nil) == 1 else {
      throw SystemError.last.failure(to: "write \(file.path.printable)")
    }
  }

  private var digest: OpaquePointer? { isEd25519 ? nil : EVP_sha256() }
}

extension Key {
  package static func generateEd25519() throws(Failure) -> Key {
    let context = EVP_PKEY_CTX_new_id(NID_ED25519, nil)
    defer { EVP_PKEY_CTX_free(context) }
    var pointer: OpaquePointer?
    guard EVP_PKEY_keygen_init(context) == 1, EVP_PKEY_keygen(context, &pointer) == 1,
      let key = Key(adopting: pointer)
    else { throw Failure("cannot make a key: \(OpenSSL.takeError())") }
    return key
  }

  package convenience init?(ed25519PublicKey bytes: [UInt8]) {
    self.init(adopting: EVP_PKEY_new_raw_public_key(NID_ED25519, nil, bytes, bytes.count))
  }

  package var isEd25519: Bool { EVP_PKEY_get_base_id(pointer) == NID_ED25519 }

  package var ed25519PublicKey: [UInt8] {
    var count = 32
    var bytes = [UInt8](repeating: 0, count: count)
    EVP_PKEY_get_raw_public_key(pointer, &bytes, &count)
    return bytes
  }
}

extension Failure {
  static func wrongPassword(for path: String, wasGiven: Bool) -> Failure {
    .usage(
      wasGiven
        ? "the password does not open \(path.printable). Check the password file."
        : "\(path.printable) needs a password, and none was given.")
  }
}
