import OpenSSL
import Platform
import Primitives
import Settings
import TextTools

/// Certificate Transparency logs (RFC 6962), from a list in Chrome's format.
///
/// OpenSSL parses the SCTs. It can take logs only from a file in a format of its own, and knows
/// nothing of retired ones, so the signatures are checked here.
struct TransparencyLogs: Sendable {
  private struct Log {
    /// Decoded only when an SCT names the log.
    var key: [UInt8]
    var retired: Timestamp?
  }

  static let required = 2
  /// Chrome's list of all logs ever known is about 150 KB.
  private static let fileLimit = 4 << 20
  /// How far a log's clock may be ahead of this host's.
  private static let skew = Interval.minutes(5)

  let digest: [UInt8]
  /// By log ID, the digest of the key.
  private var logs: [[UInt8]: Log] = [:]

  init(path: String) throws(Failure) {
    let content = try Files.readInput(path, limit: Self.fileLimit)
    let list: JSON
    do { list = try JSON(parsing: content) } catch {
      throw .usage("\(path.printable) is \(error.message)")
    }
    digest = sha256(content)
    let operators = list["operators"].array ?? []
    for entry in operators.flatMap({ ($0["logs"].array ?? []) + ($0["tiled_logs"].array ?? []) }) {
      guard let key = entry["key"].string.flatMap(Base64.decode), !key.isEmpty else {
        throw .usage("\(path.printable) has a log without a base64 key. Download the list again.")
      }
      let state = entry["state"]
      guard state["pending"] == .null, state["rejected"] == .null else { continue }
      let retired = state["retired"]["timestamp"].string.flatMap { Timestamp($0) }
      if state["retired"] != .null, retired == nil { continue }
      logs[sha256(key)] = Log(key: key, retired: retired)
    }
    guard logs.count >= Self.required else {
      throw .usage(
        "\(path.printable) names fewer than \(Self.required) usable logs, so no server could pass. "
          + "It should be a log_list.json in Chrome's format, version 3.")
    }
  }

  /// How many different logs vouch for the leaf.
  func check(_ stamps: [SignedCertificateTimestamp], for chain: VerifiedChain, at now: Timestamp)
    throws(TrustFailure) -> Int
  {
    let count = Set(stamps.filter { isValid($0, for: chain, at: now) }.map(\.logID)).count
    guard count >= Self.required else {
      throw TrustFailure(
        .transparency,
        "the certificate has valid SCTs from \(count) of the logs in ct_logs, and needs "
          + "\(Self.required). Update the list; a private CA's certificates are in no log.")
    }
    return count
  }

  private func isValid(
    _ stamp: SignedCertificateTimestamp, for chain: VerifiedChain, at now: Timestamp
  ) -> Bool {
    guard let log = logs[stamp.logID], stamp.time <= now + Self.skew,
      log.retired.map({ stamp.time < $0 }) ?? true,
      let entry = entry(chain, isEmbedded: stamp.isEmbedded),
      let key = Key(subjectPublicKeyInfo: log.key), !key.isEd25519
    else { return false }
    // RFC 6962 §2.1.4 has ECDSA and RSA only. §3.2: version 1 and the signature type are both zero.
    var signed = [0, 0] + bigEndian(stamp.time.milliseconds, width: 8)
    signed += entry + bigEndian(stamp.extensions.count, width: 2) + stamp.extensions
    return key.verifies(stamp.signature, of: signed)
  }

  /// What the log saw: the certificate, or for an SCT inside it, the certificate before it had any.
  private func entry(_ chain: VerifiedChain, isEmbedded: Bool) -> [UInt8]? {
    guard isEmbedded else {
      let certificate = chain.leaf.der
      return [0, 0] + bigEndian(certificate.count, width: 3) + certificate
    }
    guard let issuer = chain.authorities.first, let body = chain.leaf.precertificate else {
      return nil
    }
    return [0, 1] + issuer.pin.digest + bigEndian(body.count, width: 3) + body
  }

  private func bigEndian(_ number: Int, width: Int) -> [UInt8] {
    (0..<width).reversed().map { UInt8(truncatingIfNeeded: number >> (8 * $0)) }
  }
}
