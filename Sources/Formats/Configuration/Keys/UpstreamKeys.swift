import Primitives
import Settings
import Trust

extension KeyTable {
  var upstreams: Format<[UpstreamSettings]> {
    namedUpstreams(upstream)
  }

  var bootstrap: Format<[UpstreamSettings]> {
    let entry = upstream.then { upstream, node throws(Failure) in
      guard !upstream.needsBootstrap else {
        throw node.failure(
          "nothing can resolve \(upstream.url.host.withoutProfile) for the bootstrap itself. "
            + "Add \"addresses\".")
      }
    }
    return namedUpstreams(entry)
  }

  var pinUpdates: Format<PinUpdateSettings> {
    let publicKey = Format<BundleKey>.scalar("a public key") { text throws(Failure) in
      try BundleKey(text)
    }
    let keys: [Key<PinUpdateSettings>] = [
      Key("source", \.source, bundleSource, "The bundle's path or URL", isRequired: true),
      Key("public_key", \.publicKey, publicKey, "From pinion pins keygen", isRequired: true),
      Key(
        "refresh", \.refresh, .duration(.milliseconds(1) ... .longest),
        "How often to look for a new bundle"),
    ]
    return .mapping(keys) { node throws(Failure) in
      PinUpdateSettings(source: "", publicKey: try publicKey.read(node["public_key"] ?? node))
    }
  }

  /// A local bundle may appear later.
  private var bundleSource: Format<String> {
    Format.text.then { source, node throws(Failure) in
      if try !node.isDownload() { source = try path.read(node) }
    }
  }

  /// Names are the labels of metrics, so they must differ. Those that the user left out get a
  /// number where they need one.
  private func namedUpstreams(_ entry: Format<UpstreamSettings>) -> Format<[UpstreamSettings]> {
    entry.words(atMost: ListLimits.upstreams).then { upstreams, node throws(Failure) in
      var taken = try node.distinctNames()
      var numbers: [String: Int] = [:]
      let nodes = node.items.flatMap(\.words)
      for (index, item) in zip(upstreams.indices, nodes) where item["name"]?.text == nil {
        let base = upstreams[index].name
        while !taken.insert(upstreams[index].name).inserted {
          numbers[base, default: 1] += 1
          upstreams[index].name = "\(base)-\(numbers[base, default: 1])"
        }
      }
    }
  }

  var upstream: Format<UpstreamSettings> {
    let start = { (node: Node) throws(Failure) -> UpstreamSettings in
      var upstream = try target.read(node["url"] ?? node)
      // A preset's date is for its own pins; the user's must not lapse unannounced.
      if node["pins"] != nil || node["leaf_pins"] != nil { upstream.trust.pinsExpire = nil }
      return upstream
    }
    let proxyKeys = proxyKeys(\UpstreamSettings.proxy, "Its own proxy, or \"\" for none")
    var format = Format.mapping(routeKeys + proxyKeys + trustKeys(\.trust), start: start)
      .validated.then { upstream, node throws(Failure) in try checkFiles(of: upstream, at: node) }
      .abbreviated(to: "url")
    format.write = { [inFull = format.write] upstream in
      let isPreset = Preset(named: upstream.name).map(UpstreamSettings.init) == upstream
      return isPreset && abbreviatesPresets ? .string(upstream.name) : inFull(upstream)
    }
    return format
  }

  /// The upstream that a preset or URL stands for, before other keys change it.
  private var target: Format<UpstreamSettings> {
    .scalar("a preset or a URL", write: { .string($0.url.description) }) { text throws(Failure) in
      try UpstreamSettings(presetOrURL: text)
    }
  }

  private var routeKeys: [Key<UpstreamSettings>] {
    let url = Format<WebAddress>(
      read: { node throws(Failure) in try target.read(node).url },
      write: { .string($0.description) }, schema: target.schema)
    return [
      Key("name", \.name, .label, "Its name in logs and metrics"),
      Key(
        "url", \.url, url,
        "A preset, network, a DNS stamp, or an https://, tls://, quic://, h3://, udp:// or tcp:// URL",
        isRequired: true),
      Key(
        "addresses", \.addresses, Format.address.words(atMost: ListLimits.details),
        "Its IP addresses, to skip the bootstrap"),
      Key(
        "match_domains", \.matchDomains, Format.domain.words(atMost: ListLimits.names),
        "Only names under these go to it"),
      Key("serve_stale", \.servesStale, .boolean, "Whether its expired answers may stand in"),
    ] + conditionKeys
  }

  func trustKeys<Root>(_ field: WritableKeyPath<Root, TrustPolicy>) -> [Key<Root>] {
    let pins = Format<Pin>.scalar("a pin") { text throws(Failure) in try Pin(text) }
      .words(atMost: ListLimits.details)
    let versions: [String: TrustPolicy.Version] = [
      "tls1.2": .tls12, "tlsv1.2": .tls12, "1,2": .tls12,
      "tls1.3": .tls13, "tlsv1.3": .tls13, "1,3": .tls13,
    ]
    let keys: [Key<TrustPolicy>] = [
      Key("ca_file", \.caFile, file.optional, "PEM roots that replace the system's"),
      Key("trust_system_roots", \.trustSystemRoots, .boolean, "Add the system's to ca_file"),
      Key("pins", \.pins, pins, "One must match a key in the verified chain"),
      Key("leaf_pins", \.leafPins, pins, "One must match the server's own key"),
      Key("pin_mode", \.pinMode, .choice(), "Whether a mismatch refuses the connection"),
      Key("pins_expire", \.pinsExpire, Format.date.optional, "When the pins stop applying"),
      Key("min_tls_version", \.minimumVersion, .choice(synonyms: versions), "The oldest TLS"),
      Key("ocsp", \.ocsp, .choice(), "What to do about a stapled OCSP response"),
      Key("ct_logs", \.ctLogs, file.optional, "Demand two SCTs from this log_list.json"),
      Key("client_identity", \.clientIdentity, identity.optional, "For mutual TLS"),
    ]
    return keys.map { Key($0, within: field) }
  }

  private func checkFiles(of upstream: UpstreamSettings, at node: Node) throws(Failure) {
    var trust = upstream.trust
    // A token is opened only by the commands that use it, since each might spend a try of its PIN.
    if trust.clientIdentity?.usesToken == true { trust.clientIdentity = nil }
    guard checksFiles, trust.caFile != nil || trust.ctLogs != nil || trust.clientIdentity != nil
    else { return }
    _ = try node.locating { () throws(Failure) in
      try TrustContext(host: upstream.url.host, policy: trust)
    }
  }
}
