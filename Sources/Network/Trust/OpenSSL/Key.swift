import COpenSSL
import Primitives

/// A public or private key. OpenSSL lets any number of threads use one, and wipes it when freed.
final class Key: @unchecked Sendable {
  let pointer: OpaquePointer

  init?(adopting pointer: OpaquePointer?) {
    guard let pointer else { return nil }
    self.pointer = pointer
  }

  convenience init?(subjectPublicKeyInfo: [UInt8]) {
    self.init(adopting: OpenSSL.decode(subjectPublicKeyInfo) { d2i_PUBKEY(nil, $0, $1) })
  }

  deinit { EVP_PKEY_free(pointer) }

  /// Reads a private key in PEM or DER.
  static func load(_ path: String, password: Secret? = nil) throws(Failure) -> Key {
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

  /// `digest` is nil for Ed25519, which brings its own.
  func verifies(_ signature: [UInt8], of message: [UInt8], digest: OpaquePointer?) -> Bool {
    let context = EVP_MD_CTX_new()
    defer { EVP_MD_CTX_free(context) }
    return EVP_DigestVerifyInit(context, nil, digest, nil, pointer) == 1
      && EVP_DigestVerify(context, signature, signature.count, message, message.count) == 1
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
