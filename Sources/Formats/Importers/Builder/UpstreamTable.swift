import Configuration
import DNSWire
import Primitives
import Settings

/// Each distinct server once, with all the domains that go to it. The root stands for every name.
struct UpstreamTable: Equatable {
  private(set) var servers: [UpstreamSettings] = []
  private var domains: [UpstreamSettings: [CompactName]] = [:]
  /// Domains that go to the general upstreams, although a route covers a domain above them.
  var exceptions: [CompactName] = []

  mutating func add(_ server: UpstreamSettings, for names: [CompactName]) {
    if domains[server] == nil { servers.append(server) }
    domains[server, default: []] += names
  }

  /// Every domain that has an upstream of its own, or is an exception.
  var routedDomains: [CompactName] {
    (servers.flatMap { domains[$0] ?? [] } + exceptions).filter { !$0.isRoot }.withoutRepeats
  }

  var generalServers: [UpstreamSettings] { servers.filter(isGeneral) }

  func isGeneral(_ server: UpstreamSettings) -> Bool { domains[server]?.contains(.root) == true }

  /// The general upstreams, and then those for some domains. A server may be among both.
  func entries(for servers: [UpstreamSettings]) -> [UpstreamSettings] {
    let routed = servers.map { server in
      let names = (domains[server] ?? []) + (isGeneral(server) ? exceptions : [])
      var entry = server
      entry.matchDomains = names.filter { !$0.isRoot }.withoutRepeats
      return entry
    }
    return servers.filter(isGeneral) + routed.filter { !$0.matchDomains.isEmpty }
  }
}
