import DNSWire
import Primitives

/// Everything in the configuration that the pipeline reads, other than lists and upstreams.
package struct ResolverSettings: Equatable, Sendable {
  package var access = AccessList()
  /// For a whole query, retries included.
  package var timeout = Interval.seconds(4)
  package var strategy = Strategy.fastest
  package var cache = CacheSettings()
  package var limits = Limits()
  package var blockResponse = BlockResponse.nullIP
  package var blockTTL = Interval.seconds(10)
  package var protectsFromRebinding = false
  /// Answers NXDOMAIN for the names that tell Apple devices not to use iCloud Private Relay.
  package var blocksPrivateRelay = false
  package var records: [LocalRecord] = []

  package init() {}
}

package struct CacheSettings: Equatable, Sendable {
  /// In bytes, bookkeeping included.
  package var size = 8 << 20
  package var minimumTTL = Interval.zero
  package var maximumTTL = Interval.hours(24)
  package var maximumNegativeTTL = Interval.hours(1)
  /// How long after it expires an answer may still bridge an outage.
  package var serveStale = Interval.hours(24)
  package var prefetch = true
  package var persist = true

  package init() {}

  var bounds: TTLBounds {
    TTLBounds(
      minimum: minimumTTL.asTTL, maximum: maximumTTL.asTTL,
      negativeMaximum: maximumNegativeTTL.asTTL)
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

package enum Strategy: String, CaseIterable, Sendable { case fastest, ordered }

package enum BlockResponse: String, CaseIterable, Sendable {
  case nullIP = "null_ip"
  case nxdomain, nodata, refused
}

/// Who may ask.
package struct AccessList: Equatable, Sendable {
  /// Loopback, RFC 1918, CGNAT, ULA and link-local addresses, and `onLink`.
  package var allowsPrivate: Bool
  package var networks: [IPNetwork]
  /// The IPv6 prefixes of this host's own links. A home network's addresses are global ones.
  package var onLink: [IPNetwork] = []

  package init(allowsPrivate: Bool = true, networks: [IPNetwork] = []) {
    self.allowsPrivate = allowsPrivate
    self.networks = networks
  }

  package func allows(_ address: IPAddress) -> Bool {
    if allowsPrivate, address.isPrivate || address.isSharedAddressSpace { return true }
    return networks.contains { $0.contains(address) }
      || (allowsPrivate && onLink.contains { $0.contains(address) })
  }
}

extension Interval {
  var asTTL: UInt32 { UInt32(clamping: wholeSeconds) }
}
