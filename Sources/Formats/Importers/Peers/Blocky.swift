import Configuration
import DNSWire
import Primitives
import Settings

struct Blocky: DocumentImporter {
  static let peer = "blocky"
  static let fileName = "config.yml"
  static let syntax = Syntax.yaml

  private static let quiet = """
    upstreams.init upstreams.userAgent startVerifyUpstream connectIPVersion=dual
    blocking.loading blocking.downloadTimeout blocking.downloadAttempts blocking.downloadCooldown
    blocking.startStrategy blocking.processingConcurrency blocking.failStartOnListError
    caching.prefetchExpires caching.prefetchThreshold caching.prefetchMaxItemsCount
    customDNS.filterUnmappedTypes=true hostsFile.loading hostsFile.refreshPeriod hostsFile.hostsTTL
    hostsFile.filterLoopback queryLog.creationAttempts queryLog.creationCooldown
    queryLog.flushInterval log.timestamp logTimestamp log.privacy logPrivacy ede ports.http httpPort
    prometheus.path ports.dohPath=/dns-query minTlsServeVersion=1.2 clientLookup.singleNameOrder
    specialUseDomains.rfc6762-appendixG=true specialUseDomains.enable=true dnssec
    blocking.maxErrorsPerFile redis dns64
    """

  let config: PeerValue
  let files: PeerFiles

  static func recognizes(_ config: PeerValue) -> Bool {
    config["upstreams.groups", "upstream"].isMapping
  }

  func run(_ builder: SettingsBuilder) {
    let ports = config["ports.dns", "port"].texts.flatMap(\.commaFields)
    builder.listen(on: (ports.isEmpty ? ["53"] : ports).map(Self.endpoint))
    addUpstreams(to: builder)
    addRecords(to: builder)
    addLists(to: builder)
    addResponses(to: builder)
    addCacheAndLogs(to: builder)
    let dot = config["ports.tls", "tlsPort"].texts.first
    let doh = config["ports.https", "httpsPort"].texts.first
    let certificate = config["certFile"].text
    let key = config["keyFile"].text
    if dot != nil || doh != nil {
      builder.commentOnListeners(
        name: nil, certificate: certificate, key: key, dot: dot.map(Self.endpoint),
        doh: doh.map(Self.endpoint))
    }
    builder.omit(config["redis.address"], "each pinion has its own cache, and needs no Redis.")
    builder.settings.dnssec.validates = config["dnssec.validate"].isOn
    builder.addTrustAnchors(config["dnssec.trustAnchors"].texts)
    builder.dropUsualAnchors()
    builder.omit(config["ecs"], Advice.clientSubnet)
    builder.omit(config["dns64.enable"], Advice.dns64)
    builder.omit(config["prometheus.enable"], "metrics are at /metrics of \"admin.listen\".")
    builder.omit(
      config["clientLookup.upstream"], "give the router the reverse zone in \"match_domains\".")
    builder.omitUnread(in: config, quiet: Self.quiet)
  }

  private func addUpstreams(to builder: SettingsBuilder) {
    let named = config["clientLookup.clients"].members
    let groups = config["upstreams.groups", "upstream"].members
    for (key, servers) in groups.sorted(by: { Self.rank(of: $0.key) > Self.rank(of: $1.key) }) {
      let usable = servers.texts.compactMap { builder.upstream(Self.url(of: $0)) }
      if ["default", "externalResolvers"].contains(key) {
        for server in usable { builder.addUpstream(server) }
      } else if servers.isInUse {
        var table = UpstreamTable()
        for server in usable { table.add(server, for: [.root]) }
        let clients = matchers(of: key, among: named, builder)
        builder.clientUpstreams.append(ClientUpstreams(name: key, clients: clients, table: table))
      }
    }
    for (name, servers) in config["conditional.mapping"].members {
      let urls = servers.texts.flatMap(\.commaFields).map(Self.url)
      if name == "." {
        builder.omitSingleLabelRoute()
      } else if let domain = builder.domain(name) {
        for url in urls { builder.addUpstream(url, for: [domain]) }
      }
    }
    addBootstrap(to: builder)
    let strategies: [String: Strategy] = [
      "parallel_best": .fastest, "strict": .ordered, "random": .spread,
    ]
    builder.settings.strategy = builder.choice(config["upstreams.strategy"], strategies) ?? .fastest
    // blocky's is for one attempt, and pinion's for a query with its retries.
    let timeout = config["upstreams.timeout", "upstreamTimeout"].duration(unit: "m")
    builder.setTimeout(timeout.map { $0 * 2 })
  }

