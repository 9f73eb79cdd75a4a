import DNSWire
import Platform
import Primitives
import Resolution
import Settings
import Upstreams

/// The domains that a host adds to short names, and the resolvers that have been answering for them.
struct SearchDomains {
  private var domains: [Name] = []
  private let resolvers: [ZonedAddress]
  /// systemd-resolved goes on sending a network's own domains to that network's resolver.
  private let isBehindResolved: Bool

  /// `files` are in the form of resolv.conf, with the one that programs read first.
  init(files: [String]) {
    let current = files.first ?? ""
    // The C library heeds only the last such line.
    let line = Host.settings(["search", "domain"], in: current).last ?? ""
    let words = line.fields(" ").dropFirst().prefix { !$0.hasPrefix("#") && !$0.hasPrefix(";") }
    for word in words {
      if let name = Name(String(word)), !name.isRoot, !domains.contains(name) {
        domains.append(name)
      }
    }
    // The router may hand out this host's own address, and forwarding there would be a loop.
    resolvers = files.flatMap(ResolverSurvey.nameServers).filter {
      !$0.address.isLoopback && !$0.isOnThisHost
    }
    isBehindResolved = Host.usesResolvedStub(current)
  }

  /// A warning for each domain that pinion neither forwards nor has names in, other than a VPN's.
  func warnings(under settings: Settings, besides vpns: [VPN]) -> [String] {
    let address = resolvers.first?.bracketed ?? "ROUTER"
    let consequence =
      isBehindResolved
      ? "Only systemd-resolved, past pinion, can find the names that your network has there."
      : "Names that only your network knows, such as a printer's, will not resolve."
    let local = domains.filter { domain in !vpns.contains { $0.domains.contains(domain) } }
    let lost = local.filter { !settings.covers($0) && !settings.forwards($0, to: resolvers) }
    return lost.map { domain in
      "Warning: no upstream has the search domain \(domain) in match_domains. \(consequence) "
        + "To forward them, add this to \"upstreams\", beside those that you use now:\n"
        + "  - {url: \"udp://\(address)\", match_domains: [\(domain)]}\n"
        + "On a host that moves between networks, write url: network instead."
    }
  }
}

extension Settings {
  func covers(_ domain: Name) -> Bool {
    let claimed =
      upstreams.flatMap(\.routedDomains).filter { !$0.isRoot } + [localDomain].compactMap { $0 }
    return claimed.contains { domain.isWithin($0.name) }
      || records.contains { $0.owner.name.isWithin(domain) }
  }

  /// Whether a domain goes to these resolvers and no others. A special-use one goes nowhere.
  fileprivate func forwards(_ domain: Name, to resolvers: [ZonedAddress]) -> Bool {
    let names = Explanation(
      Question(domain, .soa), from: ClientIdentity(address: .loopbackVersion4), under: Policy(self),
      host: LiveHostState(), at: Clock.now
    ).upstreams
    let asked = upstreams.filter { names.contains($0.name) }
    return !asked.isEmpty
      && asked.allSatisfy { $0.knownEndpoints.contains { resolvers.contains($0.host) } }
  }
}
