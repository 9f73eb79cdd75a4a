import COpenSSL

package func sha256(_ bytes: [UInt8]) -> [UInt8] {
  var digest = [UInt8](repeating: 0, count: Int(SHA256_DIGEST_LENGTH))
  SHA256(bytes, bytes.count, &digest)
  return digest
}

/// HMAC with SHA-256 (RFC 2104), or nil if OpenSSL is out of memory.
package func hmacSHA256(of message: [UInt8], key: [UInt8]) -> [UInt8]? {
  var code = [UInt8](repeating: 0, count: Int(SHA256_DIGEST_LENGTH))
  let made = HMAC(EVP_sha256(), key, Int32(key.count), message, message.count, &code, nil)
  return made == nil ? nil : code
}

/// Compares secrets in a time that does not depend on where they differ.
package func constantTimeEquals(_ left: [UInt8], _ right: [UInt8]) -> Bool {
  left.count == right.count && CRYPTO_memcmp(left, right, left.count) == 0
}

/// A 32-byte key from scrypt (RFC 7914), or nil if OpenSSL is out of memory. It blocks, and takes
/// 128 × `cost` × `blockSize` bytes.
package func scrypt(
  _ password: String, salt: String, cost: UInt64, blockSize: UInt64, parallelism: UInt64
) -> [UInt8]? {
  var key = [UInt8](repeating: 0, count: 32)
  let status = EVP_PBE_scrypt(
    password, password.utf8.count, salt, salt.utf8.count, cost, blockSize, parallelism, 0, &key, 32)
  return status == 1 ? key : nil
}
