import Filtering
import Primitives
import Settings
import Testing

@Suite struct ListSyntaxTests {
  private static let probes = "a.test x.a.test xa.test a.testing b.test x.b.test"

  @Test(arguments: [
    ("a.test", ListFormat.names, "a.test x.a.test"),
    ("  A.Test.\t# why", .names, "a.test x.a.test"),
    ("a.test#why", .names, "a.test x.a.test"),
    ("\u{FEFF}a.test\u{A0}", .names, "a.test x.a.test"),
    ("\"a.test\"\nb.test,,", .names, "a.test x.a.test b.test x.b.test"),
    ("0.0.0.0\u{A0}a.test\u{A0}b.test", .hosts, "a.test b.test"),
    ("=a.test", .names, "a.test"),
    (".test", .names, "a.test x.a.test xa.test b.test x.b.test"),
    ("*.a.test", .wildcard, "a.test x.a.test"),
    ("a.*", .wildcard, "a.test x.a.test a.testing"),
    ("0.0.0.0 a.test\tb.test # x.b.test", .hosts, "a.test b.test"),
    ("::1 localhost a.test", .hosts, "a.test"),
    ("192.0.2.9 a.test#why", .hosts, "a.test"),
    ("||a.test^", .adblock, "a.test x.a.test"),
    ("||a.test^|", .adblock, "a.test x.a.test"),
    ("||a.test", .adblock, "a.test x.a.test a.testing"),
    ("|a.test^", .adblock, "a.test"),
    ("a.test^", .adblock, "a.test x.a.test xa.test"),
    ("a.test$important", .adblock, "a.test x.a.test"),
    (".a.test^", .adblock, "x.a.test"),
    ("||*.a.test^", .adblock, "x.a.test"),
    ("://a.test^", .adblock, "a.test"),
    ("://*.a.test^", .adblock, "x.a.test"),
    ("||x*.test^", .adblock, "x.a.test xa.test x.b.test"),
    ("/^X?a\\.test$/", .adblock, "a.test xa.test"),
    ("^x[_.-]", .regex, "x.a.test x.b.test"),
    ("(\\.|^)a\\.test$", .regex, "a.test x.a.test"),
    ("^[[:alpha:]]{2}\\.;querytype=A,MX", .regex, "xa.test"),
    ("^x;querytype=!A", .regex, ""),
    ("\\.test$;invert", .regex, "a.testing"),
    ("address=/a.test/b.test/#", .dnsmasq, "a.test x.a.test b.test x.b.test"),
    ("address=/a.test/", .dnsmasq, "a.test x.a.test"),
    ("address=/.a.test/0.0.0.0 # why", .dnsmasq, "a.test x.a.test"),
    ("local=/*.a.test/", .dnsmasq, "x.a.test"),
    ("server=/a.test/\nserver=/x.a.test/#", .dnsmasq, "a.test"),
    ("server:\n  local-zone: \"a.test.\" always_null", .unbound, "a.test x.a.test"),
    ("local-data: \"a.test. 60 IN A 0.0.0.0\"", .unbound, "a.test"),
    ("a.test CNAME .", .rpz, "a.test"),
    ("*.a.test 300 IN CNAME *. ; why", .rpz, "x.a.test"),
    (
      "*.test CNAME .\n*.b.test CNAME rpz-passthru.\nxa.test CNAME xa.test.", .rpz,
      "a.test x.a.test b.test"
    ),
    (
      "$TTL 1h\n@ SOA a. b. (\n 1 ; serial\n 2 3\n 4 5 )\n IN NS a.\nb.test A 192.0.2.9", .rpz,
      "b.test"
    ),
    (
      "$ORIGIN rpz.example.\na.test.rpz.example. CNAME .\n$ORIGIN b.test\nx CNAME .", .rpz,
      "a.test x.b.test"
    ),
  ])
  func aLineBlocksWhatItsSyntaxSays(text: String, format: ListFormat, blocked: String) throws {
    let sample = try SampleFilter(text)
    #expect(try sample.blocked(among: Self.probes) == blocked)
    #expect(sample.lists[0].format == format)
    #expect(sample.lists[0].examples == [])
  }

