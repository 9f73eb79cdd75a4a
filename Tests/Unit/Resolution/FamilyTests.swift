import DNSWire
import Filtering
import Lists
import Primitives
import Resolution
import Settings
import Testing

/// A household on a scripted clock, which starts on Monday at 00:00.
@Suite struct FamilyTests {
  private let script = Script()
  private let emma = IPAddress(version4: 0x0A00_000B)
  private let ben = IPAddress(version4: 0x0A00_000C)
  private let parent = IPAddress(version4: 0x0A00_000D)
  private let tablet = ClientMatcher.named(DeviceLabel("emma's ipad"))

  private func adopt(
    rules: [ManualRule] = [], pauses: [Pause] = [], neighbourhood: Neighbourhood = Neighbourhood()
  ) throws {
    let settings = try loadSettings(
      """
      state_dir: /dev/null/state
      blocking: {lists: [], rules: [ads.net, "@@||school.youtube.com^", "||chat.net^$client='Emma’s iPad'"]}
      devices:
        - {name: Emma's iPad, match: [10.0.0.11, "aa:bb:cc:00:00:11"]}
        - {name: ben, match: [10.0.0.12]}
      groups:
        - {name: bedtime, additive: true, clients: [Emma's iPad], schedule: 01:00-02:00, services: [youtube]}
        - {name: kids, clients: [Emma's iPad, 10.0.0.12], services: [tiktok], safe_search: [google]}
        - {name: homework, additive: true, clients: [10.0.0.0/24], schedule: mon 01:30-03:00, rules: [games.net]}
      """)
    let filter = try ListSet(inspecting: ListSettings(settings)).filter
    script.adopt(
      settings, routes: [".": [script.first]], filter: filter,
      overrides: Overrides(rules: rules, pauses: pauses, filter: filter))
    learn(neighbourhood)
  }

  private func learn(_ neighbourhood: Neighbourhood) {
    script.resolver.adopt(
      DeviceDirectory(script.resolver.policy, neighbourhood: neighbourhood), at: script.now)
    script.settle()
  }

  private func reply(_ name: String, for client: IPAddress, type: RecordType = .a) -> String {
    script.ask(name, type: type, from: client)
    script.answer(script.first, ttl: 86400)
    return script.heard().joined()
  }

  private func blocked(for client: IPAddress) -> String {
    ["ads.net", "chat.net", "games.net", "tiktok.com", "youtube.com"]
      .filter { reply($0, for: client).hasPrefix("0.0.0.0") }.map { String($0.dropLast(4)) }.joined(
        separator: " ")
  }

  private func domain(_ text: String) throws -> ManualRule.Target {
    .domain(CompactName(try #require(Name(text))))
  }

  @Test func additiveGroupsAddUpWhileTheirSchedulesHold() throws {
    try adopt()
    #expect([emma, ben, parent].map(blocked) == ["ads chat tiktok", "ads tiktok", "ads"])
    script.wait(milliseconds: 100 * 60_000)
    #expect(
      [emma, ben, parent].map(blocked) == [
        "ads chat games tiktok youtube", "ads games tiktok", "ads games",
      ])
    #expect(reply("www.google.de", for: emma).hasPrefix("forcesafesearch.google.com"))
  }

  @Test func aTTLEndsWhenAScheduleAPauseOrATimedRuleDoes() throws {
    let rule = ManualRule(
      .allow, .service("tiktok"), for: .device(tablet), expires: script.now + .minutes(30))
    try adopt(
      rules: [rule], pauses: [Pause(device: ClientMatcher(parent), until: script.now + .minutes(5))]
    )
    script.wait(milliseconds: 10_000)
    #expect(reply("youtube.com", for: emma) == "192.0.2.1 3590")
    #expect(reply("tiktok.com", for: emma) == "192.0.2.1 1790")
    #expect(reply("ads.net", for: parent) == "192.0.2.1 290")
    #expect(reply("youtube.com", for: .loopbackVersion4) == "192.0.2.1 86400")
    script.wait(milliseconds: 1_790_000)
    #expect(blocked(for: emma) == "ads chat tiktok")
  }

  @Test func theNarrowerScopeWinsEvenOverACloserDomain() throws {
    try adopt(rules: [
      ManualRule(.block, try domain("shop.net"), for: .device(tablet)),
      ManualRule(.allow, try domain("shop.net"), for: .group("kids")),
      ManualRule(.block, try domain("a.shop.net")),
      ManualRule(.block, try domain("shop.net"), for: .group("gone")),
    ])
    #expect(
      [emma, ben, parent].map { reply("a.shop.net", for: $0).hasPrefix("0.0.0.0") } == [
        true, false, true,
      ])
    #expect(!reply("shop.net", for: parent).hasPrefix("0.0.0.0"))
  }

