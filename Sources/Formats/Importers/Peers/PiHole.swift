import DNSWire
import Primitives
import SQLite
import Settings

/// Version 6 keeps its settings in `pihole.toml`, and version 5 in `setupVars.conf` and
/// `pihole-FTL.conf`. Below, the key of version 6 comes first.
struct PiHole: Importer {
  static let peer = "Pi-hole"

  private static let quiet = """
    webserver files database debug dhcp resolver misc.delay_startup misc.nice misc.addr2line
    misc.extraLogging misc.readOnly misc.check misc.normalizeCPU misc.hide_dnsmasq_warn
    misc.hide_connection_error ntp.ipv4.address ntp.ipv6.address ntp.sync ntp.ipv4.active
    ntp.ipv6.active dns.CNAMEdeepInspect=true dns.blockESNI dns.EDNS0ECS dns.ignoreLocalhost
    dns.showDNSSEC dns.analyzeOnlyAandAAAA dns.piholePTR dns.replyWhenBusy dns.bogusPriv=true
    dns.interface dns.queryLogging dns.localise dns.cache.upstreamBlockedTTL
    dns.cache.rrtype dns.blocking.edns dns.specialDomains.mozillaCanary=true
    dns.specialDomains.designatedResolver=true dns.reply
    PIHOLE_INTERFACE IPV4_ADDRESS IPV6_ADDRESS INSTALL_WEB_SERVER INSTALL_WEB_INTERFACE INSTALL_WEB
    LIGHTTPD_ENABLED QUERY_LOGGING DNS_BOGUS_PRIV=true WEBTHEME WEBUIBOXEDLAYOUT TEMPERATUREUNIT
    TEMPERATURE_LIMIT ADMIN_EMAIL API_QUERY_LOG_SHOW API_PRIVACY_MODE API_EXCLUDE_DOMAINS
    API_EXCLUDE_CLIENTS DHCP_START DHCP_END DHCP_ROUTER DHCP_LEASETIME DHCP_IPv6 DHCP_rapid_commit
    LOCAL_IPV4 LOCAL_IPV6 REPLY_ADDR4 REPLY_ADDR6 MACVENDORDB DBINTERVAL DBFILE LOGFILE WEB_PORT
    """

  private let config: PeerValue
  private let files: PeerFiles
  private let gravity: Gravity?

  static func recognizes(_ config: PeerValue) -> Bool {
    config["dns.upstreams", "dns.blocking", "PIHOLE_DNS_1", "PIHOLE_INTERFACE"].exists
  }

  init?(among all: PeerFiles) throws(Failure) {
    let marks = ["pihole.toml", "setupVars.conf", "gravity.db", "adlist.json", "adlists.list"]
    guard let files = marks.lazy.compactMap({ all.folder(holding: [$0]) }).first else { return nil }
    try self.init(Self.config(in: files), beside: files)
  }

  init(_ config: PeerValue, beside files: PeerFiles) throws(Failure) {
    self.config = config
    self.files = files
    gravity = try Gravity(among: files, databasePath: config["files.gravity"].text)
  }

  init(database: [UInt8], beside files: PeerFiles) throws(Failure) {
    config = try Self.config(in: files)
    self.files = files
    gravity = try Gravity { () throws(SQLite.Error) in try SQLite(untrustedImage: database) }
  }

  private static func config(in files: PeerFiles) throws(Failure) -> PeerValue {
    if files.has("pihole.toml") {
      let text = try files.text(of: "pihole.toml")
      do { return PeerValue(try Syntax.toml.parse(text, named: "")) } catch {
        throw error.within("pihole.toml")
      }
    }
    var text = ""
    for name in ["setupVars.conf", "pihole-FTL.conf"] where files.has(name) {
      text += try files.text(of: name) + "\n"
    }
    return PeerValue(try Syntax.variables.parse(text, named: ""))
  }

