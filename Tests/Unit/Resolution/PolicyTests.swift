import DNSWire
import Filtering
import Forwarding
import Primitives
import Settings
import Testing

@testable import Resolution

@Suite struct PolicyTests {
  private let now = Instant(sinceBoot: .zero)

  private func name(_ text: String) throws -> Name { try #require(Name(text)) }

  private func policy(matching first: String, and second: String = "other.test") throws -> Policy {
    Policy(
      try loadSettings(
        """
        upstreams:
          - {name: one, url: "tls://10.0.0.1", match_domains: [\(first)]}
          - {name: two, url: "tls://10.0.0.2", match_domains: [\(second)]}
        """))
  }

  @Test func domainsWithTheSameUpstreamsShareARouteButNotWithTheRoot() throws {
    let routing = try policy(matching: "long.test, '', a.test, b.test", and: "b.test").routing
    #expect(routing.routes.map(\.domain.description) == ["a.test", ".", "b.test"])
    #expect(routing.routes.map(\.upstreams) == [["one"], ["one"], ["one", "two"]])
    let names = try ["x.long.test", "a.test", "example.net", "x.b.test"].map(name)
    #expect(names.map { routing.route(matching: $0, for: GroupSet(), at: now) } == [0, 0, 1, 2])
    #expect(
      names.map { routing.matchDomain(of: $0, for: GroupSet())?.description } == [
        "long.test", "a.test", nil, "b.test",
      ])
  }

  /// The cache is purged only when the routes differ.
  @Test func routesDifferWhenAnyOfTheirDomainsDoes() throws {
    #expect(
      try policy(matching: "a.test, long.test").routing.routes
        != policy(matching: "a.test").routing.routes)
  }

  @Test func theCacheScopeIsTheDigestThatSnapshotsHold() throws {
    let route = try policy(matching: "a.test", and: "a.test").routing.routes[0]
    let text = Array("tls://10.0.0.1 []\ntls://10.0.0.2 []".utf8)
    let digest = SeededHash(seed: 0)(text.span)
    #expect(route.cacheScope == digest)
  }

  @Test func tablesAreBuiltAgainOnlyWhenTheirSettingsChange() throws {
    var settings = try loadSettings("records: [nas.lan A 10.0.0.5]")
    let first = Policy(settings)
    let paused = Policy(settings, after: first)
    #expect(paused.zone === first.zone && paused.routing === first.routing)
    let portal = Policy(settings, portal: Portal(resolvers: [], until: now), after: first)
    #expect(portal.zone === first.zone && portal.routing !== first.routing)
    settings.records = []
    #expect(try Policy(settings, after: first).zone.records(for: name("nas.lan")) == nil)
    settings.upstreams[0].matchDomains = [CompactName(try name("lan"))]
    let routed = Policy(settings, after: first)
    let probe = try #require(routed.loopProbe.record(below: name("lan")))
    #expect(routed.routing.routes.count == 2 && routed.zone.records(for: probe.owner.name) != nil)
  }

  @Test func aZoneKeepsItsOrderDropsRepeatsAndAddsPointers() throws {
    let texts = [
      "a.lan A 10.0.0.2", "*.a.lan A 10.0.0.3", "b.lan A 10.0.0.2", "a.lan 5 A 10.0.0.1",
      "a.lan 9 A 10.0.0.2", "1.0.0.10.in-addr.arpa PTR c.lan",
    ]
    let zone = LocalZone(try texts.map(LocalRecord.init(parsing:)))
    func found(_ text: String) throws -> [String]? {
      let asked = try name(text)
      return zone.records(for: asked)?.map { $0.text(for: asked) }
    }
    #expect(try found("a.lan") == [texts[0], texts[3]])
    #expect(try found("x.y.a.lan") == [texts[1]])
    #expect(try found("x.b.lan") == nil)
    #expect(try found("2.0.0.10.in-addr.arpa") == ["2.0.0.10.in-addr.arpa PTR a.lan."])
    #expect(try found("1.0.0.10.in-addr.arpa") == ["1.0.0.10.in-addr.arpa PTR c.lan."])
    #expect(try zone.hasRecords(below: name("10.in-addr.arpa")))
    #expect(try !zone.hasRecords(below: name("1.10.in-addr.arpa")))
  }
}
