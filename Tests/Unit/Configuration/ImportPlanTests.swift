import Configuration
import Primitives
import Settings
import Testing

@Suite struct ImportPlanTests {
  private func importing(_ yaml: String, into file: String = "") throws -> (ImportPlan, Settings) {
    let basis = EditedSettings(file: try loadSettings(file))
    let imported = try loadSettings(yaml)
    let time = Timestamp(seconds: 0)
    let plan = try ImportPlan(adding: imported, to: basis, at: time)
    return (plan, try basis.replacingEdits(with: plan.edits(at: time, origin: "")).settings)
  }

  @Test func presetsTakeThePlaceOfTheDefaultUpstreams() throws {
    let (plan, result) = try importing(
      "upstreams: [cloudflare-family, 'nextdns-dot:abc123', 'https://doh.example/key']")
    #expect(result.upstreams.map(\.name) == ["cloudflare-family", "nextdns-dot"])
    #expect(result.upstreams[1].url.host == "abc123.dns.nextdns.io")
    #expect(plan.omissions.count == 1)
    #expect(plan.omissions.first?.hasPrefix("the upstream https://doh.example:") == true)
  }

  @Test func oneOfTheDefaultUpstreamsCanCarryOverAlone() throws {
    let (plan, result) = try importing("upstreams: quad9")
    #expect(result.upstreams.map(\.name) == ["quad9"])
    #expect(plan.carried.map(\.names) == [["quad9"]])
  }

  @Test func theDefaultUpstreamsStayIfNoneCanTakeTheirPlace() throws {
    let (plan, result) = try importing("upstreams: udp://127.0.0.1:5335")
    #expect(result.upstreams == Settings().upstreams)
    #expect(plan.warnings.first?.hasSuffix("queries go to pinion's: quad9, cloudflare.") == true)
  }

  @Test func theDefaultUpstreamsStayIfTheirReplacementIsRefusedLate() throws {
    let imported = try loadSettings(
      "upstreams: [{url: 'udp://10.0.0.1', match_domains: [lan]}, google]")
    let time = Timestamp(seconds: 0)
    let resting = Edit(Edit.Key(.upstreams, "google"), value: ["url": "?"], time: time, origin: "")
    let basis = EditedSettings(file: Settings(), edits: [resting])
    let plan = try ImportPlan(adding: imported, to: basis, at: time)
    let result = try basis.replacingEdits(with: plan.edits(at: time, origin: "")).settings
    #expect(result.upstreams.filter(\.isGeneral) == Settings().upstreams)
    #expect(plan.warnings.count == 1)
  }

  private func children(upstream: String) -> String {
    """
    groups: [{name: Children, clients: [10.0.0.2]}]
    upstreams: [quad9, cloudflare, {url: '\(upstream)', when: {group: Children}}]
    """
  }

  @Test(arguments: ["", "upstreams: google", "upstreams: adguard-family"])
  func aGroupKeepsItsUpstreamAndOtherClientsTheirs(file: String) throws {
    let yaml = children(upstream: "adguard-family")
    let (plan, result) = try importing(yaml, into: file)
    #expect(try Array(result.upstreams.dropLast()) == loadSettings(file).upstreams)
    #expect(result.upstreams.last?.when == RouteConditions(group: "Children"))
    #expect(plan.carried.last?.names == ["adguard-family (group \"Children\")"])
    #expect(plan.warnings.isEmpty)
    #expect(try importing(yaml, into: result.yaml).0.carried.isEmpty)
  }

  @Test func aGroupsUpstreamDoesNotReplaceTheDefaults() throws {
    let (_, result) = try importing(
      """
      groups: [{name: Children, clients: [10.0.0.2]}]
      upstreams: ['tls://dot.example', {url: adguard-family, when: {group: Children}}]
      """)
    #expect(result.upstreams.map(\.name) == ["quad9", "cloudflare", "adguard-family"])
  }

  @Test(arguments: [
    ("tls://filter.example", ""),
    ("adguard-family", "groups: [{name: Children, clients: [10.0.0.9]}]"),
  ])
  func aGroupThatLosesItsUpstreamGetsAWarning(upstream: String, file: String) throws {
    let (plan, result) = try importing(children(upstream: upstream), into: file)
    #expect(result.upstreams == Settings().upstreams)
    #expect(plan.warnings.first?.hasPrefix("the upstream of the group \"Children\"") == true)
    #expect(plan.omissions.last?.hasPrefix("the upstream ") == true)
  }

  @Test(arguments: [
    "{proxy: 'socks5://127.0.0.1:9050', upstreams: google}",
    "upstreams: [google, {url: quad9-dot, proxy: 'socks5://127.0.0.1:9050'}]",
  ])
  func aProxyIsLeftOutWithAWarning(yaml: String) throws {
    let (plan, result) = try importing(yaml)
    #expect(result.upstreams.map(result.proxy(for:)) == [nil])
    #expect(plan.omissions.count == 1)
    #expect(plan.warnings.first?.hasPrefix("the proxy is not carried over") == true)
  }

  @Test func theNetworksResolverCarriesOverForLocalNames() throws {
    let (plan, result) = try importing(
      "upstreams: [quad9, cloudflare, {url: network, match_domains: [lan, house.example]}]")
    #expect(result.upstreams.last?.usesNetworkResolver == true)
    #expect(plan.carried.map(\.names) == [["the network's resolver for lan"]])
    #expect(plan.omissions.count == 1)
  }

  @Test func aGroupThatEscapesPinionsRulesIsNamed() throws {
    let (plan, _) = try importing(
      """
      groups:
        - {name: Guests, clients: [10.0.0.2], services: []}
        - {name: Others, clients: [10.0.0.3], services: [tiktok, roblox]}
        - {name: Added, clients: [10.0.0.4], services: [roblox], additive: true}
      """, into: "blocking: {services: [tiktok]}")
    #expect(plan.remarks.first?.hasPrefix("The devices in \"Guests\" get") == true)
  }

  @Test func whatWasChosenStays() throws {
    let (plan, result) = try importing(
      "{upstreams: google, blocking: {response: nxdomain, ttl: 1m}}",
      into: "{upstreams: quad9, blocking: {response: refused}}")
    #expect(result.upstreams.map(\.name) == ["quad9"])
    #expect(result.blocking.response == .refused)
    #expect(result.blocking.ttl == .minutes(1))
    #expect(plan.omissions.count == 2)
  }

  @Test(arguments: ["/etc/list.txt", "'http://[fe80::1]/list'"])
  func aGroupWithAListThatEditsRefuseIsLeftOutWholeAndNamed(source: String) throws {
    let (plan, result) = try importing(
      """
      blocking: {rules: [all.example]}
      groups: [{name: Children, clients: [10.0.0.2], rules: [chat.example], lists: [\(source)]}]
      """)
    #expect(result.groups.isEmpty)
    #expect(result.blocking.sources.rules == ["all.example"])
    #expect(plan.carried.map(\.topic) == ["rules"])
    #expect(plan.omissions.first?.hasPrefix("the group \"Children\"") == true)
  }

  @Test func keysThatOnlyTheFileHoldsAreNamed() throws {
    let (plan, result) = try importing("allow_clients: 10.1.0.0/24")
    #expect(result.allowClients == Settings().allowClients)
    #expect(plan.omissions.first?.hasPrefix("who may ask (allow_clients)") == true)
  }
}