  func run(_ builder: SettingsBuilder) {
    addListeners(to: builder)
    addUpstreams(to: builder)
    addRecords(to: builder)
    addResponses(to: builder)
    addCacheAndLogs(to: builder)
    Dnsmasq.add(dnsmasqLines(builder), to: builder)
    if let gravity {
      gravity.add(to: builder, files: files)
    } else {
      builder.omit(
        "lists, domains and groups", "they are in gravity.db. Import a Teleporter archive.")
    }
    if config["dhcp.active", "DHCP_ACTIVE"].isOn {
      builder.warnOfDHCP()
      builder.omit(config["dhcp.hosts"], "make these reservations on your router.")
    }
    if config["dns.dnssec", "DNSSEC"].isOn { builder.settings.dnssec.validates = true }
    builder.keepRootAnchors()
    builder.dropUsualAnchors()
    builder.omit(config["webserver.api.pwhash", "WEBPASSWORD"], Advice.password)
    builder.omitUnread(in: config, quiet: Self.quiet)
  }

  private func addListeners(to builder: SettingsBuilder) {
    builder.listen(on: ["0.0.0.0"], port: config["dns.port"].integer ?? 53)
    let modes = ["local": "local", "single": "bind", "bind": "bind", "all": "all", "none": "all"]
    let mode = builder.choice(config["dns.listeningMode", "DNSMASQ_LISTENING"], modes) ?? "local"
    if mode != "local" { builder.notePrivateClientsOnly() }
    guard mode == "bind" else { return }
    builder.note(
      .changed,
      "Pi-hole answered on one interface, and pinion listens on all. To keep it to that one, put "
        + "its addresses in \"listen\".")
  }

  private func addUpstreams(to builder: SettingsBuilder) {
    let numbered = config.members.filter { $0.key.hasPrefix("PIHOLE_DNS_") }.reversed()
    for server in config["dns.upstreams"].texts + numbered.compactMap(\.value.text) {
      builder.addUpstream(Dnsmasq.url(of: server))
    }
    var routes = config["dns.revServers"].texts.map(\.commaFields)
    let old = ["", "_CIDR", "_TARGET", "_DOMAIN"].map { config["REV_SERVER" + $0].text ?? "" }
    routes.append(old)
    // Pi-hole 5.0 and earlier named the reverse zone itself.
    let oldest = ["", "_IP", "_DOMAIN", "_REVERSE"].map {
      config["CONDITIONAL_FORWARDING" + $0].text ?? ""
    }
    if oldest[0] == "true", old[0].isEmpty {
      let domains = oldest.dropFirst(2).filter { !$0.isEmpty }.compactMap { builder.domain($0) }
      builder.addUpstream(Dnsmasq.url(of: oldest[1]), for: domains)
    }
    for route in routes where route[0].lowercased() == "true" {
      guard route.count >= 3 else {
        builder.omit("a conditional forwarder", "it lacks a network or a server.")
        continue
      }
      let domains = route.dropFirst(3).filter { !$0.isEmpty }.compactMap { builder.domain($0) }
      builder.addUpstream(
        Dnsmasq.url(of: route[2]), for: domains + builder.reverseZones(of: route[1]))
    }
  }

  private func addRecords(to builder: SettingsBuilder) {
    builder.addHosts(config["dns.hosts"].texts.map(\.withoutComment), withLoopback: true)
    if !isVersion6, files.has("custom.list") {
      builder.addHosts(
        builder.text(of: "custom.list", in: files)?.entries ?? [], withLoopback: true)
    }
    let (name, parent) = files.nameAndParent
    if name == "pihole", parent.has("hosts") {
      builder.addHosts(builder.text(of: "hosts", in: parent)?.entries ?? [], withLoopback: false)
    }
    addLocalDomain(to: builder)
  }

