import DNSWire
import Primitives
import Settings

/// The upstreams that a peer has for some clients only.
struct ClientUpstreams {
  var name: String
  var clients: [ClientMatcher]
  var table: UpstreamTable
}

extension SettingsBuilder {
  /// Devices with the same upstreams share a group. A query belongs to one device only, so that
  /// cannot change which group comes first.
  func addUpstreams(_ table: UpstreamTable, forDevice device: ClientMatcher, named name: String) {
    let candidates = clientUpstreams.prefix(ListLimits.additiveGroups)
    if !table.servers.isEmpty, let same = candidates.firstIndex(where: { $0.table == table }) {
      clientUpstreams[same].clients.append(device)
    } else {
      clientUpstreams.append(ClientUpstreams(name: name, clients: [device], table: table))
    }
  }

  /// Gives each set of clients a group, and its upstreams `when: {group}`. The group is additive and
  /// empty, so it has no bearing on what is blocked.
  func finishClientUpstreams() {
    var freeGroups = ListLimits.additiveGroups - settings.groups.count(where: \.isAdditive)
    for own in clientUpstreams {
      guard freeGroups > 0 else {
        warnOfSharedUpstreams(
          for: own.name, "Only \(ListLimits.additiveGroups) groups can be additive, so join some.")
        continue
      }
      let routes = entries(of: resolvingExceptions(in: own.table))
      guard !routes.isEmpty, !own.clients.isEmpty else {
        warnOfSharedUpstreams(for: own.name, "Add a group, and an upstream with \"when\".")
        continue
      }
      freeGroups -= 1
      let group = addGroup(
        "Upstreams of \(own.name)", clients: own.clients, RuleSet(), isAdditive: true)
      for var route in routes where reserve(route.matchDomains.count) {
        route.when = RouteConditions(group: group)
        // Without this, other clients would get SERVFAIL for the group's domains.
        if !route.isGeneral { route.otherwise = .next }
        settings.upstreams.append(route)
      }
    }
  }

  /// An exception goes to the clients' own general upstreams, or to everyone's if they have none.
  private func resolvingExceptions(in table: UpstreamTable) -> UpstreamTable {
    var table = table
    if !table.generalServers.isEmpty {
      table.exceptions += upstreams.exceptions
    } else if !table.exceptions.isEmpty {
      for server in upstreams.generalServers { table.add(server, for: table.exceptions) }
    }
    return table
  }

  /// A warning, since a client's own upstream is often a child's filter.
  private func warnOfSharedUpstreams(for name: String, _ advice: String) {
    note(.critical, "\(name.quoted) gets the general upstreams, not its own. \(advice)")
  }
}