  @Test func aPauseMayKeepSchedulesAndAlwaysKeepsSafeSearch() throws {
    script.wait(milliseconds: 70 * 60_000)
    let pause = Pause(keepsSchedules: true, until: script.now + .minutes(5))
    try adopt(pauses: [pause])
    #expect([emma, ben].map(blocked) == ["youtube", ""])
    #expect(reply("school.youtube.com", for: emma).hasPrefix("192.0.2.1"))
    let blocks = [
      ManualRule(.block, try domain("games.net"), for: .group("bedtime")),
      ManualRule(.block, try domain("ads.net")),
    ]
    try adopt(rules: blocks, pauses: [pause])
    #expect(blocked(for: emma) == "games youtube")
    let lifted = ManualRule(.block, try domain("games.net"), for: .device(tablet))
    try adopt(rules: blocks + [lifted], pauses: [pause])
    #expect(blocked(for: emma) == "games youtube")
    try adopt(
      rules: [ManualRule(.allow, .service("youtube"), for: .device(tablet))], pauses: [pause])
    #expect(blocked(for: emma) == "")
    try adopt(pauses: [Pause(device: tablet, until: pause.until), pause])
    #expect(blocked(for: emma) == "")
    #expect(reply("google.com", for: emma).hasPrefix("forcesafesearch"))
  }

  @Test func safeSearchEmptiesHTTPSAndLeavesMailAlone() throws {
    try adopt()
    #expect(reply("www.google.com", for: ben, type: .https) == "NOERROR")
    #expect(reply("www.google.com", for: ben, type: .aaaa).hasPrefix("forcesafesearch"))
    #expect(!script.first.names.contains("www.google.com"))
    _ = reply("google.com", for: ben, type: .mx)
    #expect(script.first.names.contains("google.com"))
    #expect(reply("www.bing.com", for: ben).hasPrefix("192.0.2.1"))
  }

  @Test func aQueryFromANewAddressWaitsForItsMAC() throws {
    var neighbourhood = Neighbourhood()
    neighbourhood.links = [try #require(IPNetwork("fd00::/64"))]
    try adopt(neighbourhood: neighbourhood)
    let address = try #require(IPAddress("fd00::77"))
    script.ask("tiktok.com", from: address)
    script.ask("chat.net", from: address)
    #expect(script.heard() == [] && script.solicited == [address])
    neighbourhood.hardwareAddresses[address] = HardwareAddress("aa:bb:cc:00:00:11")
    learn(neighbourhood)
    #expect(script.heard() == ["0.0.0.0 10 error 15", "0.0.0.0 10 error 15"])
  }

  @Test func anAddressWithoutAMACIsGivenUpOnAndAFloodIsBounded() throws {
    var neighbourhood = Neighbourhood()
    neighbourhood.links = [try #require(IPNetwork("10.1.0.0/16"))]
    try adopt(neighbourhood: neighbourhood)
    script.warm("shop.net")
    for host in 0..<257 {
      script.ask("shop.net", from: IPAddress(version4: 0x0A01_0000 + UInt32(host)))
    }
    #expect(script.heard().map { $0.hasPrefix("SERVFAIL") } == [true])
    script.wait(milliseconds: 1200)
    #expect(script.heard() == Array(repeating: "192.0.2.1 1", count: 256))
    let address = IPAddress(version4: 0x0A01_0000)
    for _ in 0..<7 {
      script.ask("shop.net", from: address)
      script.wait(milliseconds: 1200)
    }
    #expect(script.heard() == Array(repeating: "192.0.2.1 1", count: 7))
    #expect(reply("shop.net", for: address) == "192.0.2.1 1")
  }
}
