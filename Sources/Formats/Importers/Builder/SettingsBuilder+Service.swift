import Configuration
import Primitives
import Settings

// Listening, limits, the cache and the log.
extension SettingsBuilder {
  /// An empty host, and for the peers 0.0.0.0 too, stands for every address of both families.
  func listen(on addresses: [String], port: Int = 53) {
    var endpoints: [Endpoint] = []
    for text in addresses {
      guard let port = UInt16(exactly: port), port > 0,
        let endpoint = Endpoint(typed: text, defaultPort: port),
        !endpoint.address.needsZone || endpoint.host.zone != nil
      else {
        omit("listening on \(text.quoted)", "add an address and a port to \"listen\".")
        continue
      }
      let every = [IPAddress.anyVersion4, .anyVersion6].map { Endpoint($0, port: endpoint.port) }
      for wanted in endpoint.address.isUnspecified ? every : [endpoint] {
        if wanted.address.isUnspecified { endpoints.removeAll(where: wanted.overlaps) }
        if !endpoints.contains(where: wanted.overlaps) { endpoints.append(wanted) }
      }
    }
    if !endpoints.isEmpty { settings.listen = endpoints }
  }

  /// The peers answer anyone who reaches them. A home's IPv6 addresses are global, and tell nothing.
  func notePublicListeners() {
    let isPublic = { (address: IPAddress) in
      address.isVersion4 && !address.isUnspecified && !AccessList().allows(address, onLink: [])
    }
    guard settings.allowClients == AccessList(),
      settings.listen.map(\.address).contains(where: isPublic)
    else { return }
    notePrivateClientsOnly()
  }

  func notePrivateClientsOnly() {
    note(.changed, "pinion answers only private networks. Add others to \"allow_clients\".")
  }

  /// A peer's zero is no bound at all.
  func boundTTLs(minimum: Interval?, maximum: Interval?) {
    if let maximum, maximum > .zero { settings.cache.maximumTTL = maximum }
    settings.cache.minimumTTL = min(minimum ?? .zero, settings.cache.maximumTTL)
  }

  /// For a peer that counts its cache in answers. pinion's default holds some 30,000.
  func sizeCache(entries: Int?) {
    guard let entries else { return }
    let mebibytes = min((entries + 4095) / 4096, 4096)
    settings.cache.size = entries <= 0 ? 0 : max(settings.cache.size, mebibytes << 20)
  }

  func keepQueries(for retention: Interval?) {
    settings.queryLog.mode = .disk
    if let retention, retention >= .seconds(1) { settings.queryLog.retention = retention }
  }

  func setTimeout(_ timeout: Interval?) {
    guard let timeout, timeout > .zero else { return }
    settings.timeout = min(max(timeout, .milliseconds(10)), .minutes(5))
  }

  func limitClients(perSecond rate: Int) {
    settings.limits.clientRate = min(max(rate, 0), 10_000_000)
  }

  /// Any other of a peer's modes answers with an address that the user chose.
  func setResponse(_ mode: PeerValue, _ responses: [String: BlockResponse]) {
    if let response = mode.choice(responses) {
      settings.blocking.response = response
    } else if !mode.isEmpty {
      mode.markRead()
      omit(mode.path, Advice.blockingAddress)
    }
  }
}
