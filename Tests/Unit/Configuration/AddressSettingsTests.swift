import Primitives
import Settings
import Testing

@testable import Configuration

@Suite struct AddressSettingsTests {
  @Test(arguments: [
    ("udp://[fe80::2%eth0]:53", "udp://[fe80::2%eth0]:53"),
    ("udp://[FE80::2%25Eth0.10]", "udp://[fe80::2%Eth0.10]"),
    ("udp://[fe80::2%25]", "udp://[fe80::2%2525]"),
    ("udp://[fe80::2%2525]", "udp://[fe80::2%2525]"),
    ("udp://[fd00::2%eth0]", "udp://[fd00::2]"),
    ("udp://[fe80::2%]", nil), ("udp://[fe80::2%a%b]", nil), ("udp://10.0.0.1%eth0", nil),
    ("udp://router%eth0", nil), ("udp://[fe80::2%a-name-of-16-byte]", nil),
  ])
  func aURLMayHaveAZone(text: String, expected: String?) {
    #expect(WebAddress(text)?.description == expected)
  }

  @Test func zonesAndListsReadBackAsTheyArePrinted() throws {
    let settings = try loadSettings(
      """
      listen: ["[fe80::1%eth0]:53", "fe80::1%eth1"]
      upstreams: [{url: "tls://dns.example", addresses: "fe80::2%eth0"}, "tls://[fe80::3%eth0]#a.example"]
      admin: {listen: [127.0.0.1, "[::1]:80", localhost]}
      encrypted: {doh_plain: 127.0.0.1, trusted_proxies: 127.0.0.1}
      """)
    #expect(settings.listen.map(\.description) == ["[fe80::1%eth0]:53", "[fe80::1%eth1]:53"])
    #expect(
      settings.upstreams.flatMap(\.knownEndpoints).map(\.description)
        == ["[fe80::2%eth0]:853", "[fe80::3%eth0]:853"])
    #expect(settings.admin.listen.map(\.description) == ["127.0.0.1:9153", "[::1]:80"])
    #expect(settings.warnings.isEmpty)
    #expect(try loadSettings(settings.yaml) == settings)
  }

  @Test func oneAdminAddressIsPrintedAsText() throws {
    let one = try loadSettings("", environment: ["PINION_ADMIN_LISTEN": "[fe80::1%eth0]:80"])
    #expect(one.json["admin"]["listen"].string == "[fe80::1%eth0]:80")
    #expect(try loadSettings("admin: {listen: []}").json["admin"]["listen"].string == "")
  }

  @Test(arguments: [
    ("listen: \"fe80::1\"", "needs its interface"),
    ("admin: {listen: [0.0.0.0, 127.0.0.1]}", "overlaps"),
    ("encrypted: {doh_plain: \"127.0.0.1:53\"}", "overlaps"),
    ("encrypted: {doh_plain: 127.0.0.1, dot: 127.0.0.1}", "\"name\" is missing"),
    ("upstreams: udp://localhost", "would loop"),
    ("upstreams: \"unbound:5335\"", "or udp://unbound:5335 for clear text"),
    ("upstreams: [{url: \"udp://recursor\", addresses: 127.0.0.1}]", "would loop"),
  ])
  func mistakesAreRefused(text: String, cause: String) {
    let failure = #expect(throws: Failure.self) { try loadSettings(text) }
    #expect(failure?.message.contains(cause) == true)
  }

  @Test(arguments: [
    ("encrypted: {doh_plain: 0.0.0.0, trusted_proxies: 127.0.0.1}", "no other host"),
    ("encrypted: {doh_plain: 0.0.0.0, trusted_proxies: 172.18.0.0/16}", nil),
    ("encrypted: {doh_plain: 127.0.0.1}", "no trusted_proxies"),
    ("encrypted: {doh_plain: 127.0.0.1, trusted_proxies: 192.168.1.2}", "entry for 127.0.0.1"),
    ("encrypted: {doh_plain: \"::1\", trusted_proxies: 127.0.0.1}", "entry for ::1"),
    ("encrypted: {doh_plain: \"::1\", trusted_proxies: \"::1\"}", nil),
    ("encrypted: {doh_plain: 127.0.0.1, trusted_proxies: 0.0.0.0/0}", "pose as another"),
    ("upstreams: [quad9, {url: \"udp://[fe80::1]\", match_domains: lan}]", "needs its interface"),
    ("upstreams: [quad9, {url: \"udp://recursor\", match_domains: lan}]", "127.0.0.11"),
  ])
  func slipsDrawAWarning(text: String, cause: String?) throws {
    let warnings = try loadSettings(text).warnings
    #expect(warnings.map { $0.contains(cause ?? "") } == (cause == nil ? [] : [true]))
  }
}
