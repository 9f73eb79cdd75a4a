import DNSWire
import Filtering
import Primitives
import Settings

struct AdGuardHome: DocumentImporter {
  static let peer = "AdGuard Home"
  static let fileName = "AdGuardHome.yaml"
  static let syntax = Syntax.yaml

  private static let quiet = """
    schema_version http bind_host bind_port beta_bind_port auth_attempts block_auth_min language theme
    web_session_ttl debug_pprof rlimit_nofile os log log_file log_compress log_localtime
    log_max_backups log_max_size log_max_age tls dhcp statistics clients.runtime_sources
    querylog.dir_path querylog.size_memory dns.querylog_size_memory dns.querylog_memsize
    dns.statistics_interval dns.max_goroutines dns.ratelimit_subnet_len_ipv4
    dns.ratelimit_subnet_len_ipv6 dns.refuse_any dns.fastest_timeout dns.trusted_proxies
    dns.bootstrap_prefer_ipv6 dns.handle_ddr dns.serve_plain_dns=true dns.hostsfile_enabled
    dns.pending_requests dns.resolve_clients dns.cache_optimistic_answer_ttl
    dns.cache_optimistic_max_age dns.edns_client_subnet dns.local_domain_name dns.cache_time
    dns.parental_block_host dns.safebrowsing_block_host dns.parental_sensitivity
    dns.safebrowsing_cache_size dns.safesearch_cache_size dns.parental_cache_size
    dns.protection_disabled_until dns.blocking_ipv4 dns.blocking_ipv6 filtering.blocking_ipv4
    filtering.blocking_ipv6 filtering.protection_disabled_until filtering.parental_block_host
    filtering.safebrowsing_block_host filtering.safebrowsing_cache_size filtering.cache_time
    filtering.safesearch_cache_size filtering.parental_cache_size filtering.safe_fs_patterns
    filtering.max_http_size
    """
  private static let privateNetworks = [
    "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fd00::/8",
  ]
  private static let usualBlockedHosts = ["version.bind", "id.server", "hostname.bind"]

  let config: PeerValue
  let files: PeerFiles

  /// The filtering keys were under `dns` until schema 26.
  var filtering: PeerValue { config["filtering", "dns"] }
  private var dns: PeerValue { config["dns"] }

  /// `clients` was the list itself until schema 14.
  var clients: [PeerValue] {
    let list = config["clients.persistent", "clients"]
    return list.isMapping ? [] : list.items
  }

  static func recognizes(_ config: PeerValue) -> Bool {
    config["dns"].isMapping && config["schema_version", "dns.upstream_dns"].exists
  }

  func run(_ builder: SettingsBuilder) {
    addAccess(to: builder)
    addUpstreams(to: builder)
    addRewrites(to: builder)
    addFilters(to: builder)
    builder.setBootstrap(dns["bootstrap_dns"].texts)
    addResponses(to: builder)
    addCacheAndLogs(to: builder)
    addEncryption(to: builder)
    if config["dhcp.enabled"].isOn {
      builder.warnOfDHCP()
      builder.setLocalDomain(config["dhcp.local_domain_name", "dns.local_domain_name"].text)
    }
    builder.omit(config["users"], Advice.password)
    builder.omit(
      config["http_proxy"],
      "it was only for downloads. Set \"proxy\", and give each upstream proxy: \"\" to keep it direct."
    )
    if dns["enable_dnssec"].isOn {
      builder.settings.dnssec.validates = true
      builder.note(
        .changed,
        "AdGuard Home left DNSSEC validation to its upstreams, and pinion validates itself. Run "
          + "\"pinion doctor\" to see that they pass signatures on.")
    }
    builder.omit(dns["edns_client_subnet.enabled", "edns_client_subnet"], Advice.clientSubnet)
    builder.omit(dns["use_dns64"], Advice.dns64)
    builder.omit(dns["use_http3_upstreams"], Advice.http3)
    builder.omit(dns["fallback_dns"], "add them last to \"upstreams\", with \"strategy: ordered\".")
    builder.omitUnread(in: config, quiet: Self.quiet)
  }

