import Configuration
import DNSWire
import Lists
import Primitives
import Settings

extension SettingsBuilder {
  /// Reads a URL, a stamp, or a host that is asked in clear text. A known provider becomes its
  /// preset, unless the user pinned it, or gave it a private address or that of another service.
  func upstream(_ text: String, addresses: [ZonedAddress] = [], pins: [Pin] = [])
    -> UpstreamSettings?
  {
    do throws(Failure) {
      var server = try parse(upstream: text)
      server.addresses += addresses.filter { $0 != server.url.zonedAddress }
      server.trust.pins = pins
      guard pins.isEmpty, !server.knownAddresses.contains(where: \.isPrivate),
        let preset = Preset(serving: server.url)
      else { return server }
      // Over DoT, 1.1.1.3 filters for families whichever of Cloudflare's names is expected of it.
      let others = server.addresses.compactMap {
        Preset(serving: WebAddress(scheme: server.url.scheme, host: $0.description))
      }
      return others.allSatisfy { $0.name == preset.name } ? UpstreamSettings(preset) : server
    } catch {
      let url = text.contains("@") ? nil : WebAddress(text)
      let shown = url?.withoutSecrets.description ?? text
      let subject = text.hasPrefix(DNSStamp.prefix) ? "a stamp" : shown.quotedWithoutSecrets
      omit("an upstream, \(subject)", error.message)
      return nil
    }
  }

  func addUpstream(_ text: String, for domains: [CompactName] = [.root]) {
    guard !domains.isEmpty, let server = upstream(text) else { return }
    upstreams.add(server, for: domains)
  }

  func addUpstream(_ server: UpstreamSettings) { upstreams.add(server, for: [.root]) }

  /// Sends a domain to the resolver that the network handed out.
  func addNetworkResolver(for domain: CompactName) {
    guard !domain.isRoot, let server = try? UpstreamSettings(presetOrURL: "network") else {
      return omit(
        "forwarding every name to the network's resolver",
        "it is clear text and could be anyone's. Name that server's address.")
    }
    upstreams.add(server, for: [domain])
  }

  /// Sends encrypted upstreams and downloads through a proxy. One whose login is left out is still
  /// set, so that queries fail rather than go around it. Call it before adding upstreams.
  func setProxy(_ value: PeerValue) {
    guard value.isInUse else { return }
    let written = value.text?.trimmed ?? ""
    let parts = written.fields("@")
    let hasLogin = parts.count > 1
    let scheme = written.prefix { $0.isLetter || $0.isNumber }
    let url = hasLogin ? "\(scheme)://\(parts[parts.count - 1])" : written
    guard let choice = try? ProxySettings.Choice(parsing: url), choice != .direct else {
      return note(
        .critical,
        "\(value.path) is not carried over, so upstreams see your address. Set \"proxy\" to "
          + "socks5://HOST:PORT or http://HOST:PORT.")
    }
    settings.proxy.choice = choice
    guard hasLogin else { return }
    note(
      .critical,
      "the login in \(value.path) is not copied. If the proxy wants one, no query gets through until "
        + "you set \"proxy_username\" and \"proxy_password_file\".")
  }

  /// pinion's own bootstrap is encrypted, so the peer's is kept only where it may know local names.
  func setBootstrap(_ texts: [String], addresses: [String: [ZonedAddress]] = [:]) {
    var trial = settings
    trial.upstreams = upstreams.servers + clientUpstreams.flatMap(\.table.servers)
    guard !trial.bootstrapHosts.isEmpty else { return }
    let all = texts.compactMap { upstream($0, addresses: addresses[$0] ?? []) }
    let servers = all.filter { !$0.needsBootstrap }
    guard servers.contains(where: { Preset(serving: $0.url) == nil }) else { return }
    settings.bootstrap = servers.withoutRepeats
  }

