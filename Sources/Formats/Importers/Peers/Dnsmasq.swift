import DNSWire
import Primitives
import Settings

/// The lines of dnsmasq's configuration, which people add to Pi-hole by hand.
struct Dnsmasq {
  let builder: SettingsBuilder

  /// dnsmasq writes `ADDRESS[#PORT]`.
  static func url(of server: String) -> String {
    let parts = server.trimmed.fields("#")
    let host = ZonedAddress(parts[0])?.bracketed ?? String(parts[0])
    return "udp://" + ([host] + parts.dropFirst().map { String($0) }).joined(separator: ":")
  }

  func add(_ line: String) {
    let (key, value) = line.keyAndValue
    let fields = value.commaFields
    switch key {
    case "": break
    case "address": addAddress(value)
    case "server", "local": addServer(value)
    case "rev-server" where fields.count == 2:
      builder.addUpstream(Self.url(of: fields[1]), for: builder.reverseZones(of: fields[0]))
    case "cname", "host-record": addRecords(fields, isAlias: key == "cname")
    case "bogus-nxdomain": builder.blockAnswers(holding: value)
    case "filter-AAAA": builder.answerAll(ofType: "AAAA", with: "NOERROR")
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
    return (names.compactMap { builder.domain($0) }, String(parts[parts.count - 1]))
  }

  private func addAddress(_ value: String) {
    let (domains, target) = split(value)
    for domain in domains {
      if target.isEmpty {
        builder.localZones.append(domain)
      } else if target == "#" || IPAddress(target)?.isUnspecified == true {
        builder.commonRules.append(Action.block.andBelow(domain))
      } else {
        builder.addRecords(under: domain.description, target)
      }
    }
  }

  private func addServer(_ value: String) {
    let (domains, target) = split(value)
    switch target {
    case "": builder.localZones += domains.filter { !$0.isRoot }
    case "#": builder.upstreams.exceptions += domains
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
