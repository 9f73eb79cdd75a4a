/// Why a TLS connection to an upstream was refused, by either side.
package struct TrustFailure: Error, Hashable, CustomStringConvertible, Sendable {
  /// The raw value is the `reason` label in the metrics.
  package enum Reason: String, CaseIterable, Sendable {
    case pinMismatch = "pin_mismatch"
    case unknownIssuer = "unknown_issuer"
    case wrongHost = "wrong_host"
    case expired = "certificate_expired"
    case notYetValid = "certificate_not_yet_valid"
    case wrongPurpose = "certificate_purpose"
    case weakCertificate = "certificate_weak"
    case invalidCertificate = "certificate_invalid"
    case revoked = "certificate_revoked"
    case stapleMissing = "ocsp_missing"
    case stapleInvalid = "ocsp_invalid"
    case stapleStale = "ocsp_stale"
    case transparency = "sct_missing"
    case protocolVersion = "tls_version"
    case noSharedCipher = "tls_cipher"
    case notTLS = "not_tls"
    case clientCertificateMissing = "client_certificate_missing"
    case clientCertificateRefused = "client_certificate_refused"
    case clientKey = "client_key"
    case handshake = "tls_handshake"

    /// The text of the Extended DNS Error.
    package var summary: StaticString {
      switch self {
      case .pinMismatch: "upstream key matches no pin"
      case .unknownIssuer: "upstream certificate is from an unknown issuer"
      case .wrongHost: "upstream certificate is for another host"
      case .expired: "upstream certificate has expired"
      case .notYetValid: "upstream certificate is not yet valid; check the clock"
      case .wrongPurpose: "upstream certificate is not for a server"
      case .weakCertificate: "upstream certificate is too weak"
      case .invalidCertificate: "upstream certificate is invalid"
      case .revoked: "upstream certificate is revoked"
      case .stapleMissing: "upstream sent no OCSP staple"
      case .stapleInvalid: "upstream OCSP staple is invalid"
      case .stapleStale: "upstream OCSP staple is out of date"
      case .transparency: "upstream certificate lacks two valid SCTs"
      case .protocolVersion: "upstream TLS version is too old"
      case .noSharedCipher: "upstream offers no acceptable cipher"
      case .notTLS: "upstream does not speak TLS"
      case .clientCertificateMissing: "upstream demands a client certificate"
      case .clientCertificateRefused: "upstream refused the client certificate"
      case .clientKey: "the token with the client key did not sign"
      case .handshake: "upstream TLS handshake failed"
      }
    }
  }

  /// Ends a message that cannot say enough in one line.
  package static let referral = " Run \"pinion doctor\" to see more."

  package var reason: Reason
  /// The cause and the remedy, safe for a log or a terminal.
  package var message: String

  init(_ reason: Reason, _ message: String) {
    self.reason = reason
    self.message = message
  }

  package var description: String { message }
}
