import DNSWire
import Filtering
import Primitives
import Settings
import Testing

@Suite struct PrecedenceTests {
  /// A rule as data, so that the model below shares no parsing with the filter.
  private struct ModelRule: Hashable {
    enum Shape: CaseIterable { case bare, hosts, anchored, exact, below, wildcard, expression }

    var shape: Shape
    var name: String
    var isException = false
    var isImportant = false
    var onlyAAAA = false
    var spared: String?
    var address: Int?
    var isBadFilter = false

    init(using random: inout SeededRandom, mayRewrite: Bool) {
      func chance(_ odds: Int) -> Bool { Int.random(in: 0..<odds, using: &random) == 0 }
      shape = Shape.allCases.randomElement(using: &random) ?? .bare
      name = PrecedenceTests.name(labels: 1...2, using: &random)
      guard shape != .bare && shape != .hosts else { return }
      isException = chance(3)
      isImportant = chance(4)
      onlyAAAA = chance(6)
      if chance(6) { spared = PrecedenceTests.name(labels: 1...2, using: &random) }
      if mayRewrite && chance(6) { address = .random(in: 1...2, using: &random) }
    }

    var text: String {
      let pattern =
        switch shape {
        case .bare: name
        case .hosts: "0.0.0.0 \(name)"
        case .anchored: "||\(name)^"
        case .exact: "|\(name)^"
        case .below: "||*.\(name)^"
        case .wildcard: "||a*\(name)^"
        case .expression: "/^b+\\.\(name.replacing(".", with: "\\."))$/"
        }
      let modifiers = [
        isBadFilter ? "badfilter" : nil, isImportant ? "important" : nil,
        onlyAAAA ? "dnstype=AAAA" : nil, spared.map { "denyallow=\($0)" },
        address.map { "dnsrewrite=192.0.2.\($0)" },
      ].compactMap { $0 }
      return (isException ? "@@" : "") + pattern
        + (modifiers.isEmpty ? "" : "$" + modifiers.joined(separator: ","))
    }

    func matches(_ asked: String, type: RecordType) -> Bool {
      if onlyAAAA && type != .aaaa { return false }
      if let spared, ".\(asked)".hasSuffix(".\(spared)") { return false }
      switch shape {
      case .bare, .anchored: return ".\(asked)".hasSuffix(".\(name)")
      case .hosts, .exact: return asked == name
      case .below: return asked.hasSuffix(".\(name)")
      case .wildcard:
        return asked.hasSuffix(name)
          && asked.dropLast(name.count).split(separator: ".").contains { $0.hasPrefix("a") }
      case .expression: return asked == "b.\(name)" || asked == "bb.\(name)"
      }
    }
  }

  private static func name(labels: ClosedRange<Int>, using random: inout SeededRandom) -> String {
    (0..<Int.random(in: labels, using: &random)).compactMap { _ in
      ["a", "b", "ab", "bb"].randomElement(using: &random)
    }.joined(separator: ".") + ".test"
  }

  /// `tiers` holds the inline rules, the allowlist and the lists.
  private static func naiveOutcome(_ asked: String, type: RecordType, tiers: [[ModelRule]])
    -> String
  {
    var removed: Set<ModelRule> = []
    var turnedOff: Set<Int> = []
    for (tier, rules) in tiers.enumerated() {
      for var rule in rules where rule.isBadFilter {
        rule.isBadFilter = false
        removed.insert(rule)
      }
      let found = rules.filter {
        !$0.isBadFilter && !removed.contains($0) && $0.matches(asked, type: type)
      }
      if tier == 1 && !found.isEmpty { return "allowed" }
      let exceptions = found.filter(\.isException)
      let rewrites = found.filter { rule in
        !exceptions.contains { $0.address == rule.address && ($0.isImportant || !rule.isImportant) }
      }
      let addresses = Set(rewrites.compactMap(\.address)).subtracting(turnedOff).sorted()
      turnedOff.formUnion(exceptions.compactMap(\.address))
      if !addresses.isEmpty { return "NOERROR" + addresses.map { " 192.0.2.\($0)" }.joined() }
      for (isImportant, isException) in [
        (true, true), (true, false), (false, true), (false, false),
      ]
      where found.contains(where: {
        $0.address == nil && $0.isImportant == isImportant && $0.isException == isException
      }) { return isException ? "allowed" : "blocked" }
    }
    return "unmatched"
  }