  /// Of the upstream groups that match a client, blocky takes its address's, its name's, and then a
  /// network's.
  private static func rank(of key: String) -> Int {
    guard let network = IPNetwork(key) else { return .max - 1 }
    return key.contains("/") ? network.prefixLength : .max
  }

  /// A client's name counts only if `clientLookup` gives its addresses.
  private func matchers(
    of client: String, among named: [(key: String, value: PeerValue)], _ builder: SettingsBuilder
  ) -> [ClientMatcher] {
    let addresses = named.first { $0.key == client }?.value.texts ?? [client]
    return addresses.compactMap(builder.client)
  }

  private func addBootstrap(to builder: SettingsBuilder) {
    var urls: [String] = []
    var addresses: [String: [ZonedAddress]] = [:]
    for entry in config["bootstrapDns"].items {
      guard let url = (entry["upstream"].text ?? entry.text).map(Self.url) else { continue }
      urls.append(url)
      addresses[url] = entry["ips"].texts.compactMap { ZonedAddress($0) }
    }
    builder.setBootstrap(urls, addresses: addresses)
  }

  private func addRecords(to builder: SettingsBuilder) {
    let ttl = config["customDNS.customTTL"].duration(unit: "m")?.wholeSeconds
    for (name, addresses) in config["customDNS.mapping"].members {
      for address in addresses.texts.flatMap(\.commaFields) {
        builder.addRecords(under: name, address, ttl: ttl)
      }
    }
    builder.omit(config["customDNS.zone"], "write its lines in \"records\", with whole names.")
    for source in config["hostsFile.sources", "hostsFile.filePath"].texts {
      guard !source.hasPrefix("http") else {
        builder.omit(
          "a hosts file at a URL", "add it to \"blocking.lists\" with \"trusted: true\".")
        continue
      }
      let text = source.contains("\n") ? source : builder.text(of: source, in: files)
      builder.addHosts(text?.entries ?? [], withLoopback: false)
    }
  }

  private func addLists(to builder: SettingsBuilder) {
    let denied = config["blocking.denylists", "blocking.blackLists"].members
    let allowed = config["blocking.allowlists", "blocking.whiteLists"].members
    let groups = (denied + allowed).map(\.key).withoutRepeats.map { name in
      var set = RuleSet()
      let denylists = denied.first { $0.key == name }?.value.texts
      add(denylists ?? [], .block, to: &set, builder)
      add(allowed.first { $0.key == name }?.value.texts ?? [], .allow, to: &set, builder)
      if denylists == nil { set.lists = [ListSource(source: "everything")] }
      return SummedGroup(name: name, set: set)
    }
    let indices = Dictionary(uniqueKeysWithValues: zip(groups.map(\.name), groups.indices))
    let named = config["clientLookup.clients"].members
    var defaults: Set<Int> = []
    var matchers: [ClientMatcher] = []
    var given: [ClientMatcher: Set<Int>] = [:]
    // A key with an empty list leaves its clients with `default`.
    for (key, names) in config["blocking.clientGroupsBlock"].members where !names.texts.isEmpty {
      let own = Set(names.texts.compactMap { indices[$0] })
      if key.commaFields.contains("default") { defaults.formUnion(own) }
      for client in key.commaFields where client != "default" {
        for matcher in self.matchers(of: client, among: named, builder) {
          matchers.append(matcher)
          given[matcher, default: []].formUnion(own)
        }
      }
    }
    // A client gets the groups of every key that matches it.
    let summed = matchers.withoutRepeats.map { matcher in
      let all = ([matcher] + matcher.supernets).compactMap { given[$0] }
      return SummedClient(matcher: matcher, groups: Set(all.joined()))
    }
    builder.addSummed(groups, defaults: defaults, clients: summed)
    builder.noteAllowlistOrder(in: .sum(groups.map(\.set)), over: "inline and local lists") { _ in
      true
    }
  }

