import DNSWire
import Filtering
import Primitives
import Settings

struct DNSCryptProxy: DocumentImporter {
  static let peer = "dnscrypt-proxy"
  static let fileName = "dnscrypt-proxy.toml"
  static let syntax = Syntax.toml

  private static let quiet = """
    max_clients ipv4_servers ipv6_servers dnscrypt_servers doh_servers odoh_servers require_dnssec
    require_nolog require_nofilter disabled_server_names force_tcp keepalive cert_refresh_delay
    cert_refresh_concurrency cert_ignore_timestamp dnscrypt_ephemeral_keys ignore_system_dns
    netprobe_timeout netprobe_address log_files_max_size log_files_max_age log_files_max_backups
    log_level log_file log_file_latest use_syslog lb_estimator block_undelegated=true sources static
    schedules broken_implementations anonymized_dns query_log.format nx_log.format cloak_ptr
    blocked_names.log_format allowed_names.log_format blocked_ips.log_format allowed_ips.log_format
    monitoring_ui local_doh enable_hot_reload http3_probe timeout_load_reduction user_name
    ip_encryption.algorithm=none query_log.ignored_qtypes blacklist.log_format whitelist.log_format
    ip_blacklist.log_format tls_cipher_suite=52392,49199
    nx_log.file=/var/log/dnscrypt-proxy/nx.log
    """

  let config: PeerValue
  let files: PeerFiles

  static func recognizes(_ config: PeerValue) -> Bool {
    config["server_names", "sources", "static"].exists
  }

  func run(_ builder: SettingsBuilder) {
    addListeners(to: builder)
    addProxy(to: builder)
    addServers(to: builder)
    addForwarding(to: builder)
    addCloaking(to: builder)
    addNames(to: builder)
    addAddresses(to: builder)
    addResponses(to: builder)
    addCache(to: builder)
    if config["query_log.file"].isInUse { builder.keepQueries(for: nil) }
    if let address = config["local_doh.listen_addresses"].texts.first {
      builder.commentOnListeners(
        name: nil, certificate: config["local_doh.cert_file"].text,
        key: config["local_doh.cert_key_file"].text, dot: nil, doh: address)
    }
    if config["monitoring_ui.enabled"].isOn { builder.omit("monitoring_ui", Advice.password) }
    builder.omit(config["http3"], Advice.http3)
    builder.omit(config["edns_client_subnet"], Advice.clientSubnet)
    builder.omit(config["dns64"], Advice.dns64)
    builder.omit(config["doh_client_x509_auth"], "give that upstream a \"client_identity\".")
    builder.omitUnread(in: config, quiet: Self.quiet)
  }

  private func addListeners(to builder: SettingsBuilder) {
    let addresses = config["listen_addresses"]
    builder.listen(on: addresses.texts)
    guard addresses.exists, addresses.texts.isEmpty else { return }
    builder.omit(
      "the addresses in dnscrypt-proxy.socket",
      "pinion listens on 127.0.0.1 and ::1. Put others in \"listen\"; Debian's is 127.0.2.1.")
  }

  private func addProxy(to builder: SettingsBuilder) {
    let proxies = [config["proxy"], config["http_proxy"]].filter(\.isInUse)
    if let first = proxies.first { builder.setProxy(first) }
    if proxies.count > 1 {
      builder.note(
        .critical,
        "http_proxy is not carried over, since pinion cannot reach one proxy through another. "
          + "Check that \"proxy\" alone can reach the upstreams.")
    }
    if config["anonymized_dns.routes"].isInUse {
      builder.note(
        .critical,
        "anonymized_dns.routes is not carried over, since pinion uses no relays. To hide your "
          + "address from upstreams, use a \"proxy\" such as Tor.")
    }
  }

