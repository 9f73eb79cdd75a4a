import DNSWire
import Platform
import Primitives
import Settings
import Testing

@testable import Configuration

func loadSettings(
  _ bytes: some Sequence<UInt8>, environment: [String: String] = [:],
  flags: [SettingsSource.Flag] = []
) throws(Failure) -> Settings {
  try SettingsSource(path: "/etc/p/a.yaml", environment: environment, flags: flags)
    .load(document: Array(bytes), checkingFiles: false)
}

func loadSettings(_ text: String, environment: [String: String] = [:]) throws(Failure) -> Settings {
  try loadSettings(text.utf8, environment: environment)
}

private let somePin = "sha256/" + String(repeating: "A", count: 43) + "="

/// Every key, with a value other than its default.
let everySetting = """
  listen: ["10.0.0.1:5300", "[fd00::1]:5300"]
  allow_clients: [private, 203.0.113.0/24]
  threads: 2
  state_dir: state
  user: dns
  timeout: 2500ms
  strategy: ordered
  bootstrap: [google-dot]
  upstreams:
    - name: corp
      url: tls://dns.corp.example:8853
      addresses: [10.0.0.2]
      match_domains: [corp.example, learned]
      when: {interface: "tun*", gateway: "aa:bb:cc:dd:ee:01"}
      otherwise: next
      ca_file: root.pem
      trust_system_roots: true
      pins: ["\(somePin)"]
      leaf_pins: ["\(somePin)"]
      pin_mode: report
      pins_expire: 2027-03-01
      min_tls_version: "1.3"
      ocsp: "off"
      ct_logs: /logs.json
      client_identity: {pkcs12: id.p12, password_file: pw}
    - {url: network, match_domains: [lan]}
    - url: https://dns.example/q?id=1
      client_identity: {certificate: c.pem, key: k.pem, password_credential: pw}
  proxy: socks5://10.0.0.3:9050
  proxy_username: me
  proxy_password_file: pw
  pin_updates: {source: bundle.json, public_key: "\(somePin.dropFirst(7))", refresh: 1h}
  cache:
    size: 1536KiB
    min_ttl: 1m
    max_ttl: 2h
    min_negative_ttl: 1m
    max_negative_ttl: 5m
    serve_stale: 1h
    optimistic: true
    prefetch: false
    persist: false
  dnssec:
    validate: true
    trust_anchors: [corp.example. DS 1 13 1 00112233445566778899AABBCCDDEEFF00112233]
    insecure_domains: [broken.example]
    time_servers: [time.example]
  blocking:
    lists: [{source: ads.txt, name: ads, subdomains: true, trusted: true, format: hosts}]
    allowlists: ["https://lists.example/allow"]
    rules: ["@@||a.example^"]
    response: nxdomain
    ttl: 1m
    refresh: 12h
    rebinding_protection: true
    private_relay: true
    addresses: [203.0.113.0/24, "2001:db8::1"]
    services: [youtube]
    safe_search: [bing]
    self_service: ask
  devices: [{name: "Emma's iPad", match: [10.0.0.7, "device:emma"]}]
  lease_files: [leases]
  groups:
    - name: kids
      clients: [10.0.0.64/28, "aa:bb:cc:dd:ee:ff", "device:tablet", "Emma's iPad"]
      services: []
      safe_search: true
      self_service: allow
      additive: true
      lists: [builtin]
      allowlists: []
      rules: [games.example]
      schedule: mon-fri 21:00-07:00
  records: ["nas.home.arpa A 10.0.0.5", "*.dev.home.arpa CNAME nas.home.arpa"]
  hosts_files: [/etc/hosts]
  local_domain: home.arpa
  single_label_names: forward
  limits: {in_flight: 10, tcp_connections: 20, tcp_idle: 3s, client_rate: 40}
  admin:
    {listen: "0.0.0.0:80", token_file: t, read_token_file: r, editing: false, certificate: a.pem,
     key: a.key, hosts: [dns.lan], trusted_proxies: [10.0.0.1]}
  readiness: lists
  shared_state:
    url: rediss://store.example:6380/2
    addresses: [10.0.0.5]
    secret_file: shared.secret
    username: pinion
    password_file: store.password
    prefix: home
    ca_file: store.pem
    trust_system_roots: true
    pins: ["\(somePin)"]
    leaf_pins: ["\(somePin)"]
    pin_mode: report
    pins_expire: 2027-03-01
    min_tls_version: "1.3"
    ocsp: require
    ct_logs: /logs.json
    client_identity: {pkcs12: id.p12, password_file: pw}
  log: {level: debug, format: json}
  query_log:
    {mode: disk, privacy: hide_clients, retention: 1d, max_size: 1GiB, ignore: [a.net], output: q.jsonl}
  encrypted:
    name: dns.home.example
    certificate: chain.pem
    key: key.pem
    dot: ["0.0.0.0:853"]
    doh: ["0.0.0.0:443"]
    doh_plain: ["127.0.0.1:8053"]
    trusted_proxies: [127.0.0.1]
    client_ca_file: ca.pem
    allow_clients: [203.0.113.0/24]
    known_devices_only: true
  """

