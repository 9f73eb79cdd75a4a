import DNSWire
import Settings

/// Names that mean nothing to a public resolver, and that asking it about would only leak.
enum SpecialUse: Sendable {
  /// RFC 6761 §6.3.
  case localhost
  /// NXDOMAIN, except that a captive portal's network may know the name.
  case privateZone
  /// NXDOMAIN on every network.
  case nowhere
  /// NODATA. A forwarded discovery query would let clients skip the filter (RFC 9462 §6.4).
  case discovery
  /// NXDOMAIN for the addresses of a name without a dot.
  case singleLabel

  struct Zone: Sendable {
    var use: SpecialUse
    /// The length of its name, which is the end of any name within it.
    var nameLength: Int
  }

  /// The names by which Firefox and iCloud Private Relay ask whether they may bypass the network's
  /// resolver. An address, even 0.0.0.0, tells them to go ahead.
  static var optOutNames: [String] { canary + privateRelay }
  private static var canary: [String] { ["use-application-dns.net"] }
  private static var privateRelay: [String] { ["mask.icloud.com", "mask-h2.icloud.com"] }

  static func zones(blockingPrivateRelay: Bool, localDomain: CompactName?) -> SuffixMap<Zone> {
    let relay = blockingPrivateRelay ? privateRelay : []
    let names: [(SpecialUse, [String])] = [
      (.localhost, ["localhost"]),
      (.nowhere, localDomain.map { [$0.description] } ?? []),
      (.privateZone, Name.privateZones),
      (.nowhere, canary + relay + ["onion", "invalid", "alt"]),
      (.discovery, ["resolver.arpa"]),
    ]
    var zones = SuffixMap<Zone>()
    for (use, texts) in names {
      for name in texts.compactMap({ Name($0) }) {
        zones.insert(Zone(use: use, nameLength: name.count), for: name)
      }
    }
    return zones
  }

}

extension Name {
  /// Whether pinion answers for it on every network, unless the user gives it to an upstream.
  package func isNeverForwarded(under settings: Settings) -> Bool {
    let zones = SpecialUse.zones(
      blockingPrivateRelay: settings.blocking.privateRelay, localDomain: settings.localDomain)
    return zones.closest(to: self) { zone, _ in zone.use != .privateZone } != nil
  }
}
