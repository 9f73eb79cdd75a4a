import Primitives

/// Who may ask.
package struct AccessList: Equatable, Sendable {
  /// Loopback, RFC 1918, CGNAT, ULA and link-local addresses, and this host's own links.
  package var allowsPrivate: Bool
  package var networks: [IPNetwork]

  package init(allowsPrivate: Bool = true, networks: [IPNetwork] = []) {
    self.allowsPrivate = allowsPrivate
    self.networks = networks
  }

  /// `onLink` holds the IPv6 prefixes of this host's links. A home network's addresses are global ones.
  package func allows(_ address: IPAddress, onLink: [IPNetwork]) -> Bool {
    if allowsPrivate, address.isPrivate || address.isSharedAddressSpace { return true }
    return networks.contains { $0.contains(address) }
      || (allowsPrivate && onLink.contains { $0.contains(address) })
  }
}

package struct Limits: Equatable, Sendable {
  package var inFlight = 2048
  package var tcpConnections = 512
  package var tcpIdle = Interval.seconds(10)
  /// Queries a second for each client, or 0 for no limit.
  package var clientRate = 0

  package init() {}
}

package struct AdminSettings: Equatable, Validatable, Sendable {
  package static let defaultPort: UInt16 = 9153

  /// The address to listen on, or nil to turn the listener off.
  package var listen: Endpoint? = Endpoint(.loopbackVersion4, port: Self.defaultPort)
  /// See `Settings.adminTokenPath`.
  package var tokenFile: String?

  package var certificate: String?
  package var key: String?
  /// Host names that a browser may use, in lower case.
  package var hosts: [String] = []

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
  }
}

/// The DoT and DoH listeners. There is at least one address between the two.
package struct EncryptedSettings: Equatable, Validatable, Sendable {
  /// In lower-case ASCII, without a final dot.
  package var name = ""
  package var tls = ServerTLSSettings(certificate: "", key: "")
  package var dot: [Endpoint] = []
  package var doh: [Endpoint] = []

  package init() {}

  package func validate() throws(InvalidSetting) {
    guard !dot.isEmpty || !doh.isEmpty else {
      throw InvalidSetting("nothing would listen. Add \"dot\" or \"doh\" with an address.")
    }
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
