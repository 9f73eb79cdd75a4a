import DNSWire
import Primitives
import Resolution
import Trust

/// One entry of `upstreams` or `bootstrap`.
package struct UpstreamSettings: Hashable, Sendable {
  /// The raw value is the URL's scheme.
  package enum Transport: String, CaseIterable, Sendable {
    case https, tls, udp, tcp

    package var isEncrypted: Bool { self == .https || self == .tls }
  }

  /// Unique among the upstreams. It appears in logs and metrics.
  package var name: String
  package var url: WebAddress
  /// Empty if the URL's host is an address, or is to be found through bootstrap.
  package var addresses: [IPAddress] = []
  /// Empty, or holding the root, for every name that no other upstream matches.
  package var matchDomains: [Name] = []
  package var trust = TrustPolicy()

  package init(name: String, url: WebAddress) {
    self.name = name
    self.url = url
  }

  package init(_ preset: Preset) {
    self.init(name: preset.name, url: preset.url)
    addresses = preset.addresses
    trust = preset.trust
  }

  /// A scheme that is not known counts as encrypted, never as clear text.
  package var transport: Transport { Transport(rawValue: url.scheme) ?? .https }

  /// Where to connect. Empty if that takes a bootstrap query.
  package var knownAddresses: [IPAddress] {
    addresses.isEmpty ? [url.address].compactMap { $0 } : addresses
  }
}

extension [UpstreamSettings] {
  /// One route for each match domain, with the upstreams that share it.
  package var routes: [Route] {
    var domains: [Name] = []
    var members: [Name: [UpstreamSettings]] = [:]
    for upstream in self {
      for domain in upstream.matchDomains.isEmpty ? [.root] : upstream.matchDomains {
        if members[domain] == nil { domains.append(domain) }
        if members[domain]?.last != upstream { members[domain, default: []].append(upstream) }
      }
    }
    return domains.map { domain in
      let group = members[domain] ?? []
      // Names, order and trust are left out: they do not change what these servers answer.
      let servers = group.map { "\($0.url) \($0.addresses.map(\.description).sorted())" }.sorted()
      let text = [UInt8](servers.joined(separator: "\n").utf8)
      return Route(
        domain: domain, upstreams: group.map(\.name), fingerprint: SeededHash(seed: 0)(text.span))
    }
  }
}
