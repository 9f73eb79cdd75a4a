import DNSWire
import Primitives

package struct DNSSECSettings: Equatable, Validatable, Sendable {
  package var validates = false
  /// With none, the root's keys are used.
  package var trustAnchors: [TrustAnchor] = []
  /// Negative trust anchors (RFC 7646).
  package var insecureDomains: [CompactName] = []
  /// The domains that a host with a wrong clock must resolve in order to set it.
  package var timeServers = [
    "pool.ntp.org", "ntp.ubuntu.com", "time.cloudflare.com", "time.google.com", "time.nist.gov",
  ].compactMap { Name($0) }.map(CompactName.init)

  package init() {}

  package var anchorsInForce: [TrustAnchor] {
    trustAnchors.isEmpty ? TrustAnchor.builtIn : trustAnchors
  }

  /// The anchors that apply to a route. A match domain's servers may tell another story than the
  /// public DNS, so only those within the route's own domains do.
  package func anchors(within domains: [CompactName]) -> [TrustAnchor] {
    anchorsInForce.filter { domains.contains(where: $0.zone.isWithin) }
  }

  /// A digest of all that the verdicts on a route depend on, or 0 while nothing is validated.
  package func digest(within domains: [CompactName]) -> UInt64 {
    guard validates else { return 0 }
    let lists = [
      anchors(within: domains).map(\.description), insecureDomains.map(\.description),
      timeServers.map(\.description),
    ]
    let text = Array(lists.map { $0.sorted().joined(separator: "\n") }.joined(separator: "\t").utf8)
    return SeededHash(seed: 0)(text.span) | 1
  }

  package func validate() throws(InvalidSetting) {
    if insecureDomains.contains(where: \.isRoot) {
      throw InvalidSetting(
        "this covers every name. Name a domain, or set validate to false.",
        at: ["insecure_domains"])
    }
    if timeServers.contains(where: \.isRoot) {
      throw InvalidSetting(
        "this covers every name. Name your time servers' domains.", at: ["time_servers"])
    }
    let usable = Set(trustAnchors.filter(\.isUsable).map(\.zone))
    if let anchor = trustAnchors.first(where: { !usable.contains($0.zone) }) {
      throw InvalidSetting(
        "no anchor for \(anchor.zone.description.quoted) can be used. Give one with algorithm 5, 7, "
          + "8, 10 or 13 to 16: a DS with digest type 1, 2 or 4, or a zone key that is not revoked.",
        at: ["trust_anchors"])
    }
  }

  var warnings: [String] {
    let root = anchorsInForce.filter(\.zone.isRoot)
    guard validates, root.allSatisfy(\.isOlderRootKey) else { return [] }
    let fault =
      root.isEmpty
      ? "has no anchor for the root, so only the zones that it names are validated"
      : "lacks the root's newest key, so every name fails once the root signs with that"
    return ["dnssec.trust_anchors \(fault). Add the lines of \(TrustAnchor.systemFile)."]
  }
}
