import DNSWire
import Filtering
import Primitives
import Settings
import Testing

@Suite struct AdblockDialectTests {
  private static let probes = "tea.shop shop.test myshop.test a.shop.test my-ad-x.test shop.testing"
  private static let containing = "shop.test myshop.test a.shop.test shop.testing"

  @Test(arguments: [
    ("shop.", "tea.shop"), ("shop\n||z.test^", "tea.shop"),
    ("! Title: x\n||z.test^\n*.shop", "tea.shop"),
    ("! Title: x\n||z.test^\nshop.", containing), ("[Adblock Plus]\nshop.", containing),
    ("||z.test^\nshop.", containing), ("shop.\n@@||z.test^", containing),
    ("! Title: x\n||z.test^\n*shop.", containing), ("! Title: x\n||z.test^\n.shop.", "a.shop.test"),
    ("! Title: x\n||z.test^\n-ad-", "my-ad-x.test"), ("[Adblock Plus]\n-ad-\n/shop.", ""),
    ("! Title: x\n||z.test^\n/shop.", "shop.test shop.testing"),
    ("://shop.", "shop.test shop.testing"),
    ("://shop.test", "shop.test shop.testing"), ("://*.shop.test", "a.shop.test"),
    ("||z.test^\nhttp://shop.test", "shop.test"),
    ("ru.\nshop.\n@@||z.test^", "tea.shop"),
    ("! Title: x\nshop\nshop.test.", "tea.shop shop.test a.shop.test"),
    ("||z.test^\nshop.test.", "shop.test a.shop.test"),
  ])
  func aLineWithoutAnchorsIsReadAsItsListMeansIt(text: String, blocked: String) throws {
    #expect(try SampleFilter(text).blocked(among: Self.probes) == blocked)
  }

  @Test(arguments: [
    ("shop", SkipReason.loneWord), (".shop", .loneWord), ("---", .loneWord), ("p.", .tooWide),
    ("ad.", .tooWide),
    ("*.", .badName), ("|http://*", .path), ("://", .path), ("//shop.test", .path),
    ("||shop.test^$dnsrewrite=NXDOMIAN", .badResponseCode),
    ("||shop.test^$dnsrewrite=nxdomian", .badResponseCode),
    ("||shop.test^$dnsrewrite=NOEROR;A;192.0.2.1", .badResponseCode),
    ("||shop.test^$dnsrewrite=NOERROR;HTTPS;1 . port=x", .badModifier),
    ("||shop.test^$client=''", .badModifier), ("||shop.test^$client='Mary", .badModifier),
  ])
  func aSlipBlocksNothingAndIsExplained(line: String, reason: SkipReason) throws {
    let options = ListSource(source: "", trusted: true)
    let list = try SampleFilter("! Title: x\n||a.test^\n\(line)", options: options).lists[0]
    #expect(list.rules == 1 && list.examples.map(\.reason) == [reason])
  }

  @Test(arguments: [
    (#"||a.test^$client='Frank\'s laptop'"#, "unmatched"),
    (#"a.test^$client="Mary\, John (2)"|192.0.2.1"#, "blocked"),
    (#"||a.test^$client=~'a\|b c',important"#, "blocked"),
    (#"*$client=Living room"#, "unmatched"),
  ])
  func aClientsNameMayHaveSpacesAndEscapes(line: String, outcome: String) throws {
    let sample = try SampleFilter(line)
    #expect(sample.lists[0].rules == 1 && sample.lists[0].format == .adblock)
    #expect(try sample.outcome("a.test") == outcome)
  }

  @Test(arguments: [
    ("||a.test^", false), ("||a.test^$dnstype=AAAA", true), ("||a.test^$client=192.0.2.1", false),
    ("||a.test^\n@@||a.test^$dnstype=A", true),
    ("||a.test^$important\n@@||a.test^$dnstype=A", false),
    ("||a.test^\n@@||a.test^$dnstype=A,client=192.0.2.2", false),
    ("||a.test^\n||a.test^$dnstype=A,dnsrewrite=192.0.2.9", true),
  ])
  func aBlockKnowsWhetherTheNameExistsForOtherTypes(rules: String, depends: Bool) throws {
    let sample = try SampleFilter(rules: rules)
    let match = try #require(try sample.verdict("a.test", .aaaa).match)
    let matcher = Matcher(sample.filter)
    let client = ClientIdentity(address: try #require(IPAddress("192.0.2.1")))
    _ = matcher.verdict(
      for: try #require(Name("a.test")), type: .aaaa, groups: GroupSet(), client: client)
    #expect((matcher.typeDependence != .none) == depends)
    let text = sample.filter.text(of: match, for: try #require(Name("a.test")))
    #expect(text == rules.fields("\n").first.map(String.init))
  }
}