  /// The reverse zones that make up a network.
  func reverseZones(of text: String) -> [CompactName] {
    guard let network = IPNetwork(text), network.prefixLength > 0 else {
      omit("reverse look-ups for \(text.quoted)", "it is not a network, such as 192.168.1.0/24.")
      return []
    }
    let isVersion4 = network.address.isVersion4
    let bitsPerLabel = isVersion4 ? 8 : 4
    let radix = isVersion4 ? 10 : 16
    let count = (network.prefixLength + bitsPerLabel - 1) / bitsPerLabel
    let labels = Name(reverseOf: network.address).description.split(separator: ".").suffix(
      count + 2)
    let first = labels.first.flatMap { Int($0, radix: radix) } ?? 0
    let parent = labels.dropFirst().joined(separator: ".")
    return (0..<1 << (count * bitsPerLabel - network.prefixLength)).compactMap {
      Name("\(String(first + $0, radix: radix)).\(parent)").map(CompactName.init)
    }
  }

  func omitSingleLabelRoute() {
    omit(
      "an upstream for names without a dot", "give those names \"records\", or ask with a domain.")
  }

  func finishUpstreams() {
    if !upstreams.servers.contains(where: { upstreams.isGeneral($0) && isElsewhere($0) }) {
      hasStandInUpstreams = true
      note(.critical, ImportNote.standInUpstreams(for: peer).text)
      for server in Settings().upstreams { addUpstream(server) }
    }
    settings.upstreams = entries(of: upstreams)
    finishClientUpstreams()
  }

  /// A table's entries for `upstreams`, without those that would lead back to pinion.
  func entries(of table: UpstreamTable) -> [UpstreamSettings] {
    let servers = table.servers.filter(isElsewhere)
    for server in servers where server.isOnLoopback && !server.transport.isEncrypted {
      note(
        .changed,
        "\(server.url.origin) is another program on that machine, asked in clear text. Keep it "
          + "running. If it only encrypts, name its upstream here instead.")
    }
    return table.entries(for: servers)
  }

  private func isElsewhere(_ server: UpstreamSettings) -> Bool {
    guard !server.usesNetworkResolver else { return true }
    var trial = Settings()
    trial.listen = settings.listen
    trial.admin.listen = []
    trial.upstreams = [server]
    do { try trial.validate() } catch {
      omit("an upstream", error.message)
      return false
    }
    return true
  }

  private func parse(upstream text: String) throws(Failure) -> UpstreamSettings {
    guard text.isWritable else { throw .usage("it holds a character that no URL has.") }
    if text.hasPrefix(DNSStamp.prefix) {
      let stamp = try DNSStamp(text)
      if stamp.hasHashes, Preset(serving: stamp.url) == nil {
        omit(
          "the certificate hashes in the stamp of \(stamp.url.withoutSecrets.host)",
          "they cannot become pins. Run \"pinion pins URL\" to get those.")
      }
      var server = try parse(upstream: stamp.url.description)
      server.addresses = stamp.addresses
      return server
    }
    let hasScheme = text.drop { $0.isLetter || $0.isNumber }.hasPrefix("://")
    let written = hasScheme ? text : "udp://" + (ZonedAddress(text)?.bracketed ?? text)
    guard var url = WebAddress(written), written.withoutDoubtfulLogin == written else {
      throw .usage("it is not an address or a URL without a password. Add it by hand.")
    }
    if let standIn = ["quic": "tls", "h3": "https"][url.scheme], settings.proxy.server != nil {
      note(
        .changed,
        "QUIC cannot go through a proxy, so \(url.maskedOrigin) became "
          + "\(standIn)://. Run \"pinion doctor\" to see that the server offers that.")
      if url.hasDraftPort { url.explicitPort = nil }
      url.scheme = standIn
    }
    if url.hasDraftPort, Preset(serving: WebAddress(scheme: url.scheme, host: url.host)) != nil {
      url.explicitPort = nil
    }
    if url.port == WebAddress(scheme: url.scheme, host: url.host).port { url.explicitPort = nil }
    return try UpstreamSettings(presetOrURL: url.description + written.drop { $0 != "#" })
  }
}

extension WebAddress {
  /// The drafts of DoQ had ports of their own. No DoT server listens there, and providers have moved on.
  fileprivate var hasDraftPort: Bool { scheme == "quic" && [784, 8853].contains(port) }
}