  private func addAccess(to builder: SettingsBuilder) {
    let hosts = dns["bind_hosts", "bind_host"].texts
    builder.listen(on: hosts.isEmpty ? ["0.0.0.0"] : hosts, port: dns["port"].integer ?? 53)
    let allowed = dns["allowed_clients"].texts
    let networks = allowed.compactMap { IPNetwork($0) }
    if !networks.isEmpty {
      builder.settings.allowClients = AccessList(allowsPrivate: false, networks: networks)
    }
    if networks.count < allowed.count {
      builder.omit("the ClientIDs in dns.allowed_clients", "see \"encrypted.known_devices_only\".")
    }
    builder.omit(dns["disallowed_clients"], "list only the others in \"allow_clients\".")
    if let rate = dns["ratelimit"].integer, rate != 20 { builder.limitClients(perSecond: rate) }
    for host in dns["blocked_hosts"].texts where !Self.usualBlockedHosts.contains(host) {
      let pattern = Name(listed: host).map { "|\($0)^" } ?? host
      builder.commonRules.append(pattern.adding(modifiers: ["dnsrewrite=REFUSED"]))
    }
  }

  private func addUpstreams(to builder: SettingsBuilder) {
    var lines = dns["upstream_dns"].texts
    if let path = dns["upstream_dns_file"].text {
      lines = builder.text(of: path, in: files)?.lines ?? []
    }
    var table = UpstreamTable()
    for line in lines { add(upstreams: line.trimmed, otherwiseFor: [.root], to: &table, builder) }
    if !table.routedDomains.isEmpty, clients.contains(where: { $0["upstreams"].isInUse }) {
      builder.note(
        .changed,
        "a client's own upstreams no longer get the domains that have an upstream in "
          + "dns.upstream_dns. To change that, give them those \"match_domains\" too.")
    }
    let resolvers = dns["local_ptr_upstreams"].texts
    let networks = dns["private_networks"].texts
    if dns["use_private_ptr_resolvers"].flag != false {
      let zones = (networks.isEmpty ? Self.privateNetworks : networks).flatMap(builder.reverseZones)
      for line in resolvers {
        add(upstreams: line.trimmed, otherwiseFor: zones, to: &table, builder)
      }
    }
    builder.upstreams = table
    if dns["upstream_timeout"].text != "10s" {
      builder.setTimeout(dns["upstream_timeout"].duration())
    }
    // Its load balancing favours the quickest server too.
    let mode = builder.choice(
      dns["upstream_mode"], ["load_balance": Strategy.fastest, "parallel": .race])
    builder.settings.strategy = dns["all_servers"].isOn ? .race : mode ?? .fastest
  }

  func addUpstreams(of client: PeerValue, as device: ClientMatcher, _ builder: SettingsBuilder) {
    let lines = client["upstreams"].texts.map(\.trimmed).filter {
      !$0.isEmpty && !$0.hasPrefix("#")
    }
    guard !lines.isEmpty else { return }
    var table = UpstreamTable()
    for line in lines {
      add(upstreams: line, otherwiseFor: [.root], to: &table, builder)
    }
    builder.addUpstreams(table, forDevice: device, named: client["name"].text ?? "")
  }

  /// Reads `[/DOMAIN/…/]SERVER…`, in which the part in brackets is optional.
  private func add(
    upstreams line: String, otherwiseFor usual: [CompactName], to table: inout UpstreamTable,
    _ builder: SettingsBuilder
  ) {
    guard !line.hasPrefix("#") else { return }
    let route = line.hasPrefix("[/") ? line.prefix { $0 != "]" } : ""
    let names = route.dropFirst(2).dropLast().fields("/")
    let domains = route.isEmpty ? usual : names.compactMap { domain($0, builder) }
    for server in line.dropFirst(route.isEmpty ? 0 : route.count + 1).words {
      if server == "#" {
        table.exceptions += domains
        return
      }
      guard !domains.isEmpty, let upstream = builder.upstream(server) else { continue }
      table.add(upstream, for: domains)
    }
  }

