import DNSSEC
import DNSWire
import FuzzTargets
import Primitives
import Settings
import Testing

struct ValidatorTests {
  let script: ScriptedValidator
  let www = "www.nsec.test"

  init() throws { script = try ScriptedValidator() }

  @Test(arguments: ["nsec.test", "nsec3.test"])
  func honestAnswersAreSecure(zone: String) throws {
    let labels = [
      "www", "nothing", "x.y.zzz", "ent", "x.wild", "x.y.wild", "*.wild", "x.host.wild", "alias",
      "www.tree", "nothing.tree", "child", "www.child",
    ]
    for label in labels {
      for type in [RecordType.a, .txt, .ds] {
        #expect(try script.verdict("\(label).\(zone)", type) == "secure", "\(label) \(type)")
      }
    }
    #expect(try script.verdict("plain.\(zone)", .ds) == "secure")
    #expect(try script.verdict(".", .ds) == "secure")
  }

  @Test func whatCannotBeProvenIsInsecure() throws {
    let names = [
      "www.plain.test", "alias.plain.test", "www.child.plain.test", "nothing.plain.nsec3.test",
      "www.plain.optout.test", "nothing.optout.test", "x.wild.optout.test", "nothing.costly.test",
    ]
    for name in names { #expect(try script.verdict(name) == "insecure", "\(name)") }
    for name in ["www.optout.test", "www.costly.test", "www.child.costly.test"] {
      #expect(try script.verdict(name) == "secure", "\(name)")
    }
  }

  @Test(arguments: [ResponseCode.noError, .nameError])
  func aCompactDenialIsSecure(code: ResponseCode) throws {
    let name = "nothing.nsec.test"
    let record =
      CompactName(text: "\\000.\(name)").bytes + SignedZone.bitmap([.rrsig, .nsec, .nxname])
    let nsec = RRset(CompactName(text: name), .nsec, ttl: 300, records: [record])
    script.serve(name, .a, UpstreamReply(code, authorities: [script.zones[name].key.sign(nsec)]))
    #expect(try script.verdict(name) == "secure")
  }

  @Test func namesInRecordsAreSignedInLowerCaseAndServedAsTheyCame() throws {
    script.edit("alias.nsec.test", .cname) {
      $0.answers[0].records = [MessageBuilder.labels("WWW.nsec3.test")]
    }
    let reply = try script.reply("alias.nsec.test", .cname, options: [])
    #expect(reply.header.flags.contains(.authenticData))
    #expect(reply.answers.map(\.data.bytes) == [MessageBuilder.labels("WWW.nsec3.test")])
  }

  @Test func namesAreInTheOrderOfRFC4034() {
    let names = [
      "example", "a.example", "yljkjljk.a.example", "Z.a.example", "zABC.a.EXAMPLE", "z.example",
      "\\001.z.example", "*.z.example", "\\200.z.example",
    ].map(CompactName.init(text:))
    #expect(names.reversed().sorted { $0.precedes($1) } == names)
  }

  @Test func aChainTakesOneRoundTripAndThenNone() throws {
    let questions = [www, "a.ent.nsec.test"].map { Question(CompactName(text: $0).name, .a) }
    #expect(try script.resolve(questions).map(\.isSecure) == [true, true])
    let chain = [". DNSKEY", "nsec.test DNSKEY", "nsec.test DS", "test DNSKEY", "test DS"]
    #expect(script.rounds.dropFirst().map { $0.sorted() } == [chain])
    #expect(try script.verdict("www.plain.test") == "insecure")
    script.rounds = []
    for name in ["nothing.nsec.test", "x.y.plain.test"] { _ = try script.verdict(name) }
    #expect(script.rounds == [["nothing.nsec.test A"], ["x.y.plain.test A"]])
  }

  @Test func keysAreAskedForAgainWhenTheyExpire() throws {
    _ = try script.verdict(www)
    script.now = script.now + .seconds(3601)
    script.rounds = []
    #expect(try script.verdict(www) == "secure")
    #expect(script.rounds.map(\.count) == [1, 5])
  }

  @Test(arguments: [0, 16 << 10])
  func theKeyCacheKeepsToItsSize(size: Int) throws {
    let script = try ScriptedValidator(cacheSize: size)
    for zone in ["nsec", "nsec3", "optout", "costly"] {
      #expect(try script.verdict("www.child.\(zone).test") == "secure")
      #expect(script.validator.cacheBytes <= size)
    }
  }

  @Test func noTTLOutlastsItsSignature() throws {
    let script = try ScriptedValidator { settings, _ in settings.cache.minimumTTL = .seconds(100) }
    let set = script.zones[www].key.sign(SignedZones.address(www, 1), seconds: -9...20)
    script.serve(www, .a, UpstreamReply(answers: [set]))
    #expect(try script.reply(www).answers.map(\.ttl) == [20, 20])
    script.edit("a.ent.nsec.test") { $0.answers[0].ttl = 80000 }
    #expect(try script.reply("a.ent.nsec.test").answers.map(\.ttl) == [300, 300])
  }

  @Test func aWrongClockFailsAllButTimeServers() throws {
    let script = try ScriptedValidator { settings, _ in
      settings.dnssec.timeServers = ["plain.test", "nsec3.test"].map(CompactName.init(text:))
    }
    script.clockError = .days(-400)
    #expect(try script.verdict("www.plain.test") == "insecure")
    #expect(try script.verdict("www.nsec3.test") == "insecure")
    #expect(try script.reply("www.nsec3.test").answers.map(\.ttl) == [10, 10])
    #expect(try script.verdict(www) == "bogus 8")
    #expect(script.validator.metrics.anchorFailure?.reason == .notYetValid)
    script.edit("a.ent.nsec3.test") { $0.answers[0].records = [[192, 0, 2, 66]] }
    #expect(try script.verdict("a.ent.nsec3.test") == "bogus 6")

    script.clockError = .zero
    script.now = script.now + .seconds(3)
    #expect(try script.verdict("www.nsec3.test") == "secure")
    #expect(script.validator.metrics.anchorFailure == nil)
  }

  @Test func aMatchDomainIsValidatedOnlyWithAnAnchorOfItsOwn() throws {
    let bare = try ScriptedValidator(domain: "nsec.test")
    #expect(try bare.verdict(www) == "insecure")
    #expect(bare.rounds.count == 1)
    let anchored = try ScriptedValidator(domain: "nsec.test") { settings, zones in
      settings.dnssec.trustAnchors.append(try zones.anchor("nsec.test"))
    }
    #expect(try anchored.verdict(www) == "secure")
    #expect(anchored.rounds.last == ["nsec.test DNSKEY"])
  }

  @Test func anUpstreamsFilterIsNamed() throws {
    var blocked = UpstreamReply(.nameError)
    blocked.errors = [(15, "malware")]
    script.serve(www, .a, blocked)
    #expect(try script.verdict(www) == "bogus 6 17")
    let null = RRset(CompactName(text: "www.nsec3.test"), .a, ttl: 9, records: [[0, 0, 0, 0]])
    script.serve("www.nsec3.test", .a, UpstreamReply(answers: [null]))
    #expect(try script.verdict("www.nsec3.test") == "bogus 6 17")
  }

  @Test func manySignaturesGetEightTriesWhileOtherNamesGoFirst() throws {
    _ = try script.verdict(www)
    for (junk, isSecure) in [(7, true), (8, false)] {
      script.tampers = []
      script.edit(www) { reply in
        let real = reply.answers[0].signatures[0]
        reply.answers[0].signatures = Array(
          repeating: real.dropLast(8) + real.prefix(8), count: junk)
        reply.answers[0].signatures.append(real)
      }
      let questions = [www, "a.ent.nsec.test"].map { Question(CompactName(text: $0).name, .a) }
      let answers = try script.resolve(questions)
      #expect(answers.map(\.question) == questions.reversed())
      #expect(answers.map(\.isSecure) == [true, isSecure])
    }
  }

  @Test func aFloodOfProofsRunsOutOfBudgetAndSpoilsNoOtherName() throws {
    let key = script.zones[www].key
    let flood = (0..<110).map { number in
      let next = CompactName(text: "n\(number)a.nsec.test").bytes
      return key.sign(
        RRset(CompactName(text: "n\(number).nsec.test"), .nsec, ttl: 9, records: [next]))
    }
    script.edit("nothing.nsec.test") { $0.authorities += flood }
    #expect(try script.verdict("nothing.nsec.test") == "bogus 6")
    #expect(script.turns >= 10)
    #expect(try script.verdict(www) == "secure")
  }

  @Test func aVeryDeepNameCostsFewQueries() throws {
    let name = String(repeating: "a.", count: 120) + "nsec.test"
    script.serve(name, .a, UpstreamReply(answers: [SignedZones.address(name, 66)]))
    #expect(try script.verdict(name) == "bogus 6")
    #expect(script.rounds.joined().count < 100)
  }

  @Test func aCircleOfAliasesFails() throws {
    let circle = [SignedZones.alias("a.plain.test", to: "a.plain.test")]
    script.serve("a.plain.test", .a, UpstreamReply(answers: circle))
    #expect(try script.verdict("a.plain.test") == "bogus 6")
  }
}

struct TrustAnchorTests {
  let digest = String(repeating: "AB", count: 32)