  private func addLocalDomain(to builder: SettingsBuilder) {
    let needsDomain = config["dns.domainNeeded", "DNS_FQDN_REQUIRED"].isOn
    if needsDomain { builder.settings.singleLabelNames = .local }
    let expandsNames = config["dns.expandHosts"].isOn
    let isLocal = config["dns.domain.local"].flag ?? needsDomain
    guard let domain = config["dns.domain.name", "dns.domain", "PIHOLE_DOMAIN"].text else { return }
    // `local_domain` would hide the public names of a registered domain, which Pi-hole forwarded.
    if isLocal || !domain.contains(".") {
      builder.setLocalDomain(domain, expandsNames: expandsNames)
    } else if expandsNames {
      builder.omit(
        "dns.expandHosts",
        "write whole names in \"records\", or set \"local_domain\" if \(domain.quoted) has no "
          + "public names.")
    }
  }

  private func addResponses(to builder: SettingsBuilder) {
    let responses: [String: BlockResponse] = [
      "null": .nullIP, "nx": .nxdomain, "nxdomain": .nxdomain, "nodata": .nodata,
    ]
    builder.setResponse(config["dns.blocking.mode", "BLOCKINGMODE"], responses)
    if let ttl = config["dns.blockTTL", "BLOCK_TTL"].duration(), ttl != .seconds(2) {
      builder.settings.blocking.ttl = ttl
    }
    if config["dns.blocking.active", "BLOCKING_ENABLED"].flag == false {
      builder.noteBlockingIsOff()
    }
    builder.settings.blocking.privateRelay =
      config["dns.specialDomains.iCloudPrivateRelay", "BLOCK_ICLOUD_PR"].flag != false
    let old = config["RATE_LIMIT"].text?.fields("/").map { Int($0) } ?? []
    let count = config["dns.rateLimit.count"].integer ?? old.first ?? 1000
    let seconds = config["dns.rateLimit.interval"].integer ?? old.last ?? 60
    if let count, let seconds, count > 0, seconds > 0, (count, seconds) != (1000, 60) {
      builder.omit(
        "the rate limit", "pinion's \"limits.client_rate\" counts each second. Set that.")
    }
  }

  private func addCacheAndLogs(to builder: SettingsBuilder) {
    builder.sizeCache(entries: config["dns.cache.size", "CACHE_SIZE"].integer)
    if let seconds = config["dns.cache.optimizer"].integer, seconds != 3600 {
      builder.settings.cache.optimistic = seconds >= 0
    }
    let retention = config["database.maxDBdays", "MAXDBDAYS"].duration(unit: "d") ?? .days(91)
    if retention > .zero { builder.keepQueries(for: retention) }
    switch config["misc.privacylevel", "PRIVACYLEVEL"].integer ?? 0 {
    case ...0: break
    case 1: builder.settings.queryLog.privacy = .hideNames
    // The higher levels hide both names and clients.
    default:
      builder.settings.queryLog = QueryLogSettings()
      builder.settings.queryLog.mode = .off
    }
  }

  private func dnsmasqLines(_ builder: SettingsBuilder) -> [String] {
    var lines = config["dns.cnameRecords"].texts.map { "cname=" + $0 }
    lines += config["dns.hostRecord", "HOSTRECORD"].texts.map { "host-record=" + $0 }
    lines += config["misc.dnsmasq_lines"].texts.map(\.withoutComment)
    guard !isVersion6 || config["misc.etc_dnsmasq_d"].isOn else { return lines }
    // Beside `/etc/pihole` is `/etc/dnsmasq.d`, and beside Docker's `etc-pihole` is `etc-dnsmasq.d`.
    let (name, parent) = files.nameAndParent
    var folder = files.subfolder("dnsmasq.d")
    if folder.names.isEmpty, name.hasSuffix("pihole") {
      folder = parent.subfolder(name.dropLast("pihole".count) + "dnsmasq.d")
    }
    if folder.names.isEmpty {
      builder.omit(
        "dnsmasq.d", "it was not found. If you have files there, import a Teleporter archive.")
    }
    // Pi-hole writes these from the settings above.
    let generated = ["01-pihole.conf", "02-pihole-dhcp.conf", "06-rfc6761.conf"]
    for file in folder.names where file.hasSuffix(".conf") && !generated.contains(file) {
      lines += builder.text(of: file, in: folder)?.entries ?? []
    }
    return lines
  }

  private var isVersion6: Bool { config["dns"].isMapping }
}
