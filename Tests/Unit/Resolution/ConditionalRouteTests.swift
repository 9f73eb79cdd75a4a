import Control
import DNSWire
import Filtering
import Forwarding
import Lists
import Platform
import Primitives
import Resolution
import Settings
import Testing

/// `first` answers 192.0.2.1, and `second`, which has the conditions, 192.0.2.2.
@Suite struct ConditionalRouteTests {
  private let script = Script()
  private let kid = IPAddress(version4: 0x0A00_000B)
  private let onVPN = "match_domains: [corp.net], when: {interface: 'tun*'}"

  private func adopt(
    _ second: String, first: String = "", tunnel index: UInt32? = nil, kids: String = "10.0.0.11",
    portal: Portal? = nil
  ) throws {
    var settings = try loadSettings(
      """
      state_dir: /dev/null/state
      blocking: {lists: []}
      groups:
        - {name: kids, clients: [\(kids)]}
        - {name: bedtime, additive: true, clients: [10.0.0.11], schedule: 01:00-02:00}
      upstreams:
        - {name: first, url: 'tls://9.9.9.9', \(first)}
        - {name: second, url: 'tls://9.9.9.9', \(second)}
      """)
    var network = HostNetwork()
    if let index { network.interfaces = [NetworkInterface(name: "tun0", index: index)] }
    settings.upstreams = network.upstreams(of: settings)
    let filter = try ListSet(inspecting: ListSettings(settings)).filter
    script.resolver.adopt(
      Policy(settings, filter: filter, portal: portal),
      upstreams: [script.first, script.second, script.router].map(\.upstream), at: script.now)
    script.settle()
  }

  private func reply(_ name: String, for client: IPAddress = .loopbackVersion4) -> String {
    script.ask(name, from: client)
    script.answer(script.first)
    script.answer(script.second)
    return script.heard().joined()
  }

  @Test func whenTheInterfaceGoesNeitherWaitingNorCachedNorStaleNamesGoOn() throws {
    try adopt(onVPN, tunnel: 4)
    #expect(reply("wiki.corp.net") == "192.0.2.2 300")
    script.ask("mail.corp.net")
    try adopt(onVPN)
    #expect(script.heard() == ["SERVFAIL error 22"])
    #expect(reply("wiki.corp.net") == "SERVFAIL error 22")
    script.wait(milliseconds: 400_000)
    #expect(reply("wiki.corp.net") == "SERVFAIL error 22")
    #expect(script.first.names.isEmpty)
  }

  @Test func answersEndWithTheirInterfaceEvenIfAnotherTakesItsName() throws {
    try adopt(onVPN, tunnel: 4)
    _ = reply("wiki.corp.net")
    try adopt(onVPN, tunnel: 5)
    _ = reply("wiki.corp.net")
    #expect(script.second.names == ["wiki.corp.net", "wiki.corp.net"])
  }

  @Test func otherwiseNextPassesOnEvenAWaitingQuery() throws {
    try adopt(onVPN + ", otherwise: next", tunnel: 4)
    script.ask("wiki.corp.net")
    try adopt(onVPN + ", otherwise: next")
    script.answer(script.first)
    #expect(script.heard() == ["192.0.2.1 300"])
  }

  @Test func oneUpstreamThatSaysFailIsEnough() throws {
    try adopt(onVPN + ", otherwise: next", first: onVPN)
    #expect(reply("wiki.corp.net") == "SERVFAIL error 22")
  }

  @Test func aPortalDoesNotGetTheNamesOfAnAbsentInterface() throws {
    let router = Endpoint(IPAddress(version4: 0xC0A8_0101), port: 53)
    try adopt(onVPN, portal: Portal(resolvers: [router], until: script.now + .seconds(60)))
    #expect(reply("wiki.corp.net") == "SERVFAIL error 22")
    #expect(script.router.names.isEmpty)
  }

  @Test func anUpstreamWhoseConditionsHoldReplacesThoseWithout() throws {
    try adopt("when: {interface: tun0}")
    #expect(reply("a.net") == "192.0.2.1 300")
    try adopt("when: {interface: tun0}", tunnel: 4)
    #expect(reply("a.net") == "192.0.2.2 300")
  }

  @Test func aGroupSharesNoQueryAndNoAnswerEvenWithTheSameServer() throws {
    try adopt("when: {group: kids}")
    script.ask("a.net")
    script.ask("a.net", from: kid)
    script.answer(script.first)
    #expect(script.heard() == ["192.0.2.1 300"])
    script.answer(script.second)
    #expect(script.heard() == ["192.0.2.2 300"])
    try adopt("when: {group: kids}")
    #expect(reply("a.net", for: kid) == "192.0.2.2 300" && reply("a.net") == "192.0.2.1 300")
    #expect(script.first.names.count == 1 && script.second.names.count == 1)
  }

  @Test func aWaitingClientThatJoinsAGroupDoesNotGetTheGeneralAnswer() throws {
    try adopt("when: {group: kids}", kids: "10.0.0.99")
    script.ask("a.net", from: kid)
    try adopt("when: {group: kids}")
    script.answer(script.first)
    script.answer(script.second)
    #expect(script.heard() == ["192.0.2.2 300"])
  }

  @Test func aGroupsUpstreamBeatsOneForTheNetwork() throws {
    try adopt("when: {group: kids}", first: "when: {interface: tun0}", tunnel: 4)
    #expect(reply("a.net", for: kid) == "192.0.2.2 300" && script.first.names.isEmpty)
  }

  @Test func aScheduledAdditiveGroupHasItsUpstreamOnlyInItsHours() throws {
    try adopt("match_domains: [games.net], when: {group: bedtime}, otherwise: next")
    #expect(reply("games.net", for: kid) == "192.0.2.1 300")
    script.wait(milliseconds: 3_600_000)
    #expect(reply("games.net", for: kid) == "192.0.2.2 300")
    #expect(reply("games.net") == "192.0.2.1 300")
  }

  @Test func aPacerLetsABurstThroughAndThenSpacesEvents() {
    var pacer = Pacer(burst: 3, spacing: .seconds(1))
    var now = script.now
    let delays = (0..<5).map { _ in
      now = pacer.next(from: now)
      pacer.record(at: now)
      return (now - script.now).wholeSeconds
    }
    #expect(delays == [0, 0, 0, 1, 2])
  }
}
