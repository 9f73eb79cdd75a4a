import DNSWire
import Settings

/// What vouches for a zone's keys: its parent's DS records, or trust anchors.
struct EntryPoints {
  private let digests: [DS]
  private let keys: [[UInt8]]

  init(ds records: [[UInt8]], keys: [[UInt8]] = []) {
    let known = records.compactMap(DS.init)
    // RFC 4509 §3: a stronger digest rules out SHA-1, which could otherwise be the way in.
    let strong = known.filter { $0.digestType != .sha1 }
    digests = strong.isEmpty ? known : strong
    self.keys = keys
  }

  /// With only unknown algorithms, a zone counts as unsigned (RFC 4035 §5.2, RFC 6840 §5.2).
  var isEmpty: Bool { digests.isEmpty && keys.isEmpty }

  func vouch(for key: ZoneKey, of zone: CompactName, _ budget: Budget) throws(Interruption) -> Bool
  {
    for ds in digests where ds.keyTag == key.record.tag && ds.algorithm == key.record.algorithm {
      try budget.spendHash(in: zone)
      if key.digest(ds.digestType, owner: zone) == ds.digest { return true }
    }
    return keys.contains(key.record.data)
  }
}

/// Where chains of trust start for the answers of one route.
struct Anchors {
  struct Anchor {
    var zone: CompactName
    var entryPoints: EntryPoints
  }

  /// A nil value is an insecure domain.
  private var table = SuffixMap<Anchor?>()

  /// Fails if no anchor lies within the route's domains.
  init?(_ settings: DNSSECSettings, within domains: [CompactName]) {
    let own = settings.anchors(within: domains)
    guard !own.isEmpty else { return nil }
    for domain in settings.insecureDomains { table.insert(nil, for: domain.name) }
    for (zone, anchors) in Dictionary(grouping: own, by: \.zone) {
      let records = anchors.map(\.record)
      let entryPoints = EntryPoints(
        ds: records.filter { $0.type == .ds }.map(\.bytes),
        keys: records.filter { $0.type == .dnskey }.map(\.bytes))
      table.insert(Anchor(zone: zone, entryPoints: entryPoints), for: zone.name)
    }
  }

  /// The closest anchor at or above a name, unless an insecure domain is as close.
  func anchor(for name: CompactName) -> Anchor? { table.closest(to: name.name) ?? nil }

  /// Whether an anchor or an insecure domain says what to make of a name.
  func govern(_ name: Name) -> Bool { table.closest(to: name) != nil }
}
