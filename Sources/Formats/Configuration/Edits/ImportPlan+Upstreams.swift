import DNSWire
import Lists
import Primitives
import Settings

// Imported upstreams never join pinion's for the same names and clients, since a provider that filters
// would then be passed by. They replace pinion's defaults, or are left out.
extension ImportPlan {
  mutating func addUpstreams(_ imported: [UpstreamSettings]) {
    var names = Set(present.upstreams.map(\.name))
    for upstream in imported where !present.has(upstream) {
      if let group = upstream.when?.group, takenGroups.contains(group) {
        omissions.append(
          "the upstream \(upstream.title): pinion's group of that name is a different one.")
      } else if upstream.isGeneral {
        addGeneralUpstream(upstream, names: &names)
      } else {
        addRoute(upstream, names: &names)
      }
    }
  }

  /// Removes the default upstreams if others have made it into `result`, and says where queries go if
  /// none has.
  mutating func finishUpstreams(of imported: Settings, in result: Settings) {
    let own = present.generalUpstreams(when: nil)
    let carried = imported.generalUpstreams(when: nil).filter(result.has)
    let ownNames = own.map(\.name).shortList
    if !hasDefaultUpstreams {
      if !own.isEmpty { remarks.append("pinion keeps its upstreams: \(ownNames).") }
    } else if carried.isEmpty {
      warnings.append(
        "none of the general upstreams is carried over, so queries go to pinion's: \(ownNames).")
    } else {
      removeDefaultUpstreams(keeping: carried)
    }
    for group in imported.upstreams.compactMap(\.when?.group).withoutRepeats {
      let wanted = imported.upstreams.filter { $0.isGeneral && $0.when?.group == group }
      guard !wanted.isEmpty, !wanted.contains(where: result.has) else { continue }
      warnings.append(
        "the upstream of the group \(group.quoted) is not carried over, so its devices lose "
          + "whatever that upstream blocks.")
    }
    if imported.usesProxy, !present.usesProxy {
      warnings.append(
        "the proxy is not carried over, so upstreams and list servers see your address. "
          + Self.fileAdvice)
    }
  }

  /// Whether nobody has chosen the general upstreams. An edit that does not fit for now is a choice too.
  private var hasDefaultUpstreams: Bool {
    let defaults = Settings().upstreams
    return present.generalUpstreams(when: nil) == defaults
      && defaults.allSatisfy { basis.misfits[Edit.Key(.upstreams, $0.name)] == nil }
  }

  private mutating func addGeneralUpstream(_ upstream: UpstreamSettings, names: inout Set<String>) {
    guard upstream.preset != nil else {
      omissions.append(
        "the upstream \(upstream.title): only the providers that pinion knows can be added here, "
          + "without pins or a proxy of their own. \(Self.fileAdvice)")
      return
    }
    let replacesDefaults = upstream.when == nil && hasDefaultUpstreams
    guard replacesDefaults || present.generalUpstreams(when: upstream.when).isEmpty else {
      omissions.append(
        "the upstream \(upstream.title): others were chosen for pinion. To change them, open "
          + "Settings, then Upstreams.")
      return
    }
    add(
      .upstreams, names.takeName(like: upstream.name), upstream.editValue, shownAs: upstream.title)
  }

  private mutating func addRoute(_ imported: UpstreamSettings, names: inout Set<String>) {
    let routed = present.upstreams.flatMap(\.matchDomains)
    let alike = present.upstreams.filter { $0.url == imported.url && $0.when == imported.when }
    let missing = imported.matchDomains.without(alike.flatMap(\.matchDomains))
    let free = missing.without(routed)
    let taken = missing.without(free)
    if !taken.isEmpty { omitAsTaken("the upstream for \(taken.shortList)") }

    var route = imported
    route.matchDomains = route.transport.isEncrypted ? [] : free.filter(Overlay.isLocal)
    let refused = free.without(route.matchDomains)
    if !refused.isEmpty {
      omissions.append(
        "asking \(route.title) for \(refused.shortList): only names such as lan and home.arpa can "
          + "get a server of their own here, so these go to the other upstreams. \(Self.fileAdvice)"
      )
    }
    guard !route.matchDomains.isEmpty else { return }
    let shown = "\(route.title) for \(route.matchDomains.shortList)"
    add(.upstreams, names.takeName(like: route.name), route.editValue, shownAs: shown)
  }

  private mutating func removeDefaultUpstreams(keeping carried: [UpstreamSettings]) {
    let defaults = Settings().upstreams
    let kept = defaults.filter { carried.contains(where: $0.isSame) }.map(\.name)
    let removed = defaults.map(\.name).without(kept)
    guard !removed.isEmpty else { return }
    // A default that was imported too needs no edit, so the other's removal stands for it.
    steps += removed.map { Step(key: Edit.Key(.upstreams, $0), value: nil, names: kept) }
    remarks.append("The imported upstreams take the place of pinion's \(removed.shortList).")
  }
}

extension Settings {
  fileprivate var usesProxy: Bool {
    proxy.server != nil || upstreams.contains { $0.proxy.server != nil }
  }

  fileprivate func generalUpstreams(when conditions: RouteConditions?) -> [UpstreamSettings] {
    upstreams.filter { $0.isGeneral && $0.when == conditions }
  }

  fileprivate func has(_ upstream: UpstreamSettings) -> Bool {
    upstreams.contains(where: upstream.isSame)
  }
}

extension UpstreamSettings {
  /// What a preview calls it, without any secret.
  fileprivate var title: String {
    let server = usesNetworkResolver ? "the network's resolver" : url.maskedOrigin
    let clients = when?.group.map { " (group \($0.quoted))" }
    return (preset?.name ?? server) + (clients ?? "")
  }

  fileprivate var editValue: JSON {
    let written = KeyTable().brief(self)
    return written.members == nil ? ["url": written] : written
  }

  /// Whether the two differ at most in their names.
  fileprivate func isSame(as other: UpstreamSettings) -> Bool {
    var renamed = other
    renamed.name = name
    return renamed == self
  }
}
