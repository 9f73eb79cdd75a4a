import OpenSSL
import Platform
import Primitives
import Settings

/// A secret that opens the API.
package struct AdminToken: Sendable {
  /// Comparing digests takes the same time whatever the length of a guess.
  private let digest: [UInt8]

  init(_ text: String) { digest = sha256(Array(text.utf8)) }

  /// Reads the token. The default one is made if it is not there yet.
  init(_ settings: Settings) throws(Failure) {
    let path = settings.adminTokenPath
    if settings.admin.tokenFile == nil, Files.status(of: path)?.size ?? 0 == 0 {
      // The prefix is the format's version.
      let fresh = "pinion1_" + randomHexadecimal(bytes: 32)
      try Files.write(Array((fresh + "\n").utf8), to: path)
    }
    self.init(try Self.read(path))
  }

  /// The text of a token file, for the proxy and the commands alike.
  package static func read(_ path: String) throws(Failure) -> String {
    let text = try Files.readText(path, limit: 4096).trimmed
    guard !text.isEmpty, text.utf8.allSatisfy({ (0x20..<0x7F).contains($0) }) else {
      throw Failure(
        "\(path.printable) must hold one line of ASCII, such as \"openssl rand -hex 32\" prints")
    }
    return text
  }

  package func matches(_ guess: String) -> Bool {
    constantTimeEquals(sha256(Array(guess.utf8)), digest)
  }

  /// What a session remembers of the token that it began under, so that a new token ends it.
  var fingerprint: String? { signature(of: "pinion sessions") }

  /// A cookie that every pinion with this token can verify: its end, a nonce and a signature.
  func signedCookie(expiring end: Timestamp) -> String? {
    cookie(stating: "\(end.seconds).\(randomHexadecimal(bytes: 16))")
  }

  /// When a cookie ends, if this token signed it. The cookies of older versions have no nonce.
  func expiry(ofSignedCookie text: String) -> Timestamp? {
    guard let end = UInt32(text.prefix { $0 != "." }), let lastDot = text.lastIndex(of: "."),
      let expected = cookie(stating: String(text[..<lastDot])),
      constantTimeEquals(Array(text.utf8), Array(expected.utf8))
    else { return nil }
    return Timestamp(seconds: .init(end))
  }

  private func cookie(stating claim: String) -> String? {
    signature(of: "pinion session until \(claim)").map { "\(claim).\($0)" }
  }

  private func signature(of claim: String) -> String? {
    hmacSHA256(of: Array(claim.utf8), key: digest)?.hexadecimal
  }
}

/// Text for a secret or a salt. The generator reads the kernel's secure source.
func randomHexadecimal(bytes count: Int) -> String {
  (0..<count).map { _ in UInt8.random(in: 0...255) }.hexadecimal
}

extension String {
  /// What is kept in place of a random secret. The time of a look-up then says nothing about it.
  var secretDigest: String { sha256(Array(utf8)).hexadecimal }
}
