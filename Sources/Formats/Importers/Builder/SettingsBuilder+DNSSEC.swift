import DNSWire
import Primitives
import Settings

extension SettingsBuilder {
  /// Adds DS and DNSKEY lines.
  func addTrustAnchors(_ lines: [String]) {
    var anchors = settings.dnssec.trustAnchors
    for line in lines {
      do {
        let found = try TrustAnchor.all(in: line)
        anchors += found.filter(\.isUsable)
        if !found.allSatisfy(\.isUsable) {
          omit("a trust anchor", "its key is revoked, or pinion does not have its algorithm.")
        }
      } catch {
        omit("a trust anchor", error.message)
      }
    }
    var seen: Set<TrustAnchor> = []
    anchors.removeAll { !seen.insert($0).inserted }
    if anchors.count > ListLimits.details {
      omit("some trust anchors", "pinion takes \(ListLimits.details).")
    }
    settings.dnssec.trustAnchors = Array(anchors.prefix(ListLimits.details))
  }

  /// Pi-hole always has the root's anchors, beside any that its owner added.
  func keepRootAnchors() {
    let own = settings.dnssec.trustAnchors
    guard !own.isEmpty, !own.contains(where: \.zone.isRoot) else { return }
    settings.dnssec.trustAnchors = []
    addTrustAnchors((TrustAnchor.builtIn + own).map(\.description))
  }

  /// Leaves the root's usual anchors to pinion, so that they follow the next change of keys. Beside
  /// other anchors they must be listed, and are brought up to date: the peer's may have been retired.
  func dropUsualAnchors() {
    let anchors = settings.dnssec.trustAnchors
    guard anchors.contains(where: \.isKnownRootKey) else { return }
    let others = anchors.filter { !$0.isKnownRootKey }
    settings.dnssec.trustAnchors = []
    if !others.isEmpty { addTrustAnchors((TrustAnchor.builtIn + others).map(\.description)) }
  }
}