  private func addServers(to builder: SettingsBuilder) {
    let stamps = config["static"].members
    var names = config["server_names"].texts
    if names.isEmpty {
      let disabled = Set(config["disabled_server_names"].texts)
      names = stamps.map(\.key).filter { !disabled.contains($0) }
      builder.omit(
        config["sources"], "pinion does not pick servers from a list. Name them in \"upstreams\".")
    }
    for name in names {
      if let stamp = stamps.first(where: { $0.key == name })?.value["stamp"].text {
        builder.addUpstream(stamp)
      } else if let preset = Self.preset(forListed: name) {
        builder.addUpstream(UpstreamSettings(preset))
      } else {
        builder.omit("the server \(name.quoted)", "add its DoH stamp or URL to \"upstreams\".")
      }
    }
    let bootstrap = config["bootstrap_resolvers", "fallback_resolvers", "fallback_resolver"].texts
    // The example file's first resolver has no preset, and would stay clear text.
    builder.setBootstrap(bootstrap.filter { $0 != "9.9.9.11:53" })
    let strategies: [String: Strategy] = [
      "wp2": .fastest, "p2": .fastest, "ph": .fastest, "first": .fastest, "fastest": .fastest,
      "random": .spread,
    ]
    builder.settings.strategy = builder.choice(config["lb_strategy"], strategies) ?? .fastest
    if config["timeout"].integer != 5000 {
      builder.setTimeout(config["timeout"].duration(unit: "ms"))
    }
  }

  /// The preset for an entry of the public list of resolvers, whichever protocol that names.
  private static func preset(forListed name: String) -> Preset? {
    let ways = [
      "ipv6", "ip4", "ip6", "doh", "dnscrypt", "dns", "port443", "port5053", "pri", "alt",
    ]
    let service = name.split(separator: "-").filter { !ways.contains(String($0)) }
      .joined(separator: "-")
    let renamed = ["quad9-filter": "quad9", "quad9-nofilter": "quad9-unfiltered"]
    return Preset(named: renamed[service] ?? service)
  }

  /// The words of each line of the file that a key names.
  private func rows(of key: PeerValue, _ builder: SettingsBuilder) -> [[String]] {
    key.text.flatMap { builder.text(of: $0, in: files) }?.entries.map(\.words) ?? []
  }

  private func addForwarding(to builder: SettingsBuilder) {
    for row in rows(of: config["forwarding_rules"], builder) {
      let name = row[0].drop { "*.".contains($0) }
      guard let domain = name.isEmpty ? .root : builder.domain(name) else { continue }
      for server in row.dropFirst().joined().commaFields {
        if server == "$DHCP" {
          builder.addNetworkResolver(for: domain)
        } else if server.hasPrefix("$") {
          builder.omit("forwarding \(domain) to \(server.quoted)", "name that server's address.")
        } else {
          builder.addUpstream(server, for: [domain])
        }
      }
    }
  }

  private func addCloaking(to builder: SettingsBuilder) {
    let ttl = config["cloak_ttl"].integer.flatMap { $0 == 600 ? nil : $0 }
    for row in rows(of: config["cloaking_rules"], builder) {
      let target = row.dropFirst().joined(separator: " ")
      if row[0].hasPrefix("=") {
        builder.addRecord(String(row[0].dropFirst()), target, ttl: ttl)
      } else if let domain = Self.domain(in: row[0]) {
        builder.addRecords(under: domain.description, target, ttl: ttl)
      } else {
        let rule = Self.rule(row[0], .block)
        builder.commonRules.append(rule.adding(modifiers: ["dnsrewrite=" + target]))
      }
    }
  }

  private func addNames(to builder: SettingsBuilder) {
    let keys: [(PeerValue, Action)] = [
      (config["blocked_names.blocked_names_file", "blacklist.blacklist_file"], .block),
      (config["allowed_names.allowed_names_file", "whitelist.whitelist_file"], .allow),
    ]
    var timed: [String: [String]] = [:]
    for (key, action) in keys {
      guard let path = key.text else { continue }
      builder.general.rules += builder.rules(inFile: path, among: files) { line in
        let parts = line.prefix { $0 != "#" }.fields("@").map(\.trimmed)
        guard !parts[0].isEmpty else { return [] }
        let rule = Self.rule(parts[0], action)
        guard parts.count > 1 else { return [rule] }
        timed[parts[1], default: []].append(rule)
        return []
      }
    }
    for (name, rules) in timed.sorted(by: { $0.key < $1.key }) {
      let days = config["schedules"].members.first { $0.key == name }?.value
      guard let days, let schedule = Schedule(periods: { days[$0].items.flatMap(Self.periods) })
      else {
        builder.omit("the rules for \("@\(name)".quoted)", "that schedule has no times.")
        continue
      }
      builder.addGroup(
        name, clients: SettingsBuilder.everyone, RuleSet(rules: builder.usable(rules)),
        schedule: schedule, isAdditive: true)
    }
  }

