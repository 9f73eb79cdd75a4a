import Primitives

/// What one upstream's server must prove beyond the minimum that every server must meet.
package struct TrustPolicy: Hashable, Sendable {
  package enum PinMode: String, CaseIterable, Sendable { case enforce, report }
  package enum OCSPMode: String, CaseIterable, Sendable { case check, require, off }
  package enum Version: String, CaseIterable, Sendable {
    case tls12 = "1.2"
    case tls13 = "1.3"
  }

  package var caFile: String?
  /// Adds the system's roots to `caFile`. Without a `caFile` they always apply.
  package var trustSystemRoots = false
  package var pins: [Pin] = []
  package var leafPins: [Pin] = []
  package var pinMode = PinMode.enforce
  package var pinsExpire: Timestamp?
  package var minimumVersion = Version.tls12
  package var ocsp = OCSPMode.check
  /// The path of a Chrome-format `log_list.json`.
  package var ctLogs: String?
  package var clientIdentity: IdentitySource?

  package init() {}

  package var hasPins: Bool { !pins.isEmpty || !leafPins.isEmpty }
}

/// Where a certificate and its private key are kept.
package struct IdentitySource: Hashable, Sendable {
  package enum Files: Hashable, Sendable {
    case pkcs12(String)
    case pem(certificate: String, key: String)
    case token(certificate: String, key: TokenURI)
  }

  package enum Password: Hashable, Sendable {
    case file(String)
    /// The name of a systemd credential.
    case credential(String)
  }

  package var files: Files
  package var password: Password?

  package init(_ files: Files, password: Password? = nil) {
    self.files = files
    self.password = password
  }

  package var usesToken: Bool { if case .token = files { true } else { false } }
}
