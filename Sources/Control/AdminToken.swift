import OpenSSL
import Platform
import Primitives
import Settings

/// The secret that opens the API, and signs the dashboard's sessions.
package struct AdminToken: Sendable {
  package static let sessionLength = Interval.days(90)

  /// Comparing digests takes the same time whatever the length of a guess.
  private let digest: [UInt8]

  init(_ text: String) { digest = sha256(Array(text.utf8)) }

  /// Reads the token. The default one is made if it is not there yet.
  init(_ settings: Settings) throws(Failure) {
    let path = settings.adminTokenPath
    if settings.admin.tokenFile == nil, Files.status(of: path)?.size ?? 0 == 0 {
      // The prefix is the format's version. The generator reads the kernel's secure source.
      let fresh = "pinion1_" + (0..<32).map { _ in UInt8.random(in: 0...255) }.hexadecimal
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

  /// A session needs no record: it outlasts a restart, and a new token ends all of them.
  package func session(endingAt end: Timestamp) -> String {
    let claim = Array("pinion session until \(end.seconds)".utf8)
    return hmacSHA256(of: claim, key: digest).map { "\(end.seconds).\($0.hexadecimal)" } ?? ""
  }

  package func accepts(session text: String, at now: Timestamp) -> Bool {
    guard let seconds = UInt32(text.prefix { $0 != "." }), seconds > now.seconds else {
      return false
    }
    let expected = session(endingAt: Timestamp(seconds: Int(seconds)))
    return constantTimeEquals(Array(text.utf8), Array(expected.utf8))
  }
}