struct SettingsTests {
  @Test(arguments: ["", "# nothing\n", "---\n", "{}", "cache:\nlog:\nencrypted:\nthreads:\n"])
  func withNothingSetTheDefaultsApply(text: String) throws {
    let json = try loadSettings(text).json
    #expect(json["listen"].text == #"["127.0.0.1:53","[::1]:53"]"#)
    #expect(json["upstreams"].array?.map { $0["name"].string } == ["quad9", "cloudflare"])
    #expect(
      json["cache"].yaml == """
        size: 8MiB
        min_ttl: 0s
        max_ttl: 1d
        min_negative_ttl: 0s
        max_negative_ttl: 1h
        serve_stale: 1d
        optimistic: false
        prefetch: true
        persist: true
        """)
    #expect(json["admin"]["listen"].string == "127.0.0.1:9153")
    #expect(json["encrypted"] == .null)
  }

  @Test func everyKeyChangesItsSetting() throws {
    let changed = try loadSettings(everySetting).json
    let defaults = try loadSettings("").json
    for key in KeyTable().settings.leaves.map(\.path) {
      #expect(key.reduce(changed) { $0[$1] } != key.reduce(defaults) { $0[$1] }, "\(key)")
    }
  }

  @Test(arguments: ["", everySetting, "admin: {listen: off}\nblocking: {lists: [], rules: ['no']}"])
  func theEffectiveSettingsReadBackUnchanged(text: String) throws {
    let settings = try loadSettings(text)
    #expect(try loadSettings(settings.yaml) == settings)
    #expect(try loadSettings(settings.json.text) == settings)
  }

  @Test func everyKeyHasAVariable() throws {
    let settings = try loadSettings(everySetting)
    let values = KeyTable().settings.leaves.map(\.path).map { $0.reduce(settings.json) { $0[$1] } }
    let pairs = zip(SettingsSource.variables, values.map { $0.string ?? $0.text })
    #expect(try loadSettings("", environment: Dictionary(uniqueKeysWithValues: pairs)) == settings)
  }

  @Test func flagsBeatVariablesWhichBeatTheFile() throws {
    let settings = try loadSettings(
      "listen: 10.0.0.1\nthreads: 2\ncache: {size: 1MiB, min_ttl: 5s}".utf8,
      environment: [
        "PINION_LISTEN": "10.0.0.2", "PINION_CACHE_SIZE": "2MiB",
        "PINION_PORT": "udp://10.0.0.9:53",
      ], flags: [.init("listen", key: ["listen"], values: ["10.0.0.3", "10.0.0.4:54"])])
    #expect(settings.listen.map(\.description) == ["10.0.0.3:53", "10.0.0.4:54"])
    #expect(settings.threads == 2)
    #expect(settings.cache.size == 2 << 20)
    #expect(settings.cache.minimumTTL == .seconds(5))
  }

  @Test func anEmptyVariableEmptiesAListAndLeavesAValue() throws {
    let names = [
      "PINION_BLOCKING_LISTS", "PINION_ADMIN_LISTEN", "PINION_THREADS", "PINION_ENCRYPTED_NAME",
    ]
    let empty = Dictionary(uniqueKeysWithValues: names.map { ($0, "") })
    let settings = try loadSettings("threads: 3", environment: empty)
    #expect(settings.blocking.sources.lists.isEmpty)
    #expect(settings.admin.listen.isEmpty)
    #expect(settings.threads == 3)
    #expect(settings.encrypted == nil)
  }

  @Test(arguments: ["[::1]:53,127.0.0.1", "[::1], 127.0.0.1", #"["[::1]:53", 127.0.0.1]"#])
  func bracketsInAVariableAreAnAddressOrYAML(value: String) throws {
    let settings = try loadSettings("", environment: ["PINION_LISTEN": value])
    #expect(settings.listen.map(\.description) == ["[::1]:53", "127.0.0.1:53"])
  }

  @Test func pathsStartAtTheFileOrTheWorkingFolder() throws {
    let settings = try loadSettings(
      "blocking: {lists: [./a.txt, ~/b.txt, /c.txt, builtin]}",
      environment: ["HOME": "/home/u", "PINION_STATE_DIR": "state"])
    let sources = settings.blocking.sources.lists.map(\.source)
    #expect(sources == ["/etc/p/a.txt", "/home/u/b.txt", "/c.txt", "builtin"])
    #expect(settings.stateFolder == Files.join(Files.workingFolder, "state"))
  }

  @Test func systemdsStateFolderIsOnlyADefault() throws {
    let environment = ["STATE_DIRECTORY": "/var/lib/a:/var/lib/b"]
    #expect(try loadSettings("", environment: environment).stateFolder == "/var/lib/a")
    #expect(try loadSettings("state_dir: /s", environment: environment).stateFolder == "/s")
  }

  @Test func aPresetCanBeAdjustedAndOwnPinsDoNotInheritItsExpiry() throws {
    let upstreams = try loadSettings(
      "upstreams: [{url: quad9, pin_mode: report}, {url: quad9, pins: '\(somePin)'}]"
    ).upstreams
    #expect(upstreams.map(\.name) == ["quad9", "quad9-2"])
    #expect(upstreams[0].trust.pins == Preset(named: "quad9")?.trust.pins)
    #expect(upstreams[0].trust.pinsExpire != nil)
    #expect(upstreams[1].trust.pins.map(\.description) == [somePin])
    #expect(upstreams[1].trust.pinsExpire == nil)
  }

  @Test(arguments: [
    ("https://dns.example", "https://dns.example/dns-query", nil),
    ("'https://dns.example/q{?dns}'", "https://dns.example/q", nil),
    ("TLS://DNS.Example./", "tls://dns.example", nil),
    ("tls://10.0.0.2:8853#dns.example", "tls://dns.example:8853", "10.0.0.2"),
  ])
  func upstreamURLsAreTakenAsOtherProgramsWriteThem(text: String, url: String, address: String?)
    throws
  {
    let upstream = try loadSettings("upstreams: \(text)").upstreams[0]
    #expect(upstream.url.description == url)
    #expect(upstream.addresses.first?.description == address)
  }

  @Test func matchDomainsHaveOneMeaningInEverySpelling() throws {
    let domains = try loadSettings(
      "upstreams: {url: quad9, match_domains: [Corp.Example., .corp.example, '*.corp.example', '', bücher.example]}"
    ).upstreams[0].matchDomains
    #expect(
      domains.map(\.description) == [
        "corp.example", "corp.example", "corp.example", ".", "xn--bcher-kva.example",
      ])
  }

  @Test func hidingNamesKeepsTheCacheOffTheDisk() throws {
    #expect(
      try !loadSettings("query_log: {privacy: hide_names}\ncache: {persist: true}").cache.persist)
  }

  @Test(arguments: [
    ("upstreams: udp://10.0.0.1", "clear text"),
    ("upstreams: {url: quad9, match_domains: a.example}", "refused"),
    ("listen: 0.0.0.0\nallow_clients: 0.0.0.0/0", "open resolver"),
  ])
  func riskyChoicesDrawAWarning(text: String, expected: String) throws {
    #expect(try loadSettings(text).warnings.map { $0.contains(expected) } == [true])
    #expect(try loadSettings("").warnings.isEmpty)
  }
}
