import DNSWire
import Primitives

extension Settings: Validatable {
  package func validate() throws(InvalidSetting) {
    guard !listen.isEmpty else {
      throw InvalidSetting("there is no address. Give one, such as 127.0.0.1:53.", at: ["listen"])
    }
    try checkPorts()
    try checkTotalItems()
    if bootstrap.isEmpty, let upstream = upstreams.first(where: \.needsBootstrap) {
      throw InvalidSetting(
        "nothing can resolve \(upstream.url.host). Give that upstream \"addresses\", or name a "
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
    let general = upstreams.filter { $0.matchDomains.isEmpty || $0.matchDomains.contains(.root) }
    if general.isEmpty {
      warnings.append(
        "every upstream has match_domains, so all other names are refused. Add one without.")
    }
    for upstream in general
    where !upstream.transport.isEncrypted && upstream.url.address?.isLoopback != true {
      warnings.append(
        "upstream \(upstream.name) gets queries for any name in clear text. Use tls:// or https://, "
          + "or give it match_domains.")
    }
    if allowClients.networks.contains(where: { $0.prefixLength == 0 }),
      !listen.allSatisfy(\.address.isLoopback)
    {
      warnings.append(
        "allow_clients admits every address, which makes an open resolver unless a firewall "
          + "guards it. List your own networks.")
    }
    return warnings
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
      ("admin", admin.hosts.count),
      ("encrypted", encrypted.map { $0.dot.count + $0.doh.count } ?? 0),
    ]
    let total = counts.reduce(0) { $0 + $1.items }
    guard total > ListLimits.total, let largest = counts.max(by: { $0.items < $1.items }) else {
      return
    }
    throw InvalidSetting(
      "the configuration's lists have \(total) items in all, and the limit is \(ListLimits.total). "
        + "Give fewer, or move rules to a list file.", at: [largest.key])
  }

  private func checkPorts() throws(InvalidSetting) {
    let uses: [(key: [String], endpoints: [Endpoint])] = [
      (["listen"], listen), (["admin", "listen"], admin.listen.map { [$0] } ?? []),
      (["encrypted", "dot"], encrypted?.dot ?? []), (["encrypted", "doh"], encrypted?.doh ?? []),
    ]
    var taken: [UInt16: [(key: [String], endpoint: Endpoint)]] = [:]
    for (key, endpoints) in uses {
      for endpoint in endpoints {
        if let other = taken[endpoint.port]?.first(where: { $0.endpoint.overlaps(endpoint) }) {
          throw InvalidSetting(
            "\(endpoint) (\(key.joined(separator: "."))) overlaps \(other.endpoint) "
              + "(\(other.key.joined(separator: "."))). Remove one, or change its port.", at: key,
            other.key)
        }
        taken[endpoint.port, default: []].append((key, endpoint))
      }
    }
  }

  private func leadsBackHere(_ upstream: UpstreamSettings) -> Bool {
    guard !upstream.transport.isEncrypted, let address = upstream.url.address else { return false }
    let target = Endpoint(address, port: upstream.url.port)
    return listen.contains { $0 == target || (address.isLoopback && $0.overlaps(target)) }
  }
}

extension UpstreamSettings {
  /// The upstream itself and the items of its lists.
  fileprivate var items: Int {
    1 + addresses.count + matchDomains.count + trust.pins.count + trust.leafPins.count
  }
}

extension GroupSettings {
  /// The group itself and the items of its lists.
  fileprivate var items: Int {
    let counts = [lists?.count, allowlists?.count, rules?.count, schedule?.periods.count]
    return counts.reduce(1 + clients.count) { $0 + ($1 ?? 0) }
  }
}
