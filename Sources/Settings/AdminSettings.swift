import Primitives

/// The listener for metrics, health, the API and the dashboard.
package struct AdminSettings: Equatable, Validatable, Sendable {
  package static let defaultPort: UInt16 = 9153

  /// The addresses to listen on. With none, the listener is off.
  package var listen = [Endpoint(.loopbackVersion4, port: Self.defaultPort)]
  /// See `Settings.adminTokenPath`.
  package var tokenFile: String?
  /// A second token, which can only read.
  package var readTokenFile: String?
  /// Whether edits are taken, and the stored ones apply.
  package var allowsEditing = true

  package var certificate: String?
  package var key: String?
  /// Host names that a browser may use, in lower case.
  package var hosts: [String] = []
  /// The reverse proxies whose `X-Forwarded-For` and `X-Forwarded-Proto` describe a browser.
  package var trustedProxies: [IPNetwork] = []

  package init() {}

  /// Set when the listener speaks HTTPS.
  package var tls: ServerTLSSettings? {
    guard let certificate, let key else { return nil }
    return ServerTLSSettings(certificate: certificate, key: key)
  }

  package func validate() throws(InvalidSetting) {
    guard (certificate == nil) == (key == nil) else {
      throw InvalidSetting("HTTPS needs both \"certificate\" and \"key\". Add the other.")
    }
    guard !trustedProxies.contains(where: { $0.prefixLength == 0 }) else {
      throw InvalidSetting(
        "this holds every address, so anyone could pose as another. List only your reverse proxy.",
        at: ["trusted_proxies"])
    }
  }
}
