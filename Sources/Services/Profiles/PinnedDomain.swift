import Primitives
import PropertyLists
import Settings

/// One entry of an app's `NSPinnedDomains`. Apple, like pinion, demands a match in each list given.
struct PinnedDomain {
  let host: String
  let includesSubdomains: Bool
  let pins: [Pin]
  let leafPins: [Pin]

  /// The entries, in an `Info.plist`'s place for them or at the top, or nil without such a key.
  static func all(in root: PropertyList) throws(Failure) -> [PinnedDomain]? {
    try (root["NSAppTransportSecurity"] ?? root)["NSPinnedDomains"]?.members.map(PinnedDomain.init)
  }

  private init(_ entry: PropertyList.Member) throws(Failure) {
    guard let host = matchDomain(entry.key) else {
      throw .usage("NSPinnedDomains: \(entry.key.quoted) is not a domain name.")
    }
    func read(_ key: String) throws(Failure) -> [Pin] {
      try (entry.value[key]?.items ?? []).map { identity throws(Failure) in
        do throws(Failure) { return try Pin(identity["SPKI-SHA256-BASE64"]?.string ?? "") } catch {
          throw error.within("\(key) of \(host)")
        }
      }
    }
    self.host = host
    includesSubdomains = entry.value["NSIncludesSubdomains"] == .boolean(true)
    pins = try read("NSPinnedCAIdentities")
    leafPins = try read("NSPinnedLeafIdentities")
  }

  /// The first entry for the host itself, or else for the closest domain that covers subdomains.
  static func nearest(to host: String, in byHost: [String: [PinnedDomain]]) -> PinnedDomain? {
    if let own = byHost[host]?.first { return own }
    for dot in host.indices where host[dot] == "." {
      let parent = String(host[dot...].dropFirst())
      if let found = byHost[parent]?.first(where: \.includesSubdomains) { return found }
    }
    return nil
  }
}
