import DNSWire
import Primitives

extension Settings: Validatable {
  package func validate() throws(InvalidSetting) {
    guard !listen.isEmpty else {
      throw InvalidSetting("there is no address. Give one, such as 127.0.0.1:53.", at: ["listen"])
    }
    guard !upstreams.isEmpty else {
      throw InvalidSetting(
        "there is no upstream. Give a preset, such as quad9, or a URL.", at: ["upstreams"])
    }
    guard groups.count(where: \.isAdditive) <= ListLimits.additiveGroups else {
      throw InvalidSetting(
        "more than \(ListLimits.additiveGroups) groups are additive. Join some.", at: ["groups"])
    }
    try checkListenAddresses()
    try checkRouteConditions()
    try checkTotalItems()
    try checkDevices()
    try checkProxies()
    if bootstrap.isEmpty, let host = bootstrapHosts.first {
      throw InvalidSetting(
        "nothing can resolve \(host.withoutProfile). Give that upstream \"addresses\" or that proxy by its address, or name a "
          + "bootstrap upstream.", at: ["bootstrap"])
    }
    if let looping = upstreams.first(where: leadsBackHere) {
      throw InvalidSetting(
        "\(looping.url.origin) is pinion's own address, so queries would loop. Name another server.",
        at: ["upstreams"])
    }
  }

  /// Choices that work but that the user may not have meant.
  package var warnings: [String] {
    var warnings: [String] = []
    let general = upstreams.filter(\.isGeneral)
    if general.isEmpty {
      warnings.append(
        "every upstream has match_domains, so all other names are refused. Add one without.")
    }
    for upstream in general
    where !upstream.transport.isEncrypted && !upstream.isOnLoopback
      && upstream.when?.interface == nil
    {
      warnings.append(
        "upstream \(upstream.name) gets queries for any name in clear text. Use tls:// or https://, "
          + "or give it match_domains.")
    }
    if allowClients.admitsEveryone, !listen.allSatisfy(\.address.isLoopback) {
      warnings.append(
        "allow_clients admits every address, which makes an open resolver unless a firewall "
          + "guards it. List your own networks.")
    }
    warnings += (upstreams + bootstrap).compactMap(\.stampWarning)
    warnings += upstreams.compactMap(reachWarning) + proxyWarnings
    warnings += encrypted?.warnings ?? []
    warnings += dnssec.warnings
    return warnings + encryptedAccessWarnings + groupWarnings + ruleWarnings + selfServiceWarnings
  }

  /// `shop.` is a top-level domain among names, and part of a name among adblock rules.
  private var ruleWarnings: [String] {
    let rules = blocking.sources.rules + groups.flatMap { $0.rules ?? [] }
    let doubtful = rules.lazy.map(\.trimmed).filter { rule in
      rule.count > 1 && rule.hasSuffix(".")
        && rule.dropLast().allSatisfy { $0.isLetter || $0.isNumber || $0 == "-" }
    }
    return doubtful.prefix(5).map {
      "the rule \($0.quoted) can be read in two ways. Write \"||\($0.dropLast())^\" for the top-level "
        + "domain, or \"*\($0)*\" for part of a name."
    }
  }

  /// Blames the key that has the most.
  private func checkTotalItems() throws(InvalidSetting) {
    let sources = blocking.sources
    let counts: [(key: String, items: Int)] = [
      ("listen", listen.count), ("allow_clients", allowClients.networks.count),
      ("bootstrap", bootstrap.reduce(0) { $0 + $1.items }),
      ("upstreams", upstreams.reduce(0) { $0 + $1.items }),
      ("blocking", sources.lists.count + sources.allowlists.count + sources.rules.count),
      ("groups", groups.reduce(0) { $0 + $1.items }), ("records", records.count),
      ("admin", admin.listen.count + admin.hosts.count + admin.trustedProxies.count),
      ("encrypted", encrypted?.items ?? 0),
      ("devices", devices.reduce(0) { $0 + 1 + $1.match.count }),
    ]
    let total = counts.reduce(0) { $0 + $1.items }
    guard total > ListLimits.total, let largest = counts.max(by: { $0.items < $1.items }) else {
      return
    }
    throw InvalidSetting(
      "the configuration's lists have \(total) items in all, and the limit is \(ListLimits.total). "
        + "Give fewer, or move rules to a list file.", at: [largest.key])
  }

  /// Why an upstream is unlikely ever to be reached.
  private func reachWarning(for upstream: UpstreamSettings) -> String? {
    if let advice = upstream.knownEndpoints.lazy.compactMap(\.host.missingZoneAdvice).first {
      return "upstream \(upstream.name): \(advice)"
    }
    let host = upstream.url.host
    guard upstream.needsBootstrap, proxy(for: upstream) == nil, !host.contains("."),
      bootstrap == UpstreamSettings.defaults
    else { return nil }
    return "upstream \(upstream.name): the default bootstrap servers are public, and cannot know "
      + "\(host). Set \"bootstrap\" to one that does; under Docker, udp://127.0.0.11."
  }

  /// A name that leads back here shows only at run time, where the loop probe finds it.
  private func leadsBackHere(_ upstream: UpstreamSettings) -> Bool {
    guard !upstream.transport.isEncrypted else { return false }
    return upstream.knownEndpoints.contains { target in
      listen.contains { $0 == target || (target.address.isLoopback && $0.overlaps(target)) }
    }
  }
}

extension UpstreamSettings {
  /// The upstream itself and the items of its lists.
  fileprivate var items: Int {
    1 + addresses.count + matchDomains.count + trust.pins.count + trust.leafPins.count
  }
}

extension EncryptedSettings {
  fileprivate var items: Int {
    dot.count + doh.count + dohPlain.count + trustedProxies.count
      + (allowClients?.networks.count ?? 0)
  }
}

extension GroupSettings {
  /// The group itself and the items of its lists.
  fileprivate var items: Int {
    let counts = [lists?.count, allowlists?.count, rules?.count, schedule?.periods.count]
    return counts.reduce(1 + clients.count) { $0 + ($1 ?? 0) }
  }
}