  /// A period that ends before it starts is the morning and the evening of the same day.
  private static func periods(_ range: PeerValue) -> [Range<Int>] {
    func minute(_ key: String) -> Int? {
      let parts = (range[key].text ?? "").fields(":").compactMap { UInt8($0) }.map { Int($0) }
      return parts.count == 2 ? min(parts[0] * 60 + parts[1], Schedule.wholeDay.upperBound) : nil
    }
    guard let start = minute("after"), let end = minute("before") else { return [] }
    if start == end { return [Schedule.wholeDay] }
    return start < end ? [start..<end] : [0..<end, start..<Schedule.wholeDay.upperBound]
  }

  private static func domain(in pattern: String) -> Name? {
    let bare = pattern.dropFirst(pattern.hasPrefix("*") ? 1 : 0)
    return Name(listed: bare.dropFirst(bare.hasPrefix(".") ? 1 : 0))
  }

  private static func rule(_ pattern: String, _ action: Action) -> String {
    if pattern.hasPrefix("="), let name = Name(listed: pattern.dropFirst()) {
      return action.exactly(name)
    }
    if let domain = domain(in: pattern) { return action.andBelow(domain) }
    guard pattern.contains(where: { "?[".contains($0) }) else {
      let start = pattern.hasPrefix("*") ? "" : "|"
      return action.prefix + start + pattern + (pattern.hasSuffix("*") ? "" : "^")
    }
    let meanings: [Character: String] = [".": "\\.", "*": ".*", "?": "."]
    return "\(action.prefix)/^\(pattern.map { meanings[$0] ?? String($0) }.joined())$/"
  }

  private func addAddresses(to builder: SettingsBuilder) {
    for row in rows(
      of: config["blocked_ips.blocked_ips_file", "ip_blacklist.blacklist_file"], builder)
    {
      builder.blockAnswers(holding: Self.network(row[0]))
    }
    for row in rows(of: config["allowed_ips.allowed_ips_file"], builder) {
      builder.commonRules.append(Action.allow.andBelow(Self.network(row[0])))
    }
  }

  /// Turns `10.*` into `10.0.0.0/8`, and `fd00:1:*` into `fd00:1::/32`.
  private static func network(_ text: String) -> String {
    guard text.hasSuffix("*") else { return text }
    let parts = text.dropLast().split { ".:".contains($0) }
    if text.contains(":") { return "\(parts.joined(separator: ":"))::/\(parts.count * 16)" }
    return (parts + ["0", "0", "0", "0"]).prefix(4).joined(separator: ".") + "/\(parts.count * 8)"
  }

  private func addResponses(to builder: SettingsBuilder) {
    switch config["blocked_query_response"].text ?? "hinfo" {
    // Like an HINFO record, an empty answer gives no address and no error.
    case "hinfo": builder.settings.blocking.response = .nodata
    case "refused": builder.settings.blocking.response = .refused
    case "a:0.0.0.0", "a:0.0.0.0,aaaa:::": break
    default: builder.omit("blocked_query_response", Advice.blockingAddress)
    }
    if let ttl = config["reject_ttl"].duration() { builder.settings.blocking.ttl = ttl }
    if config["block_ipv6"].isOn { builder.answerAll(ofType: "AAAA", with: "NOERROR") }
    if config["block_unqualified"].isOn { builder.settings.singleLabelNames = .local }
  }

  private func addCache(to builder: SettingsBuilder) {
    builder.sizeCache(entries: config["cache_size"].integer)
    if config["cache"].flag == false { builder.settings.cache.size = 0 }
    builder.boundTTLs(
      minimum: config["cache_min_ttl"].duration(), maximum: config["cache_max_ttl"].duration())
    let longest =
      config["cache_neg_max_ttl", "cache_neg_ttl"].duration() ?? CacheSettings().maximumNegativeTTL
    builder.settings.cache.maximumNegativeTTL = longest
    builder.settings.cache.minimumNegativeTTL = min(
      config["cache_neg_min_ttl"].duration() ?? .zero, longest)
  }
}
