import Primitives

/// What one upstream's server must prove beyond the floor that every server must meet.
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
}

/// The files behind a listener that speaks TLS.
package struct ServerTLSSettings: Hashable, Sendable {
  package var certificate: String
  package var key: String
  /// When set, every client must present a certificate that chains to one in this file.
  package var clientCAFile: String?

  package init(certificate: String, key: String, clientCAFile: String? = nil) {
    self.certificate = certificate
    self.key = key
    self.clientCAFile = clientCAFile
  }
}

/// Where signed pin bundles come from.
package struct PinUpdateSettings: Hashable, Sendable {
  /// A path, or an `https://` or `http://` URL. The signature is what is trusted, not the channel.
  package var source: String
  package var publicKey: BundleKey
  package var refresh: Interval

  package init(source: String, publicKey: BundleKey, refresh: Interval = .hours(24)) {
    self.source = source
    self.publicKey = publicKey
    self.refresh = refresh
  }
}

/// The Ed25519 public key that pin bundles must be signed with.
package struct BundleKey: Hashable, CustomStringConvertible, Sendable {
  let bytes: [UInt8]

  init(bytes: [UInt8]) { self.bytes = bytes }

  package init(_ text: some StringProtocol) throws(Failure) {
    // The text is not repeated: it may be the private key, pasted by mistake.
    guard let bytes = Base64.decode(text.trimmed), bytes.count == 32 else {
      throw .usage(
        "this is not an Ed25519 public key. Use the 44 base64 characters that "
          + "\"pinion pins keygen\" prints.")
    }
    self.bytes = bytes
  }

  package var description: String { Base64.encode(bytes) }
}
