import OpenSSL
import Platform
import Primitives
import Settings

/// The TLS side of a listener, shared by all loops. After a renewal, make a new one: connections
/// that are open keep what they need of the old.
package final class TLSServer: Sendable {
  private let identity: Identity
  /// The files to watch for a renewal.
  package let paths: [String]
  /// Equal when the certificates and protocols are.
  package var fingerprint: [UInt8] { context.fingerprint }
  package let demandsClientCertificates: Bool

  private let context: TLSServerContext

  /// `protocols` are the ALPN names, best first. A client that offers none of them is let in.
  package init(_ settings: ServerTLSSettings, protocols: [String]) throws(Failure) {
    let source = IdentitySource(.pem(certificate: settings.certificate, key: settings.key))
    identity = try Identity(source)
    let authorities = try settings.clientCAFile.map(Certificate.load) ?? []
    demandsClientCertificates = !authorities.isEmpty
    paths = source.paths + [settings.clientCAFile].compactMap { $0 }
    do {
      context = try TLSServerContext(
        identity.certifiedKey, clientAuthorities: authorities, protocols: protocols)
    } catch {
      throw error.within("cannot serve \(settings.certificate.printable)")
    }
  }

  /// `name` is what clients are told to expect.
  package func warnings(servingAs name: String, at now: Timestamp) -> [String] {
    let isCovered = identity.certifiedKey.certificate.covers(name)
    let mismatch =
      "the certificate does not cover \(name), so devices will refuse it. Correct name."
    return identity.warnings(at: now) + (isCovered ? [] : [mismatch])
  }

  package func stream(over socket: Socket) throws(Failure) -> any ByteStream {
    try context.stream(over: socket)
  }
}
