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

  var admitsEveryone: Bool { networks.contains { $0.prefixLength == 0 } }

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

/// The DoT and DoH listeners. There is at least one address among them.
package struct EncryptedSettings: Equatable, Validatable, Sendable {
  /// In lower-case ASCII, without a final dot. It and the files may be empty unless `speaksTLS`.
  package var name = ""
  package var tls = ServerTLSSettings(certificate: "", key: "")
  package var dot: [Endpoint] = []
  package var doh: [Endpoint] = []
  /// DoH without TLS, for a reverse proxy that holds the certificate.
  package var dohPlain: [Endpoint] = []
  /// The reverse proxies whose `X-Forwarded-For` names a DoH client.
  package var trustedProxies: [IPNetwork] = []
  /// Replaces the top-level list for these listeners.
  package var allowClients: AccessList?
  /// Whether a client outside the top-level list must name a configured device.
  package var knownDevicesOnly = false

  package init() {}

  package var speaksTLS: Bool { !dot.isEmpty || !doh.isEmpty }

  /// The server name that stands for a device, if its name can be one label of a host name.
  package func serverName(for device: DeviceName) -> String? {
    let label = device.description.utf8
    guard label.count <= 63,
      label.allSatisfy({ $0.isLetter || $0.isDigit || "-_".utf8.contains($0) })
    else { return nil }
    return "\(device).\(name)"
  }

  /// The device in a server name such as `emma.NAME`.
  package func device(inServerName text: String) -> DeviceName? {
    let host = text.dropLast(text.hasSuffix(".") ? 1 : 0)
    guard host.utf8.allSatisfy({ $0 < 0x80 }), let device = DeviceName(host.prefix { $0 != "." })
    else { return nil }
    return serverName(for: device) == host.lowercased() ? device : nil
  }

  package func validate() throws(InvalidSetting) {
    guard speaksTLS || !dohPlain.isEmpty else {
      throw InvalidSetting(
        "nothing would listen. Add \"dot\", \"doh\" or \"doh_plain\" with an address.")
    }
    let needed = [("name", name), ("certificate", tls.certificate), ("key", tls.key)]
    if speaksTLS, let (key, _) = needed.first(where: \.1.isEmpty) {
      throw InvalidSetting("the key \"\(key)\" is missing. Add it.")
    }
  }

  /// The address from which a proxy reaches a `doh_plain` on loopback, if it would not be believed.
  private var untrustedLocalProxy: IPAddress? {
    let sources: [IPAddress] = dohPlain.map(\.address).filter(\.isLoopback).map {
      $0.isVersion4 ? .loopbackVersion4 : .loopbackVersion6
    }
    return sources.first { source in
      !trustedProxies.contains {
        $0.contains(source) || ($0.address.isLoopback && $0.address.isVersion4 == source.isVersion4)
      }
    }
  }

  var warnings: [String] {
    var warnings: [String] = []
    let hasRemoteProxy = trustedProxies.contains { !$0.address.isLoopback }
    if let exposed = dohPlain.first(where: { !$0.address.isLoopback }), !hasRemoteProxy {
      warnings.append(
        "encrypted.doh_plain takes queries in clear text at \(exposed), but no other host is in "
          + "trusted_proxies. Listen on 127.0.0.1, or add the reverse proxy's address.")
    } else if let proxy = untrustedLocalProxy {
      warnings.append(
        "encrypted.doh_plain has no trusted_proxies entry for \(proxy), so every client counts as "
          + "the reverse proxy and passes allow_clients. Add that address.")
    }
    if trustedProxies.contains(where: { $0.prefixLength == 0 }) {
      warnings.append(
        "encrypted.trusted_proxies holds every address, so any DoH client can pose as another. "
          + "List only your reverse proxy.")
    }
    if !dohPlain.isEmpty, tls.clientCAFile != nil {
      warnings.append(
        "encrypted.client_ca_file does not apply to doh_plain. Have the reverse proxy demand the "
          + "certificates.")
    }
    return warnings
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
