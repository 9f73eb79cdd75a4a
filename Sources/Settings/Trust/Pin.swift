import Primitives

/// The SHA-256 digest of a public key's SubjectPublicKeyInfo (RFC 7469).
package struct Pin: Hashable, CustomStringConvertible, JSONConvertible, Sendable {
  package let digest: [UInt8]

  package init(digest: [UInt8]) { self.digest = digest }

  /// Reads `sha256/BASE64`. The prefix is optional, and curl's `sha256//` works too.
  package init(_ text: some StringProtocol) throws(Failure) {
    var digits = Substring(text.trimmed)
    if digits.lowercased().hasPrefix("sha256/") { digits = digits.dropFirst(7) }
    // A digest may itself begin with a slash, so only the length tells curl's form apart.
    if digits.first == "/", digits.count(where: { $0 != "=" }) == 44 { digits = digits.dropFirst() }
    guard let digest = Base64.decode(digits), digest.count == 32 else {
      let isFingerprint = digits.count(where: \.isHexDigit) == 64
      throw .usage(
        "\(text.quoted) is not a pin: "
          + (isFingerprint ? "it looks like a hexadecimal fingerprint, but " : "")
          + "a pin is sha256/ and the 44 base64 characters of a public key's digest. "
          + "Run \"pinion pins URL\" to see a server's pins.")
    }
    self.digest = digest
  }

  package var description: String { "sha256/" + Base64.encode(digest) }
  package var json: JSON { .string(description) }
}
