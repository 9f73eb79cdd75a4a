import Primitives
import Testing

@testable import Configuration

private let someKey = String(repeating: "A", count: 43) + "="

private let mistakes: [(text: String, line: Int, words: String)] = [
  (
    "threads: 1\ncache:\n  max_tll: 1h", 3,
    #"unknown key "max_tll" in cache. Did you mean "max_ttl"?"#
  ),
  ("threads: 1\r\n\r\nupstream: quad9", 3, #"Did you mean "upstreams"?"#),
  ("cache:\nmax_ttl: 1h", 2, #"indented under "cache""#),
  ("cache.size: 1", 1, #"Write "size" indented under "cache""#),
  ("threads: 1\nthreads: 2", 2, "given twice"),
  ("threads: 1\n---\nthreads: 2", 3, "second YAML document"),
  ("cache:\n\tsize: 1MiB", 2, "spaces, not tabs"),
  ("cache:\n  size:1MiB", 2, "a colon and a space"),
  ("listen:\n  - [::1]:53\n", 2, "Quote an IPv6 address"),
  ("listen: [127.0.0.1\nthreads: 1\n\n", 1, "closing bracket"),
  ("user: \"a\nthreads: 1\n", 1, "Close the quote"),
  ("blocking:\n  rules:\n    - *.a.example", 3, "Quote a value that starts with *"),
  ("blocking:\n  rules:\n    - ||a.example^", 3, "Quote a value"),
  ("blocking:\n  rules:\n    - @@||a.example^", 3, "Quote a value"),
  ("blocking:\n  rules:\n    - !a.example", 3, "starts with !"),
  ("blocking:\n  rules:\n    - “a.example”", 3, "typographic quotes"),
  ("blocking:\n  rules:\n    - a.example\n    - a.example##.banner", 4, "blocking.rules"),
  (
    "pin_updates:\n  source: https://u:secret@a.example/\n  public_key: \(someKey)", 2,
    "not a usable URL"
  ),
  ("\nuser: \"a\\0\"", 2, "NUL"),
  ("```yaml\nthreads: 1\n```", 1, "Markdown fence"),
  ("// note\nthreads: 1", 1, "comment with #"),
  ("a: &a [[[[[[[[[[x]]]]]]]]]]\nb: [[[[[[[[*a]]]]]]]]", 2, "nested more than"),
  ("- a", 1, "not a list"),
  ("threads: 0", 1, "from 1 to 64"),
  ("threads: 99999999999999999999999", 1, "from 1 to 64"),
  ("limits: {in_flight: 2.048}", 1, "whole number"),
  ("timeout: 0", 1, "out of range"),
  ("timeout: -1s", 1, "not a duration"),
  ("timeout: 1,5s", 1, "not a duration"),
  ("cache: {size: 8 parsecs}", 1, "not a size"),
  ("cache: {size: 99999999999999TiB}", 1, "not a size"),
  ("cache:\n  max_ttl: 1m\n  min_ttl: 1h", 3, "above max_ttl"),
  ("strategy: random", 1, "spread or race"),
  ("listen: 53", 1, "such as 127.0.0.1:53"),
  ("listen: []", 1, "no address"),
  ("listen: [0.0.0.0, 127.0.0.1]", 1, "overlaps"),
  ("\nlisten: 127.0.0.1:9153", 2, "admin.listen"),
  ("allow_clients:", 1, "refuse every client"),
  ("upstreams:\n# - quad9\n", 1, "no upstream"),
  (
    "upstreams: [qaud9]", 1,
    #"upstreams: "qaud9" is neither a preset nor a URL. Did you mean "quad9"?"#
  ),
  ("upstreams: [10.0.0.1]", 1, "tls://10.0.0.1"),
  ("upstreams:\n  - http://a.example/dns-query", 2, "Use https://"),
  ("upstreams: doq://a.example", 1, "not a protocol"),
  ("upstreams: quic://a.example/dns-query", 1, "cannot have a path"),
  ("proxy: socks5://127.0.0.1\nupstreams: [h3://a.example]", 2, "cannot go through a proxy"),
  ("upstreams: udp://192.168.1", 1, "neither an IP address nor a host name"),
  ("upstreams: udp://127.0.0.1", 1, "would loop"),
  ("upstreams:\n  - name: a", 2, #""url" is missing"#),
  ("upstreams:\n  - url: tls://a.example\n    pins:\n      - sha256/short", 4, "not a pin"),
  ("upstreams:\n  - {url: 'udp://10.0.0.1', ca_file: a}", 2, "clear text"),
  ("upstreams:\n  - {url: quad9, name: a}\n  - {url: google, name: a}", 3, "used twice"),
  ("upstreams: {url: quad9, match_domains: 'a.*.example'}", 1, "not a domain"),
  ("upstreams: {url: quad9, pins_expire: 01/02/2027}", 1, "2027-12-01"),
  ("upstreams: {url: quad9, client_identity: {key: k}}", 1, #"both "certificate" and "key""#),
  ("upstreams: {url: quad9, client_identity: {pkcs12: p, password: secret}}", 1, "password_file"),
  ("upstreams: network", 1, "Give it match_domains"),
  ("upstreams: {url: network, match_domains: [lan, '']}", 1, "cannot have every name"),
  ("upstreams: {url: network, match_domains: learned}", 1, "when: {interface"),
  ("upstreams: {url: network, match_domains: lan, addresses: 10.0.0.1}", 1, "supplies"),
  ("upstreams:\n  - url: quad9\n    when:", 3, "no condition"),
  ("upstreams: {url: quad9, when: {interface: 'tun0, wg0'}}", 1, "an interface's name"),
  ("upstreams: {url: quad9, when: {gateway: router}}", 1, "MAC address"),
  ("upstreams: {url: quad9, when: {group: kids}}", 1, "does not exist"),
  ("upstreams: {url: quad9, otherwise: next}", 1, "always in force"),
  ("upstreams: {url: 'tls://a.corp', match_domains: corp, when: {interface: a}}", 1, "outside"),
  (
    "{proxy: 'http://p.corp', upstreams: {url: network, match_domains: corp, when: {interface: a}}}",
    1, "p.corp outside"
  ),
  (
    "{proxy: 'socks5://127.0.0.1', upstreams: {url: quad9, when: {interface: a}}}", 1, "proxy: \"\""
  ),
  ("upstreams: {url: quad9, proxy: 'http://localhost', when: {interface: a}}", 1, "proxy: \"\""),
  ("upstreams: {url: 'udp://127.0.2.2', when: {interface: a}}", 1, "server on this host"),
  ("bootstrap: {url: quad9, when: {interface: a}}", 1, "only in upstreams"),
  ("bootstrap: tls://a.example", 1, #"Add "addresses""#),
  ("upstreams: tls://a.example\nbootstrap: []", 2, "nothing can resolve a.example"),
  ("groups:\n  - name: a\n    clients: [kitchen]", 3, "not a client"),
  ("groups:\n  - name: a\n    clients: 10.0.0.1\n    schedule: often", 4, "not a schedule"),
  ("admin: {certificate: a.pem}", 1, "both"),
  ("encrypted: {name: a.example, certificate: c, key: k}", 1, "nothing would listen"),
]

struct SettingsErrorTests {
  @Test(arguments: mistakes)
  func mistakesNameTheirLineAndRemedy(text: String, line: Int, words: String) throws {
    let failure = try #require(throws: Failure.self) { try loadSettings(text) }
    #expect(failure.kind == .usage)
    #expect(failure.message.hasPrefix("/etc/p/a.yaml:\(line): "))
    #expect(failure.message.contains(words))
    #expect(!failure.message.contains("secret"))
  }

  @Test func aBadVariableOrFlagIsNamed() {
    let variable = #expect(throws: Failure.self) {
      try loadSettings("", environment: ["PINION_CACHE_SIZE": "big"])
    }
    #expect(variable?.message.hasPrefix(#"PINION_CACHE_SIZE: "big" is not a size"#) == true)
    let flag = #expect(throws: Failure.self) {
      try loadSettings([], flags: [.init("upstream", key: ["upstreams"], values: ["x://a"])])
    }
    #expect(flag?.message.hasPrefix("--upstream: ") == true)
  }

  @Test func depthAndAliasesAreBounded() {
    let deep = #expect(throws: Failure.self) {
      try loadSettings("listen: " + String(repeating: "[", count: 100_000))
    }
    #expect(deep?.message.contains("nested more than 16 deep") == true)
    let levels = (1...30).map { "a\($0): &a\($0) [*a\($0 - 1), *a\($0 - 1), *a\($0 - 1)]" }
    let wide = #expect(throws: Failure.self) {
      try loadSettings((["a0: &a0 x"] + levels).joined(separator: "\n"))
    }
    #expect(wide?.message.contains("too large") == true)
  }

  @Test func damagedFilesAreRefusedWithALineOrReadConsistently() throws {
    var random = SeededRandom(seed: 1)
    let alphabet = Array(" \n\t:-,[]{}#&*!|>'\"%@09.\u{0}\u{1B}é".utf8)
    var refused = 0
    for _ in 0..<200 {
      var bytes = Array(everySetting.utf8)
      let start = Int.random(in: bytes.indices, using: &random)
      let end = min(start + Int.random(in: 0...3, using: &random), bytes.count)
      bytes.replaceSubrange(start..<end, with: alphabet.shuffled(using: &random).prefix(start % 3))
      switch Result(catching: { () throws(Failure) in try loadSettings(bytes) }) {
      case .success(let settings): #expect(try loadSettings(settings.json.yaml) == settings)
      case .failure(let failure):
        refused += 1
        #expect(Int(failure.message.fields(":")[1]) != nil, "\(failure)")
        #expect(failure.message.printable == failure.message)
      }
    }
    #expect((50..<200).contains(refused))
  }
}
