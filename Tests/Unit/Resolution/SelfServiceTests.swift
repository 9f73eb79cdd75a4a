import DNSWire
import Filtering
import Lists
import Primitives
import Resolution
import Settings
import Testing

/// Self-service rules on a scripted clock, which starts on Monday at 00:00. Bedtime is at 00:30.
@Suite struct SelfServiceTests {
  private let script = Script()
  private let emma = IPAddress(version4: 0x0A00_000B)
  private let ben = IPAddress(version4: 0x0A00_000C)

  private func adopt(allowing names: [String], besides others: [ManualRule] = []) throws {
    let settings = try loadSettings(
      """
      state_dir: /dev/null/state
      blocking:
        lists: []
        rules: [ads.net, tracker.net, games.net, tiktok.com, www.google.com, 0.0.0.0 hosts.net]
        addresses: [203.0.113.0/24]
        self_service: ask
      groups:
        - {name: kids, clients: [10.0.0.11], services: [tiktok], safe_search: [google], self_service: allow}
        - {name: guests, clients: [10.0.0.12]}
        - {name: bedtime, additive: true, clients: [10.0.0.0/24], schedule: 00:30-02:00, rules: [play.games.net]}
        - {name: night, additive: true, clients: [10.0.0.0/24], schedule: 01:30-02:00, self_service: off}
      """)
    let filter = try ListSet(inspecting: ListSettings(settings)).filter
    let own = try names.map {
      ManualRule(
        selfServiceFor: CompactName(try #require(Name($0))), device: ClientMatcher(emma),
        expires: script.now + .hours(1))
    }
    script.adopt(
      settings, routes: [".": [script.first]], filter: filter,
      overrides: Overrides(rules: others + own, filter: filter))
  }

  private var check: SelfServiceCheck {
    SelfServiceCheck(script.resolver.policy, devices: .empty, host: script, at: script.now)
  }

  private func isBlocked(_ name: String, for client: IPAddress? = nil, via alias: String? = nil)
    -> Bool
  {
    script.ask(name, from: client ?? emma)
    script.answer(script.first, ttl: 86400) { response in
      guard let alias else { return }
      response.answers = [
        MessageBuilder.record(.cname, ttl: 300, MessageBuilder.labels(alias)),
        MessageBuilder.record(.a, owner: alias, ttl: 300, [192, 0, 2, 1]),
      ]
    }
    return script.takeReplies().first?.answers.last.map { "\($0.data)" } != "192.0.2.1"
  }

  private func obstacle(_ name: String) throws -> SelfServiceObstacle? {
    check.obstacle(to: Question(try #require(Name(name)), .a), from: ClientIdentity(address: emma))
  }

  @Test func aRuleIsForOneNameOneDeviceAndOneHour() throws {
    try adopt(allowing: ["ads.net", "hosts.net"])
    #expect(!isBlocked("ads.net") && !isBlocked("hosts.net"))
    #expect(isBlocked("www.ads.net") && isBlocked("ads.net", for: ben))
    script.wait(milliseconds: 59 * 60_000)
    script.ask("ads.net", from: emma)
    #expect(script.heard() == ["192.0.2.1 60"])
    script.wait(milliseconds: 60_000)
    #expect(isBlocked("ads.net"))
  }

  @Test func aServiceHoldsThoughAListHasTheNameToo() throws {
    try adopt(allowing: ["tiktok.com"])
    #expect(isBlocked("tiktok.com"))
    #expect(try obstacle("tiktok.com") == .service)
  }

  @Test func bedtimeClosesANameThatWasAllowedBefore() throws {
    try adopt(allowing: ["play.games.net", "ads.net"])
    #expect(!isBlocked("play.games.net"))
    script.wait(milliseconds: 30 * 60_000)
    #expect(isBlocked("play.games.net") && !isBlocked("ads.net"))
    #expect(try obstacle("play.games.net") == .schedule && obstacle("ads.net") == nil)
  }

  @Test func aWiderManualBlockWins() throws {
    try adopt(allowing: ["a.ads.net"], besides: [ManualRule(.block, try #require(Name("ads.net")))])
    #expect(isBlocked("a.ads.net"))
    #expect(try obstacle("a.ads.net") == .manualBlock)
  }

  @Test func inAChainOnlyListsAreLifted() throws {
    try adopt(
      allowing: ["a.shop", "b.shop", "c.shop", "d.shop"],
      besides: [ManualRule(.block, try #require(Name("chat.net")))])
    script.wait(milliseconds: 30 * 60_000)
    #expect(!isBlocked("a.shop", via: "tracker.net") && isBlocked("tracker.net"))
    #expect(isBlocked("b.shop", via: "www.tiktok.com"))
    #expect(isBlocked("c.shop", via: "play.games.net"))
    #expect(isBlocked("d.shop", via: "chat.net"))
  }

  @Test func safeSearchAndAddressRulesStay() throws {
    try adopt(allowing: ["www.google.com", "ads.net"])
    script.ask("www.google.com", from: emma)
    script.answer(script.first)
    #expect(script.heard().joined().hasPrefix("forcesafesearch.google.com"))
    script.ask("ads.net", from: emma)
    script.answer(script.first) {
      $0.answers = [MessageBuilder.record(.a, ttl: 9, [203, 0, 113, 5])]
    }
    #expect(script.heard().joined().hasPrefix("0.0.0.0"))
  }

  @Test func theStrictestGroupInForceDecides() throws {
    try adopt(allowing: [])
    let clients = [emma, ben, IPAddress(version4: 0x0A00_000D)].map { ClientIdentity(address: $0) }
    #expect(clients.map(check.mode) == [.allow, .off, .ask])
    script.wait(milliseconds: 30 * 60_000)
    #expect(clients.map(check.mode) == [.allow, .off, .ask])
    script.wait(milliseconds: 60 * 60_000)
    #expect(clients.map(check.mode) == [.off, .off, .off])
  }
}