  @Test(arguments: [
    ("a.test##.ad", SkipReason.cosmetic), ("a.test,b.test#@#.ad", .cosmetic),
    ("a.test###ad[x]", .cosmetic), ("a.test#@##ad", .cosmetic),
    ("a.test#?#div:has(> a)", .cosmetic), ("a.test#$#body { color: red }", .cosmetic),
    ("a.test#%#//scriptlet('x')", .cosmetic), ("||a.test/ads.js", .path), ("||a.test/", .path),
    ("||a.test^*/ads", .path), ("https://a.test/ads", .path), ("||a.test:8080^", .path),
    ("/https?:\\/\\/a\\.test/", .path), ("||a.test^$third-party", .unknownModifier),
    ("||a.test^$important,script", .unknownModifier), ("/a/$domain=b.test", .unknownModifier),
    ("||a.test^$dnstype=NOPE", .badModifier), ("||a.test^$client=300.1.1.1", .badModifier),
    ("||a.test^$denyallow=", .badModifier), ("||a.test^$dnsrewrite=192.0.2.9", .untrusted),
    ("/(a/", .badExpression), ("/(*UTF)a/", .badExpression), ("127.0.0.1 localhost", .localName),
    ("fe80::1%lo0 ip6-localhost", .localName), ("0.0.0.0 0.0.0.0", .address),
    ("127.0.0.1", .localAddress), ("|10.*.5", .address), ("a..test", .badName),
    (String(repeating: "a", count: 64) + ".test", .badName), ("||", .notUnderstood),
    ("^", .tooWide), ("(ads|)", .tooWide), ("[ads]", .heading), (".", .badName),
    ("a.test b.test", .notUnderstood), ("a.test,2", .notUnderstood), ("\"domain\"", .heading),
    ("a\0.test", .notUnderstood), ("server=/a.test/192.0.2.9", .unsupported),
    ("local-zone: \"a.test\" nodefault", .unsupported), ("$INCLUDE /etc/passwd", .unsupported),
    ("32.9.2.0.192.rpz-nsip CNAME .", .unsupported), ("Forbidden", .heading), ("domain", .heading),
  ])
  func anUnusableLineIsCountedAndTheRestLoads(line: String, reason: SkipReason) throws {
    let sample = try SampleFilter("# list\n\(line)\nb.test")
    #expect(try sample.blocked(among: Self.probes) == "b.test x.b.test")
    #expect((sample.lists[0].rules, sample.lists[0].skipped) == (1, 1))
    #expect(sample.lists[0].examples.map(\.line) == [2])
    #expect(sample.lists[0].examples.map(\.reason) == [reason])
  }

  @Test func aBrowserListsPiecesOfURLsBlockNothing() throws {
    let list = try SampleFilter("[Adblock Plus 2.0]\n-a.\n_banner_\n.a.test.\n^ads^\n(a)\n##.ad")
      .lists[0]
    #expect((list.rules, list.skipped) == (0, 6))
  }

  @Test func unicodeNamesMatchTheirASCIIForms() throws {
    let sample = try SampleFilter("Bücher.test\n||*.рф^\n_x.straße.test\n||ad*.💩.test^")
    let names = "xn--bcher-kva.test a.xn--p1ai _x.xn--strae-oqa.test ads.xn--ls8h.test"
    #expect(try sample.blocked(among: names + " bucher.test") == names)
  }

  @Test func aDotInsideALabelIsNoBoundary() throws {
    let sample = try SampleFilter("a.test\n||b*.test^\n/(^|\\.)c\\.test$/")
    #expect(try sample.blocked(among: "x\\.a.test x\\.b.test x\\.c.test a\\.test") == "")
  }

  @Test(arguments: [(true, "a.test x.a.test b.test x.b.test"), (false, "a.test b.test")])
  func theSubdomainsSwitchCoversNamesAndHosts(subdomains: Bool, blocked: String) throws {
    let options = ListSource(source: "", subdomains: subdomains)
    #expect(
      try SampleFilter("a.test\n0.0.0.0 b.test", options: options).blocked(among: Self.probes)
        == blocked)
  }

  @Test func aStatedFormatSettlesWhatALineMeans() throws {
    let regex = try SampleFilter("a.test", options: ListSource(source: "", format: .regex))
    #expect(try regex.blocked(among: Self.probes) == "a.test x.a.test xa.test a.testing")
    let hosts = try SampleFilter(
      "a.test\n0.0.0.0 b.test", options: ListSource(source: "", format: .hosts))
    #expect(try hosts.blocked(among: Self.probes) == "b.test")
  }

  @Test(arguments: [
    "192.0.2.9 a.test", "address=/a.test/192.0.2.9", "local-data: 'a.test A 192.0.2.9'",
    "a.test A 192.0.2.9", "^a\\.;reply=192.0.2.9",
  ])
  func onlyATrustedListPointsANameAtAnAddress(line: String) throws {
    #expect(try SampleFilter(line).outcome("a.test") == "blocked")
    #expect(try SampleFilter(rules: line).outcome("a.test") == "NOERROR 192.0.2.9")
  }

  @Test func mangledLinesNeverTrapAndEveryIndexOpens() throws {
    let pieces = [
      "||", "|", "@@", "^", "*", ".", "$", "/", "\\", "#", "##", " ", ";", "=", "(", ")", "[", "\"",
      "a", "b.test", "é", "\u{301}", "\u{A0}", "\0", "0.0.0.0 ", "address=/", "local-zone:", "://",
      "local-data:", " CNAME ", " SOA ", "$ORIGIN ", "important", "badfilter", "dnsrewrite=", ",",
    ]
    var random = SeededRandom(seed: 1)
    let lines = (0..<3000).map { _ in
      (0...Int.random(in: 0..<6, using: &random)).compactMap { _ in
        pieces.randomElement(using: &random)
      }.joined()
    }
    let list = try SampleFilter(rules: lines.joined(separator: "\n")).lists[1]
    #expect(list.rules > 50 && list.skipped > 1000)
  }
}
