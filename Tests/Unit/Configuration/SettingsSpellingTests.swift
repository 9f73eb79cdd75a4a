import DNSWire
import Primitives
import Settings
import Testing

@testable import Configuration

struct SettingsSpellingTests {
  @Test(arguments: [
    (
      "cache: {size: 2MiB}",
      ["2 MiB", "2mib", "2M", "2Mi", "2048K", "2097152", "2_097_152", "'2,097,152'"]
    ),
    ("cache: {size: 1500000}", ["1.5MB", "1500 kB", "1.5e+06", "1500000 bytes"]),
    ("cache: {size: 0}", ["off", "false", "0B"]),
    (
      "cache: {max_ttl: 90m}",
      ["1h30m", "1.5h", "5400", "90 minutes", "'5,400'", "1H 30M", "5.4E+03"]
    ),
    ("cache: {persist: false}", ["no", "Off", "FALSE", "0", "'false'"]),
    ("limits: {in_flight: 4096}", ["4_096", "'4,096'", "'4096'", "4096.0"]),
    ("blocking: {response: null_ip}", ["NULL_IP", "null-ip", "nullIP", "zeroIp"]),
    ("query_log: {mode: off}", ["false", "none", "OFF"]),
    ("log: {level: warning}", ["WARN"]),
    ("admin: {listen: ''}", ["off", "null", "[]"]),
    ("admin: {listen: 127.0.0.1:9153}", ["localhost", "127.0.0.1", "['localhost:9153']"]),
  ])
  func ordinarySpellingsMeanTheSame(canonical: String, values: [String]) throws {
    let key = canonical.fields(" ").prefix(2).joined(separator: " ")
    for value in values {
      #expect(try loadSettings("\(key) \(value)}") == loadSettings(canonical), "\(value)")
    }
  }

  @Test(arguments: ["2027/12/01", "1 Dec 2027", "December 1, 2027", "2027-12-01T00:00:00Z"])
  func unambiguousDatesAreRead(date: String) throws {
    let upstream = try loadSettings("upstreams:\n  url: google\n  pins_expire: \(date)").upstreams[
      0]
    #expect(upstream.trust.pinsExpire == Timestamp(year: 2027, month: 12, day: 1))
  }

  @Test(arguments: ["':53'", "'*:53'", "0.0.0.0:53, [::]:53", "[0.0.0.0, '::', 0.0.0.0]"])
  func wildcardsCoverBothFamilies(value: String) throws {
    #expect(
      try loadSettings("listen: \(value)").listen.map(\.description) == ["0.0.0.0:53", "[::]:53"])
  }

  @Test func howAnEditorSavedTheFileDoesNotMatter() throws {
    let expected = try loadSettings(everySetting)
    let lines = everySetting.fields("\n")
    let utf16 = Array(("\u{FEFF}" + everySetting).utf16)
    let variants: [[UInt8]] = [
      Array(("\u{FEFF}" + lines.joined(separator: "\r\n") + "\r\n\u{1A}").utf8),
      Array(lines.joined(separator: "\r").utf8),
      Array(everySetting.replacing(" ", with: "\u{A0}").utf8),
      utf16.flatMap { [UInt8($0 & 0xFF), UInt8($0 >> 8)] },
      utf16.flatMap { [UInt8($0 >> 8), UInt8($0 & 0xFF)] },
      Array("# caf".utf8) + [0xE9, 0x0A] + everySetting.utf8,
      Array("---\n\(everySetting)\n---\n".utf8),
    ]
    for bytes in variants { #expect(try loadSettings(bytes) == expected) }
  }

  @Test func utf16WithoutAMarkIsRefusedWithTheCause() {
    let failure = #expect(throws: Failure.self) {
      try loadSettings("threads: 2".utf8.flatMap { [$0, 0] })
    }
    #expect(
      failure?.message.contains(":1: it has NUL bytes, as UTF-16 without a byte-order mark") == true
    )
  }

  @Test func anchorsAndMergeKeysWork() throws {
    let upstreams = try loadSettings(
      """
      upstreams:
        - &corp {url: "tls://10.0.0.1", match_domains: [corp.example]}
        - {<<: *corp, url: "tls://10.0.0.2"}
      """
    ).upstreams
    #expect(upstreams.map(\.name) == ["10.0.0.1", "10.0.0.2"])
    #expect(upstreams[1].matchDomains.map(\.description) == ["corp.example"])
  }

  @Test func aBlockOfTextIsAListOfItsLines() throws {
    let settings = try loadSettings("blocking:\n  rules: |\n    a.example\n\n    ||b.example^\n")
    #expect(settings.blocking.sources.rules == ["a.example", "||b.example^"])
  }
}
