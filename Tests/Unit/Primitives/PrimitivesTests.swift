import Primitives
import Testing

@Suite struct TimeTests {
  @Test(arguments: [
    ("500ms", 500), ("10", 10_000), ("1.5h", 5_400_000), ("1h30m", 5_400_000), ("0", 0),
    ("10 Minutes", 600_000), ("7d", 604_800_000),
  ])
  func readsDurations(text: String, milliseconds: Int) {
    #expect(Interval(text) == .milliseconds(milliseconds))
    #expect(
      Interval(Interval.milliseconds(milliseconds).description)?.wholeMilliseconds == milliseconds)
  }

  @Test(arguments: ["", "-1s", "h", "5 parsecs", "1h30", "99999999999d", "1e3", "nan"])
  func refusesOtherDurations(text: String) { #expect(Interval(text) == nil) }

  @Test func readsDatesAndTimes() {
    #expect(Timestamp("2027-12-01")?.seconds == 1_827_619_200)
    #expect(Timestamp("2024-02-29T23:30:00.25+01:30")?.description == "2024-02-29T22:00:00.250Z")
    for text in ["2023-02-29", "2027-13-01", "2027-12-01T25:00", "tomorrow", "2027-12-01 x"] {
      #expect(Timestamp(text) == nil)
    }
  }

  @Test func timestampsSurviveText() {
    var random = SeededRandom(seed: 1)
    for _ in 0..<500 {
      let time = Timestamp(milliseconds: .random(in: 0..<253_402_300_800_000, using: &random))
      #expect(Timestamp(time.description) == time)
    }
  }
}

@Suite struct AddressTests {
  @Test(arguments: [
    ("192.168.1.64/28", "192.168.1.79", true), ("192.168.1.64/28", "192.168.1.80", false),
    ("0.0.0.0/0", "::ffff:8.8.8.8", true), ("0.0.0.0/0", "::1", false), ("::/0", "1.2.3.4", false),
    ("fd00::/8", "fdab::1", true), ("2001:db8::1", "2001:db8::2", false),
  ])
  func networksContainTheirOwnFamily(network: String, address: String, isInside: Bool) throws {
    #expect(IPNetwork(network)?.contains(try #require(IPAddress(address))) == isInside)
  }

  @Test func knowsPrivateAddresses() {
    for text in [
      "10.1.2.3", "172.31.0.1", "192.168.0.1", "169.254.1.1", "fe80::1", "fc00::", "::1",
    ] {
      #expect(IPAddress(text)?.isPrivate == true)
    }
    for text in ["172.32.0.1", "100.64.0.1", "2001:db8::1", "fec0::1"] {
      #expect(IPAddress(text)?.isPrivate == false)
    }
  }

  @Test func readsEndpointsAndURLs() {
    #expect(Endpoint("::1", defaultPort: 53)?.description == "[::1]:53")
    #expect(Endpoint("[::1]:5053", defaultPort: 53)?.port == 5053)
    #expect(Endpoint("127.0.0.1:65536", defaultPort: 53) == nil)
    #expect(
      WebAddress("HTTPS://DNS.Example.:8443?a#b")?.description == "https://dns.example:8443/?a")
    #expect(WebAddress("tls://[2001:db8::1]")?.port == 853)
    #expect(WebAddress("https://user@dns.example/") == nil)
  }
}

@Suite struct EncodingTests {
  @Test func base64RoundTripsAndRefusesJunk() {
    var random = SeededRandom(seed: 2)
    for count in 0..<50 {
      let bytes = (0..<count).map { _ in UInt8.random(in: 0...255, using: &random) }
      #expect(Base64.decode(Base64.encode(bytes)) == bytes)
    }
    #expect(Base64.encode(Array("fooba".utf8)) == "Zm9vYmE=")
    #expect(Base64.decode("-_8") == [0xFB, 0xFF])
    #expect(Base64.decode("***") == nil)
    #expect(Base64.decode("QQ=A") == nil)
  }

  @Test func untrustedTextCannotReachATerminal() {
    #expect("a\u{1B}[2J\u{202E}".printable == "a\\u{1b}[2J\\u{202e}")
    #expect((["k": "\"\u{1B}\n", "n": Int?.none] as JSON).text == #"{"k":"\"\u001b\n","n":null}"#)
  }
}
