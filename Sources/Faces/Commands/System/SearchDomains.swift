import DNSWire
import Primitives
import Settings

/// The domains that a host adds to short names, and the resolver that has been answering for them.
struct SearchDomains {
  private var domains: [Name] = []
  private let resolver: IPAddress?
  /// systemd-resolved goes on sending a network's own domains to that network's resolver.
  private let isBehindResolved: Bool

  /// `files` are in the form of resolv.conf, with the one that programs read first. `own` are
  /// pinion's addresses.
  init(files: [String], own: [IPAddress]) {
    let current = files.first ?? ""
    // The C library heeds only the last such line.
    let line = Host.settings(["search", "domain"], in: current).last ?? ""
    let words = line.fields(" ").dropFirst().prefix { !$0.hasPrefix("#") && !$0.hasPrefix(";") }
    for word in words {
      if let name = Name(String(word)), !name.isRoot, !domains.contains(name) {
        domains.append(name)
      }
    }
    // A link-local address would be of no use without its interface.
    resolver = files.flatMap(ResolverSurvey.nameServers).first {
      !$0.isLoopback && !$0.isLinkLocal && !own.contains($0)
    }
    isBehindResolved = Host.usesResolvedStub(current)
  }

  /// A warning for each domain that pinion neither forwards nor has names in.
  func warnings(under settings: Settings) -> [String] {
    let address = resolver.map { $0.isVersion4 ? "\($0)" : "[\($0)]" } ?? "ROUTER"
    let consequence =
      isBehindResolved
      ? "Only systemd-resolved, past pinion, can find the names that your network has there."
      : "Names that only your network knows, such as a printer's, will not resolve."
    return domains.filter { !settings.covers($0) }.map { domain in
      "Warning: no upstream has the search domain \(domain) in match_domains. \(consequence) "
        + "To forward them, add this to \"upstreams\", beside those that you use now:\n"
        + "  - {url: \"udp://\(address)\", match_domains: [\(domain)]}"
    }
  }
}

extension Settings {
  fileprivate func covers(_ domain: Name) -> Bool {
    let claimed =
      upstreams.flatMap(\.matchDomains).filter { !$0.isRoot } + [localDomain].compactMap { $0 }
    return claimed.contains { domain.isWithin($0.name) }
      || records.contains { $0.owner.name.isWithin(domain) }
  }
}
