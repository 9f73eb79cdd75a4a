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
    #expect(plan.remarks == ["pinion keeps its upstreams: quad9, cloudflare."])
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