  @Test func anAnchorIsReadAsToolsPrintIt() throws {
    let clean = try TrustAnchor(parsing: "corp.example. DS 1 13 2 \(digest)")
    let printed = "Corp.Example\t3600\tIN\tds 1 13 2 ( ab \(digest.dropFirst(2)) ) ; id = 1"
    #expect(try TrustAnchor(parsing: printed) == clean)
    #expect(clean.description == "corp.example. DS 1 13 2 \(digest)")
  }

  @Test(arguments: [
    "", ".", ". DS 1 13 2", ". DS 1 13 2 ABCD", ". DS 70000 13 2 AB", ". DNSKEY 257 3 13 !",
  ])
  func aMalformedAnchorIsRefused(line: String) {
    #expect(throws: Failure.self) { try TrustAnchor(parsing: line) }
  }

  @Test func theSystemsFileWinsUnlessItIsOlderOrDamaged() throws {
    let builtIn = TrustAnchor.builtIn
    let newer = try TrustAnchor(parsing: ". DS 1 13 2 \(digest)")
    #expect(builtIn.count == 2)
    #expect(TrustAnchor.root(preferring: "; new\r\n\(newer)\r\n") == [newer])
    #expect(TrustAnchor.root(preferring: "\(builtIn[1])") == [builtIn[1]])
    for text in ["\(builtIn[0])", "", ". DS 1 13"] {
      #expect(TrustAnchor.root(preferring: text) == builtIn)
    }
  }
}