  private func domain(_ name: Substring, _ builder: SettingsBuilder) -> CompactName? {
    guard !name.isEmpty else {
      builder.omitSingleLabelRoute()
      return nil
    }
    guard name.hasPrefix("*.") else { return builder.domain(name) }
    builder.note(.changed, "the upstream for \(name.quoted) now also gets that domain itself.")
    return builder.domain(name.dropFirst(2))
  }

  private func addRewrites(to builder: SettingsBuilder) {
    let rewrites = filtering["rewrites"].items.filter { $0["enabled"].flag != false }
    guard filtering["rewrites_enabled"].flag != false else { return }
    for rewrite in rewrites {
      let name = rewrite["domain"].text ?? ""
      let answer = rewrite["answer"].text ?? ""
      if ["A", "AAAA", name].contains(answer) {
        builder.omit(
          "the rewrite of \(name.quoted) to \(answer.quoted)",
          "a name with records is never forwarded. Use a rule with $dnsrewrite and $dnstype.")
      } else {
        builder.addRecord(name, answer)
      }
    }
  }

  private func addResponses(to builder: SettingsBuilder) {
    let mode = filtering["blocking_mode"]
    let responses: [String: BlockResponse] = [
      "default": .nullIP, "null_ip": .nullIP, "nxdomain": .nxdomain, "refused": .refused,
    ]
    builder.setResponse(mode, responses)
    if let ttl = filtering["blocked_response_ttl"].duration() {
      builder.settings.blocking.ttl = ttl
    }
    if let period = filtering["filters_update_interval"].duration(unit: "h") {
      builder.settings.blocking.refresh = period
    }
    if filtering["protection_enabled"].flag == false { builder.noteBlockingIsOff() }
    if dns["aaaa_disabled"].isOn { builder.answerAll(ofType: "AAAA", with: "NOERROR") }
    for network in dns["bogus_nxdomain"].texts { builder.blockAnswers(holding: network) }
  }

  private func addCacheAndLogs(to builder: SettingsBuilder) {
    if let size = dns["cache_size"].integer, size >= 0, size != 4 << 20 {
      builder.settings.cache.size = size
    }
    if dns["cache_enabled"].flag == false { builder.settings.cache.size = 0 }
    builder.boundTTLs(
      minimum: dns["cache_ttl_min"].duration(), maximum: dns["cache_ttl_max"].duration())
    builder.settings.cache.optimistic = dns["cache_optimistic"].isOn
    if config["log.verbose", "verbose"].isOn { builder.settings.log.level = .debug }
    let retention = config["querylog.interval", "dns.querylog_interval"].duration(unit: "d")
    let isOnDisk = config["querylog.file_enabled", "dns.querylog_file_enabled"].flag != false
    if config["querylog.enabled", "dns.querylog_enabled"].flag == false {
      builder.settings.queryLog.mode = .off
    } else if isOnDisk {
      builder.keepQueries(for: retention)
    }
    if dns["anonymize_client_ip"].isOn { builder.settings.queryLog.privacy = .hideClients }
    let ignored = config["querylog.ignored"].texts.filter { $0 != "." && $0 != "|.^" }
    if config["querylog.ignored_enabled"].flag != false {
      builder.settings.queryLog.ignored = ignored.compactMap { pattern in
        builder.domain(pattern.drop { "|*.".contains($0) }.prefix { $0 != "^" })
      }
    }
  }

  private func addEncryption(to builder: SettingsBuilder) {
    let tls = config["tls"]
    builder.omit(
      config["http.doh.insecure_enabled", "tls.allow_unencrypted_doh"],
      "see \"encrypted.doh_plain\".")
    guard tls["enabled"].isOn else { return }
    func address(_ key: String) -> String? { tls[key].integer.flatMap { $0 > 0 ? ":\($0)" : nil } }
    builder.commentOnListeners(
      name: tls["server_name"].text, certificate: tls["certificate_path"].text,
      key: tls["private_key_path"].text, dot: address("port_dns_over_tls"),
      doh: address("port_https"))
    for key in ["port_dns_over_quic", "port_dnscrypt"] {
      builder.omit(tls[key], "pinion does not serve that protocol. Move its devices to DoT or DoH.")
    }
  }
}
