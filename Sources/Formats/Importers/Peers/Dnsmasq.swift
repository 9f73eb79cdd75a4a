import DNSWire
import Primitives
import Settings

/// The lines of dnsmasq's configuration, which people add to Pi-hole by hand.
struct Dnsmasq {
  /// These concern only dnsmasq's own workings.
  private static let quiet: Set = [
    "", "edns-packet-max", "dns-forward-max", "no-resolv", "no-poll", "bogus-priv", "log-async",
    "log-facility", "log-queries", "bind-interfaces", "bind-dynamic",
  ]

  private let builder: SettingsBuilder
  /// Domains that are answered here: with an address, as blocked (`#`), or with NXDOMAIN (empty).
  private var zones: [(domain: CompactName, target: String)] = []

  /// The peer's other upstreams must be in the builder already.
  static func add(_ lines: [String], to builder: SettingsBuilder) {
    var dnsmasq = Dnsmasq(builder: builder)
    for line in lines { dnsmasq.add(line) }
    dnsmasq.addZones()
  }

  private init(builder: SettingsBuilder) { self.builder = builder }

  /// dnsmasq writes `ADDRESS[#PORT]`.
  static func url(of server: String) -> String {
    let parts = server.trimmed.fields("#")
    let host = ZonedAddress(parts[0])?.bracketed ?? String(parts[0])
    return "udp://" + ([host] + parts.dropFirst().map { String($0) }).joined(separator: ":")
  }

  private mutating func add(_ line: String) {
    let (key, value) = line.keyAndValue
    let fields = value.commaFields
    switch key {
    case _ where Self.quiet.contains(key): break
    case "address" where value.hasPrefix("/"):
      let (domains, target) = split(value)
      zones += domains.map { (domain: $0, target: target) }
    case "server", "local": addServer(value)
    case "rev-server" where fields.count == 2:
      builder.addUpstream(Self.url(of: fields[1]), for: builder.reverseZones(of: fields[0]))
    case "cname", "host-record": addRecords(fields, isAlias: key == "cname")
    case "bogus-nxdomain": builder.blockAnswers(holding: value)
    case "filter-AAAA": builder.answerAll(ofType: "AAAA", with: "NOERROR")
    case "dnssec": builder.settings.dnssec.validates = true
    case "trust-anchor" where fields.count >= 5:
      // DOMAIN,[CLASS,]TAG,ALGORITHM,TYPE,DIGEST
      builder.addTrustAnchors([([fields[0], "DS"] + fields.suffix(4)).joined(separator: " ")])
    case "strict-order": builder.settings.strategy = .ordered
    case "all-servers": builder.settings.strategy = .race
    case "domain-needed": builder.settings.singleLabelNames = .local
    case "stop-dns-rebind": builder.settings.blocking.rebindingProtection = true
    case "rebind-domain-ok":
      builder.commonRules += value.split(separator: "/").map { Action.allow.andBelow($0) }
    case "min-cache-ttl": builder.boundTTLs(minimum: Interval(value), maximum: nil)
    case "max-cache-ttl":
      builder.boundTTLs(minimum: builder.settings.cache.minimumTTL, maximum: Interval(value))
    case "dhcp-range": builder.warnOfDHCP()
    case "dhcp-host": builder.omit("DHCP reservations", "make them on your router.")
    case "listen-address", "interface", "except-interface":
      builder.omit("dnsmasq's \(key)", "pinion listens on every address. Narrow \"listen\".")
    case "addn-hosts": builder.omit("dnsmasq's addn-hosts", "name the file in \"hosts_files\".")
    case "txt-record", "srv-host", "mx-host", "ptr-record":
      builder.omit("dnsmasq's \(key)", "write each in \"records\".")
    default: builder.omit("dnsmasq's \(key.quoted)", Advice.noEquivalent)
    }
  }

  /// Reads `/DOMAIN/…/TARGET`, or a target alone.
  private func split(_ value: String) -> (domains: [CompactName], target: String) {
    guard value.hasPrefix("/") else { return ([.root], value) }
    let parts = value.dropFirst().fields("/")
    if parts.dropLast().contains("") { builder.omitSingleLabelRoute() }
    let names = parts.dropLast().filter { !$0.isEmpty }.map { $0.drop { "*.".contains($0) } }
    let domains = names.compactMap { $0 == "#" ? CompactName.root : builder.domain($0) }
    return (domains, String(parts[parts.count - 1]))
  }

  /// In dnsmasq the longest domain wins. pinion's records and rules come before any upstream, so a
  /// zone has to spare the routed domains below it.
  private func addZones() {
    let routed = builder.upstreams.routedDomains
    var routedBelow: [String: [String]] = [:]
    for domain in routed.map(\.description) {
      let labels = domain.fields(".")
      let parents = labels.indices.dropFirst().map { labels[$0...].joined(separator: ".") }
      for parent in parents + ["*"] { routedBelow[parent, default: []].append(domain) }
    }
    let forwarded = Set(routed)
    for (domain, target) in zones where !target.isEmpty || !forwarded.contains(domain) {
      let pattern = domain.isRoot ? "*" : domain.description
      let spared = routedBelow[pattern] ?? []
      guard builder.reserve(spared.count) else { return }
      let blocks = target == "#" || IPAddress(target)?.isUnspecified == true
      if !blocks, !target.isEmpty, spared.isEmpty, !domain.isRoot {
        builder.addRecords(under: pattern, target)
        continue
      }
      var modifiers = blocks ? [] : ["dnsrewrite=" + (target.isEmpty ? "NXDOMAIN" : target)]
      if !spared.isEmpty { modifiers.append("denyallow=" + spared.joined(separator: "|")) }
      builder.commonRules.append(Action.block.andBelow(pattern).adding(modifiers: modifiers))
    }
  }

  private mutating func addServer(_ value: String) {
    let (domains, target) = split(value)
    switch target {
    case "": zones += domains.filter { !$0.isRoot }.map { (domain: $0, target: "") }
    case "#": builder.upstreams.exceptions += domains
    case _ where target.contains("@"):
      builder.omit(
        "the upstream \(target.quoted)",
        "pinion cannot choose its source. Add it without the @ part.")
    default: builder.addUpstream(Self.url(of: target), for: domains)
    }
  }

  /// Reads `NAME,…,TARGET[,TTL]`. A host record may have an address of each family.
  private func addRecords(_ all: [String], isAlias: Bool) {
    let ttl = all.last.flatMap { Int($0) }
    let fields = all.dropLast(ttl == nil ? 0 : 1)
    let count = isAlias ? 1 : fields.count { IPAddress($0) != nil }
    guard count > 0, fields.count > count else {
      return builder.omit("the record \(all.joined(separator: ",").quoted)", "it has no target.")
    }
    for name in fields.dropLast(count) {
      for target in fields.suffix(count) { builder.addRecord(name, target, ttl: ttl) }
    }
  }
}
