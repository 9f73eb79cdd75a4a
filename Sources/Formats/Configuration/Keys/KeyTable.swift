import DNSWire
import Platform
import Primitives
import Settings

/// Every key of the configuration, with its format and a line about it.
struct KeyTable {
  var environment: [String: String] = [:]
  var workingFolder = "/"
  /// Whether the files that keys name are opened and checked.
  var checksFiles = false
  /// Whether an unchanged preset is written as its name, rather than with all its pins.
  var abbreviatesPresets = false

  var settings: Format<Settings> { uncheckedSettings.validated }

  /// Without the checks that span keys, since a group in the file may name a device from an edit.
  var uncheckedSettings: Format<Settings> {
    var defaults = Settings()
    defaults.stateFolder = defaultStateFolder
    return Format.mapping(defaults, rootKeys).then { settings, _ in
      // The saved cache would put on disk the very names that the log must not hold.
      if settings.queryLog.privacy == .hideNames { settings.cache.persist = false }
    }
  }

  private var rootKeys: [Key<Settings>] {
    [
      Key(
        "listen", \.listen, .endpoints(defaultPort: 53), "Addresses to answer on, over UDP and TCP"),
      Key("allow_clients", \.allowClients, accessList, "Networks that may ask: CIDRs, or private"),
      Key("threads", \.threads, threads, "Event loops, or auto for one on each usable processor"),
      Key(
        "state_dir", \.stateFolder, path, "Folder for lists, the saved cache, the token and logs"),
      Key(
        "user", \.user, Format.label.optional, "User to become after binding, when started as root"),
      Key(
        "timeout", \.timeout, .duration(.milliseconds(10) ... .minutes(5)),
        "Time for a whole query, retries included"),
      Key("strategy", \.strategy, .choice(), "How to choose among a group's upstreams"),
      Key(
        "bootstrap", \.bootstrap, bootstrap, "Upstreams that resolve other upstreams' host names"),
      Key("upstreams", \.upstreams, upstreams, "Where queries go: presets, URLs or mappings"),
    ] + proxyKeys(\.proxy, "A socks5:// or http:// proxy for encrypted upstreams and downloads") + [
      Key("pin_updates", \.pinUpdates, pinUpdates.optional, "Signed bundles that replace pins"),
      Key("dnssec", \.dnssec, dnssec, "Validation of signed answers"),
      Key("cache", \.cache, cache, "The answer cache"),
      Key("blocking", \.blocking, blocking, "What is blocked, and how"),
      Key("devices", \.devices, devices, "Names for devices, and how to recognise each"),
      Key(
        "lease_files", \.leaseFiles, path.list(atMost: ListLimits.details),
        "dnsmasq's or Kea's lease files, which name other devices"),
      Key("groups", \.groups, groups, "Other lists and rules for some clients"),
      Key("records", \.records, records, "Local records: NAME TYPE VALUE"),
      Key(
        "hosts_files", \.hostsFiles, file.list(atMost: ListLimits.details),
        "Hosts files whose lines become local records"),
      Key(
        "local_domain", \.localDomain, localDomain.optional,
        "The domain of your own machines, which is never sent upstream"),
      Key(
        "single_label_names", \.singleLabelNames, .choice(),
        "Whether a name without a dot goes upstream"),
      Key("limits", \.limits, limits, "Bounds on what clients can use"),
      Key("admin", \.admin, admin, "The listener for metrics, health, the API and the dashboard"),
      Key("readiness", \.readiness, .choice(), "What /readyz waits for after a start"),
      Key("log", \.log, log, "The log on standard error"),
      Key("query_log", \.queryLog, queryLog, "The record of queries"),
      Key("encrypted", \.encrypted, encrypted.optional, "DoT and DoH listeners for devices"),
      Key("shared_state", \.sharedState, sharedState.optional, "Shares changes with replicas"),
    ]
  }

  private var threads: Format<Int> {
    let count = Format.integer(1...64)
    let read = { (node: Node) throws(Failure) -> Int in
      if node.text?.trimmed.lowercased() == "auto" { return min(Processors.usable, 64) }
      do { return try count.read(node) } catch {
        throw node.mismatch(expected: "auto or a whole number from 1 to 64")
      }
    }
    let auto: JSON = ["const": "auto"]
    return Format(read: read, write: count.write, schema: ["anyOf": [count.schema, auto]])
  }

  private var localDomain: Format<CompactName> {
    Format.domain.then { domain, node throws(Failure) in
      if domain.isRoot {
        throw node.failure("this would keep every name local. Write one like lan.")
      }
    }
  }

  private var cache: Format<CacheSettings> {
    let keys: [Key<CacheSettings>] = [
      Key("size", \.size, .size(0...(4 << 30)), "Memory for answers; 0 turns the cache off"),
      Key("min_ttl", \.minimumTTL, .duration(), "Shorter TTLs are raised to this"),
      Key("max_ttl", \.maximumTTL, .duration(), "Longer TTLs are cut to this"),
      Key("min_negative_ttl", \.minimumNegativeTTL, .duration(), "min_ttl for negative answers"),
      Key("max_negative_ttl", \.maximumNegativeTTL, .duration(), "max_ttl for negative answers"),
      Key(
        "serve_stale", \.serveStale, .duration(), "How long expired answers stand in; 0 for never"),
      Key("optimistic", \.optimistic, .boolean, "Serve an expired answer at once, then refresh it"),
      Key("prefetch", \.prefetch, .boolean, "Refresh an entry that is hit near its end"),
      Key("persist", \.persist, .boolean, "Save the cache in state_dir on exit"),
    ]
    return Format.mapping(CacheSettings(), keys).validated
  }

  private var limits: Format<Limits> {
    let keys: [Key<Limits>] = [
      Key("in_flight", \.inFlight, .integer(1...1_000_000), "Queries that may wait for upstreams"),
      Key("tcp_connections", \.tcpConnections, .integer(1...1_000_000), "Open client connections"),
      Key(
        "tcp_idle", \.tcpIdle, .duration(.milliseconds(10) ... .days(1)),
        "When an idle client connection is closed"),
      Key(
        "client_rate", \.clientRate, .integer(0...10_000_000),
        "Queries a second for each client; 0 for no limit"),
    ]
    return .mapping(Limits(), keys)
  }
}
