import DNSWire
import Primitives

/// One entry of `upstreams` or `bootstrap`.
package struct UpstreamSettings: Hashable, Sendable {
  /// The raw value is the URL's scheme.
  package enum Transport: String, CaseIterable, Sendable {
    case https, tls, quic, h3, udp, tcp

    package var isEncrypted: Bool { self != .udp && self != .tcp }
    package var usesQUIC: Bool { self == .quic || self == .h3 }
  }

  /// What the text held that the settings do not. It never makes two upstreams differ.
  struct Spelling: Hashable, Sendable {
    var hasStampHashes = false

    static func == (_: Self, _: Self) -> Bool { true }
    func hash(into _: inout Hasher) {}
  }

  /// Unique among the upstreams. It appears in logs and metrics.
  package var name: String
  package var url: WebAddress
  /// The addresses given, if the URL's host is neither an address nor left to the bootstrap.
  package var addresses: [ZonedAddress] = []
  /// The domains that it answers for. None, or the root, means every name that no other matches.
  package var matchDomains: [CompactName] = []
  package var when: RouteConditions?
  /// Nil means `fail`.
  package var otherwise: Otherwise?
  /// Set for an upstream that `followsNetwork`, once the network is known. It is not configured.
  package var networkMatch: NetworkMatch?
  /// Whether its answers may be used after their TTL, as `cache.serve_stale` allows.
  package var servesStale = true
  package var trust = TrustPolicy()
  var spelling = Spelling()
  package var proxy = ProxySettings()

  package init(name: String, url: WebAddress) {
    self.name = name
    self.url = url
  }

  package init(_ preset: Preset) {
    self.init(name: preset.name, url: preset.url)
    addresses = preset.addresses.map { ZonedAddress($0) }
    trust = preset.trust
  }

  /// A scheme that is not known counts as encrypted, never as clear text.
  package var transport: Transport {
    usesNetworkResolver ? .udp : Transport(rawValue: url.scheme) ?? .https
  }

  /// Where to connect. Empty if that takes a bootstrap query.
  package var knownEndpoints: [Endpoint] {
    addresses.isEmpty ? url.knownEndpoints : addresses.map { Endpoint($0, port: url.port) }
  }

  /// Whether queries to it never leave this host.
  package var isOnLoopback: Bool {
    !knownAddresses.isEmpty && knownAddresses.allSatisfy(\.isLoopback)
  }

  package var knownAddresses: [IPAddress] { knownEndpoints.map(\.address) }
}

extension WebAddress {
  /// What the host means without a look-up: itself, or loopback (RFC 6761 §6.3).
  package var knownEndpoints: [Endpoint] {
    let loopback = [ZonedAddress(.loopbackVersion4), ZonedAddress(.loopbackVersion6)]
    let hosts = host == "localhost" ? loopback : [zonedAddress].compactMap { $0 }
    return hosts.map { Endpoint($0, port: port) }
  }
}

/// How to choose among the upstreams of one route.
package enum Strategy: String, CaseIterable, Sendable {
  /// The one that has lately been quickest.
  case fastest
  /// The first in the list that is up.
  case ordered
  /// Each that is up, in turn.
  case spread
  /// All that are up, at once.
  case race
}

extension UpstreamSettings: Validatable {
  package func validate() throws(InvalidSetting) {
    try checkConditions()
    guard transport.isEncrypted || trust == TrustPolicy() else {
      throw InvalidSetting(
        "\(url.origin) is clear text, so nothing checks its pins or certificates. "
          + "Use a tls://, https://, quic:// or h3:// URL, or remove those keys.")
    }
    guard transport.isEncrypted || proxy.choice?.url == nil else {
      throw InvalidSetting(
        "\(url.origin) is clear text, which never goes through a proxy. Remove the key.",
        at: ["proxy"])
    }
  }
}