  @Test(arguments: 0..<40 as Range<UInt64>) func verdictsAgreeWithANaiveModel(seed: UInt64) throws {
    var random = SeededRandom(seed: seed)
    var sources = [4, 2, 14, 14].enumerated().map { number, count in
      (0..<count).map { _ in ModelRule(using: &random, mayRewrite: number != 1) }
    }
    for var rule in sources.joined().shuffled(using: &random).prefix(6)
    where rule.shape != .bare && rule.shape != .hosts && rule.address == nil {
      rule.isBadFilter = true
      sources[.random(in: 0..<4, using: &random)].append(rule)
    }
    let texts = sources.map { $0.map(\.text).joined(separator: "\n") }
    let sample = try SampleFilter(
      texts[2], texts[3], allowing: texts[1], rules: texts[0],
      options: ListSource(source: "", trusted: true))
    let matcher = Matcher(sample.filter)
    let client = ClientIdentity(address: .loopbackVersion4)
    for _ in 0..<40 {
      let asked = Self.name(labels: 1...3, using: &random)
      let type: RecordType = Bool.random(using: &random) ? .a : .aaaa
      let name = try #require(Name(asked))
      let verdict = matcher.verdict(for: name, type: type, groups: GroupSet(), client: client)
      let tiers = [sources[0], sources[1], sources[2] + sources[3]]
      #expect(
        verdict.outcome == Self.naiveOutcome(asked, type: type, tiers: tiers), "\(asked) \(texts)")
      #expect(
        sample.filter.explain(name, type: type, groups: GroupSet(), client: client).verdict
          == verdict)
    }
  }

  @Test func clientsNarrowARule() throws {
    let sample = try SampleFilter("||a.test^$client=192.0.2.0/24|~192.0.2.7\n$client=fd00::1")
    #expect(try sample.outcome("a.test", from: "192.0.2.1") == "blocked")
    #expect(try sample.outcome("a.test", from: "192.0.2.7") == "unmatched")
    #expect(try sample.outcome("a.test", from: "198.51.100.1") == "unmatched")
    #expect(try sample.outcome("b.test", from: "fd00::1") == "blocked")
    #expect(!sample.filter.needsLookUp)
    #expect(try SampleFilter("||a.test^$client=aa:bb:cc:dd:ee:ff").filter.needsLookUp)
  }

  @Test(arguments: [
    ("REFUSED", "REFUSED"), ("NOERROR;;", "NOERROR"), ("b.test", "NOERROR b.test."),
    ("NOERROR;MX;10 b.test", "NOERROR 10 b.test."), ("NOERROR;TXT;a\\,b", "NOERROR \"a,b\""),
    ("fd00::1\n|a.test^$dnsrewrite=192.0.2.9", "NOERROR 192.0.2.9 fd00::1"),
    ("192.0.2.9\n|a.test^$dnsrewrite=b.test", "NOERROR b.test."),
    ("b.test\n|a.test^$dnsrewrite=NXDOMAIN", "NXDOMAIN"),
    ("192.0.2.9\n@@||a.test^$dnsrewrite", "unmatched"),
    ("192.0.2.9,important\n@@||a.test^$dnsrewrite", "NOERROR 192.0.2.9"),
    ("192.0.2.9,important\n@@||a.test^$dnsrewrite,important", "unmatched"),
    ("REFUSED;A;", "REFUSED"), ("nas", "NOERROR nas."),
    ("NOERROR;HTTPS;1 . alpn=h2\\,h3 port=8443", "NOERROR 1 . alpn=h2,h3 port=8443"),
  ])
  func rewrites(value: String, outcome: String) throws {
    #expect(try SampleFilter(rules: "||a.test^$dnsrewrite=\(value)").outcome("a.test") == outcome)
  }

  @Test func anExplanationNamesTheLosersAndTheirLines() throws {
    let text = "# list\n0.0.0.0 b.test x.a.test\n@@||A.test^\n||x*.test^$important\n"
    let filter = try SampleFilter(text).filter
    let name = try #require(Name("x.a.test"))
    let explained = filter.explain(
      name, type: .a, groups: GroupSet(), client: .init(address: .loopbackVersion4))
    let matches = [try #require(explained.verdict.match)] + explained.beaten
    #expect(
      matches.map { filter.text(of: $0, for: name) } == [
        "||x*.test^$important", "@@||a.test^", "x.a.test",
      ])
    let origins = try filter.origins(
      of: matches, for: name, in: MemoryStore(Array(text.utf8)), options: ListSource(source: ""))
    #expect(matches.map { origins[$0]?.line } == [4, 3, 2])
    #expect(origins[matches[1]]?.text == "@@||A.test^")
  }

  @Test func aRuleIsUniqueUnlessAnotherListHasItInAnySyntax() throws {
    let filter = try SampleFilter("a.test\nb.test\n@@||c.test^\n/x/\n/y/", "||a.test^\nc.test\n/x/")
      .filter
    #expect(try filter.uniqueRules().prefix(2) == [3, 1])
  }
}
