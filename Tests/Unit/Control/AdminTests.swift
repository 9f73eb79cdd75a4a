import DNSWire
import Platform
import Primitives
import Testing

@testable import Admin
@testable import Control

@Suite struct AccessTests {
  private let start = Instant(sinceBoot: .hours(1))

  @Test func aGuesserGetsOneTryASecondFromItsWholeNetwork() {
    var throttle = LoginThrottle()
    let answered = (0..<6000).count { step in
      let peer = IPAddress(high: 0x2001_0DB8 << 32, low: UInt64(step))
      return throttle.delay(for: peer, isRight: false, at: start + .milliseconds(step * 10)) != nil
    }
    #expect((60...70).contains(answered))
    #expect(throttle.delay(for: .loopbackVersion4, isRight: true, at: start + .minutes(1)) == .zero)
  }

  @Test func aRightTokenWaitsAsLongAsAWrongOne() {
    var throttle = LoginThrottle()
    for _ in 0..<7 { _ = throttle.delay(for: .loopbackVersion4, isRight: false, at: start) }
    #expect(throttle.delay(for: .loopbackVersion4, isRight: true, at: start) == .seconds(2))
    #expect(throttle.delay(for: .loopbackVersion4, isRight: false, at: start) == .seconds(2))
  }
}

@Suite struct TypedNameTests {
  @Test(arguments: [
    " Ads.Example. ", "*.ads.example", "||ads.example^", "https://me:pw@ads.example:8443/a@b?c#d",
    "ads.example/path?next=https://other.example", "ads.example:443",
  ])
  func readsWhatPeoplePaste(text: String) {
    #expect(Name(typed: text)?.description == "ads.example")
  }

  @Test(arguments: ["", ".", "*.", "a b", "a..b", "https:///", "https://[::1]/"])
  func refusesWhatIsNoName(text: String) { #expect(Name(typed: text) == nil) }

  /// The dashboard's buttons send back what the log shows, which must not widen to another name.
  @Test(arguments: [
    #"a\032b.example"#, "<img/src=x>.example", #"a.b\047c.example"#, #"\042.example"#,
  ])
  func aLoggedNameCanBeSentBackExactly(text: String) throws {
    let name = try #require(Name(text))
    #expect(Name(typed: text) == name)
  }
}

@Suite struct NetworkResolverTests {
  private static let route =
    "Iface Destination Gateway\nwlan0 00000000 0100010A 0003 0 0 600 00000000"

  @Test(arguments: [
    (
      "/run/NetworkManager/devices/3", "[dhcp4]\ndhcp4.domain_name_servers=10.9.0.1 10.9.0.2\n",
      ["10.9.0.1", "10.9.0.2"]
    ),
    (
      "/run/systemd/resolve/resolv.conf", "nameserver 127.0.0.1\nnameserver\t10.9.0.3\n",
      ["10.9.0.3"]
    ),
    ("/etc/resolv.conf", "# nameserver 10.9.0.4\nnameserver 127.0.0.53\n", ["10.1.0.1"]),
    ("/etc/resolv.conf", "nameserver fe80::1%wlan0\nnameserver fe80::2\n", ["fe80::1%wlan0"]),
  ])
  func prefersWhatTheNetworkNamedToItsGateway(path: String, content: String, expected: [String]) {
    let files = [path: content, "/proc/net/route": Self.route]
    let found = NetworkResolvers.find(
      read: { files[$0] },
      list: { folder in files.keys.filter { $0.hasPrefix(folder) }.map(Files.name) },
      isOwn: \.address.isLoopback)
    #expect(found.map(\.description) == expected)
  }
}
