import Configuration
import Primitives
import Settings
import Testing

@Suite struct OverlayTests {
  @Test(arguments: ["abc123.dns.nextdns.io", "***.dns.nextdns.io"])
  func aNextDNSUpstreamIsRemovedByItsHostOrItsName(name: String) throws {
    let file = try loadSettings("upstreams: [quad9, 'tls://abc123.dns.nextdns.io']")
    let removal = Edit(
      Edit.Key(.upstreams, name), value: nil, time: Timestamp(seconds: 0), origin: "")
    #expect(
      EditedSettings(file: file, edits: [removal]).settings.upstreams.map(\.name) == ["quad9"])
  }
}