  private func add(
    _ sources: [String], _ action: Action, to set: inout RuleSet, _ builder: SettingsBuilder
  ) {
    for source in sources {
      if source.contains("\n") {
        set.rules += builder.usable(source.lines.flatMap { exactReading($0, action) })
      } else {
        builder.addList(source, action, to: &set, files: files)
      }
    }
  }

  private func addResponses(to builder: SettingsBuilder) {
    let responses: [String: BlockResponse] = [
      "zeroip": .nullIP, "nxdomain": .nxdomain, "refused": .refused,
    ]
    builder.setResponse(config["blocking.blockType"], responses)
    if let ttl = config["blocking.blockTTL"].duration(unit: "m") {
      builder.settings.blocking.ttl = ttl
    }
    // Zero means never under the new key, and meant the default under the old one.
    let refresh = config["blocking.loading.refreshPeriod", "blocking.refreshPeriod"]
    let period = refresh.duration(unit: "m")
    if refresh.exists, period != .zero || refresh.path.fields(".").contains("loading") {
      builder.settings.blocking.refresh = period ?? .zero
      refresh.markRead()
    }
    let types = config["filtering.queryTypes"].texts + (config["disableIPv6"].isOn ? ["AAAA"] : [])
    for type in types { builder.answerAll(ofType: type, with: "NOERROR") }
    if config["fqdnOnly.enable", "fqdnOnly"].isOn { builder.settings.singleLabelNames = .local }
  }

  private func addCacheAndLogs(to builder: SettingsBuilder) {
    let caching = config["caching"]
    builder.boundTTLs(
      minimum: caching["minTime"].duration(unit: "m"),
      maximum: caching["maxTime"].duration(unit: "m"))
    if let count = caching["maxItemsCount"].integer, count > 0 { builder.sizeCache(entries: count) }
    if caching["maxTime"].text?.hasPrefix("-") == true { builder.settings.cache.size = 0 }
    if let prefetches = caching["prefetching"].flag { builder.settings.cache.prefetch = prefetches }
    let negative = caching["cacheTimeNegative"]
    if negative.exists {
      builder.settings.cache.maximumNegativeTTL = negative.duration(unit: "m") ?? .zero
      negative.markRead()
    }
    let levels: [String: LogLevel] = [
      "trace": .debug, "debug": .debug, "info": .info, "warn": .warning, "error": .error,
      "fatal": .error,
    ]
    builder.settings.log.level = builder.choice(config["log.level", "logLevel"], levels) ?? .info
    let isJSON = builder.choice(config["log.format", "logFormat"], ["text": false, "json": true])
    if isJSON == true { builder.settings.log.format = .json }
    let retention = config["queryLog.logRetentionDays"].duration(unit: "d")
    let outputs = [
      "none": "none", "console": "console", "csv": "disk", "csv-client": "disk", "mysql": "disk",
      "postgresql": "disk", "timescale": "disk", "sqlite": "disk",
    ]
    switch builder.choice(config["queryLog.type"], outputs) {
    case nil: break
    case "none": builder.settings.queryLog.mode = .off
    case "console":
      builder.settings.queryLog.output = .standardOutput
      if config["log.privacy", "logPrivacy"].isOn { builder.settings.queryLog.privacy = .hideNames }
    default: builder.keepQueries(for: retention)
    }
    builder.omit(
      config["queryLog.target"], "pinion keeps queries itself. See \"query_log.output\".")
  }

  private static func endpoint(_ text: String) -> String { Int(text) == nil ? text : ":" + text }

  /// blocky writes `[NET:]HOST[:PORT][/PATH][#NAME]`.
  private static func url(of server: String) -> String {
    let schemes = [
      "tcp+udp": "udp", "tcp-tls": "tls", "udp": "udp", "tcp": "tcp", "https": "https",
    ]
    let network = String(server.prefix { $0 != ":" })
    guard let scheme = schemes[network] ?? (network == "quic" ? network : nil) else {
      return server
    }
    let rest = server.dropFirst(network.count + 1).drop { $0 == "/" }
    return "\(scheme)://\(ZonedAddress(rest)?.bracketed ?? String(rest))"
  }
}
