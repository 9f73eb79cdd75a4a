import OpenSSL
import Primitives
import Settings

// The wording of each refusal: what was seen, then what to do.
extension TrustFailure {
  /// Fails for an unknown issuer, which another store may yet know.
  init?(_ rejection: RootStore.Rejection, at now: Timestamp) {
    let certificate = rejection.certificate
    let name = "the certificate \"\(certificate.subject)\""
    switch rejection.reason {
    case .unknownIssuer: return nil
    case .notYetValid:
      self.init(
        .notYetValid,
        "\(name) is not valid until \(certificate.notBefore.date), and this host's clock says "
          + "\(now.date) \(now.timeOfDay) UTC. Set the clock.")
    case .expired:
      self.init(
        .expired,
        "\(name) expired on \(certificate.notAfter.date). If today is not \(now.date), set this "
          + "host's clock; otherwise the server's operator must renew it.")
    case .wrongPurpose:
      self.init(.wrongPurpose, "\(name) is not for server authentication. It must be reissued.")
    case .other(let cause):
      self.init(.invalidCertificate, "\(name) is invalid: \(cause). It must be reissued.")
    }
  }

  static func unknownIssuer(of certificate: Certificate, caFile: String?) -> TrustFailure {
    // A provider may move to a root that is newer than this host's store.
    let update = caFile == nil ? " If it is a public CA, update the ca-certificates package." : ""
    return TrustFailure(
      .unknownIssuer,
      "the server's chain ends at \"\(certificate.issuer)\", which is not "
        + (caFile.map { "in \($0.printable)" } ?? "among the system's roots")
        + ". A proxy or a captive portal may be intercepting the connection. If this is the "
        + "server's own CA, name its certificate in ca_file.\(update)")
  }

  static func wrongHost(_ host: String, in leaf: Certificate) -> TrustFailure {
    let names = leaf.hostNames.prefix(4).map(\.quoted).joined(separator: ", ")
    return TrustFailure(
      .wrongHost,
      "the certificate is for \(names.isEmpty ? "no host name" : names), not for "
        + "\(host.withoutProfile). A captive portal may be answering; otherwise correct the "
        + "upstream's url or addresses.")
  }

  static func weak(_ certificate: Certificate) -> TrustFailure {
    let flaw =
      certificate.hasStrongKey
      ? "a signature weaker than SHA-256" : "a weak key (\(certificate.keyDescription))"
    return TrustFailure(
      .weakCertificate,
      "the certificate \"\(certificate.subject)\" has \(flaw). It must be reissued with SHA-256, "
        + "and an RSA key of 2048 bits or an elliptic key of 256.")
  }

  static let clientCertificateMissing = TrustFailure(
    .clientCertificateMissing,
    "the server asked for a client certificate and did not go on without one. Set client_identity.")

  static func clientCertificateRefused(_ cause: String) -> TrustFailure {
    TrustFailure(
      .clientCertificateRefused,
      "the server refused the client certificate (\(cause)). Check that client_identity is from a "
        + "CA that it trusts, and has not expired.")
  }

  init(_ error: ProtocolError, minimum: TrustPolicy.Version) {
    let cause = error.text
    switch error.kind {
    case .version:
      self.init(
        .protocolVersion,
        "the server does not offer TLS \(minimum.rawValue) or later. Upgrade it"
          + (minimum == .tls13 ? ", or lower min_tls_version." : "."))
    case .algorithms:
      self.init(
        .noSharedCipher,
        "the server agreed to none of pinion's ciphers (\(cause)). It must offer ECDHE with "
          + "AES-GCM or ChaCha20.")
    case .notTLS:
      self.init(
        .notTLS,
        "the reply is not TLS. A proxy or a captive portal may be answering; otherwise correct the "
          + "upstream's port.")
    case .other:
      self.init(.handshake, "the TLS handshake failed: \(cause)." + Self.referral)
    }
  }
}
