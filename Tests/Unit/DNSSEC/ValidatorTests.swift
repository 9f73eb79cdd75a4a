import DNSSEC
import DNSWire
import FuzzTargets
import Primitives
import Settings
import Testing

struct ValidatorTests {
  let script: ScriptedValidator
  let www = "www.nsec.tld"

  init() throws { script = try ScriptedValidator() }

  @Test(arguments: ["nsec.tld", "nsec3.tld"])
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
      "www.plain.tld", "alias.plain.tld", "www.child.plain.tld", "nothing.plain.nsec3.tld",
      "www.plain.optout.tld", "nothing.optout.tld", "x.wild.optout.tld", "nothing.costly.tld",
    ]
    for name in names { #expect(try script.verdict(name) == "insecure", "\(name)") }
    for name in ["www.optout.tld", "www.costly.tld", "www.child.costly.tld"] {
      #expect(try script.verdict(name) == "secure", "\(name)")
    }
  }

  @Test(arguments: [ResponseCode.noError, .nameError])
  func aCompactDenialIsSecure(code: ResponseCode) throws {
    let name = "nothing.nsec.tld"
    let record =
      CompactName(text: "\\000.\(name)").bytes + SignedZone.bitmap([.rrsig, .nsec, .nxname])
    let nsec = RRset(CompactName(text: name), .nsec, ttl: 300, records: [record])
    script.serve(name, .a, UpstreamReply(code, authorities: [script.zones[name].key.sign(nsec)]))
    #expect(try script.verdict(name) == "secure")
  }

  @Test func aChainMayNeedTheNSECRecordsOfBothSidesOfACut() throws {
    let parent = script.zones[www]
    let child = script.zones["child.nsec.tld"]
    var alias = parent.key.sign(SignedZones.alias("*.wild.nsec.tld", to: "child.nsec.tld"))
    alias.owner = CompactName(text: "x.wild.nsec.tld")
    let reply = UpstreamReply(answers: [alias], authorities: parent.denials + child.negative)
    script.serve("x.wild.nsec.tld", .a, reply)
    #expect(try script.verdict("x.wild.nsec.tld") == "secure")
    let records = try script.reply("x.wild.nsec.tld").records
    #expect(records.count { $0.owner == Name("child.nsec.tld") && $0.data.type == .nsec } == 2)
  }

  @Test func oneGoodSignatureIsEnoughDuringARollover() throws {
    let old = script.zones[www].key
    let new = try SigningKey(zone: "nsec.tld")
    let gone = try SigningKey(zone: "nsec.tld")
    script.delegate(ds: [gone.ds(), new.ds()], to: [new, old])
    script.edit(www) { reply in
      let set = reply.answers[0]
      var unknown = set.signatures[0]
      unknown[2] = 100
      let useless = gone.sign(set).signatures + new.sign(set, seconds: -9000 ... -1).signatures
      reply.answers[0].signatures = [unknown] + useless + set.signatures
    }
    #expect(try script.verdict(www) == "secure")
  }

  @Test func aSecureAnswerEndsTheAlarmAboutItsAnchor() throws {
    script.edit(".", .dnskey) { $0.answers[0].ttl = 5 }
    #expect(try script.verdict(www) == "secure")
    script.now = script.now + .seconds(6)
    script.serve(".", .dnskey, UpstreamReply(.serverFailure))
    #expect(try script.verdict("nothing") == "bogus 9")
    #expect(script.validator.metrics.anchorFailure?.reason == .keysUnavailable)
    #expect(try script.verdict(www) == "secure")
    #expect(script.validator.metrics.anchorFailure == nil)
  }

  @Test func namesInRecordsAreSignedInLowerCaseAndServedAsTheyCame() throws {
    script.edit("alias.nsec.tld", .cname) {
      $0.answers[0].records = [MessageBuilder.labels("WWW.nsec3.tld")]
    }
    let reply = try script.reply("alias.nsec.tld", .cname, options: [])
    #expect(reply.header.flags.contains(.authenticData))
    #expect(reply.answers.map(\.data.bytes) == [MessageBuilder.labels("WWW.nsec3.tld")])
  }

  @Test func namesAreInTheOrderOfRFC4034() {
    let names = [
      "example", "a.example", "yljkjljk.a.example", "Z.a.example", "zABC.a.EXAMPLE", "z.example",
      "\\001.z.example", "*.z.example", "\\200.z.example",
    ].map(CompactName.init(text:))
    #expect(names.reversed().sorted { $0.precedes($1) } == names)
  }

  @Test func aChainTakesOneRoundTripAndThenNone() throws {
    let questions = [www, "a.ent.nsec.tld"].map { Question(CompactName(text: $0).name, .a) }
    #expect(try script.resolve(questions).map(\.isSecure) == [true, true])
    let chain = [". DNSKEY", "nsec.tld DNSKEY", "nsec.tld DS", "tld DNSKEY", "tld DS"]
    #expect(script.rounds.dropFirst().map { $0.sorted() } == [chain])
    #expect(try script.verdict("www.plain.tld") == "insecure")
    script.rounds = []
    for name in ["nothing.nsec.tld", "x.y.plain.tld"] { _ = try script.verdict(name) }
    #expect(script.rounds == [["nothing.nsec.tld A"], ["x.y.plain.tld A"]])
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
      #expect(try script.verdict("www.child.\(zone).tld") == "secure")
      #expect(script.validator.cacheBytes <= size)
    }
  }

  @Test func noTTLOutlastsItsSignature() throws {
    let script = try ScriptedValidator { settings, _ in settings.cache.minimumTTL = .seconds(100) }
    let set = script.zones[www].key.sign(SignedZones.address(www, 1), seconds: -9...20)
    script.serve(www, .a, UpstreamReply(answers: [set]))
    #expect(try script.reply(www).answers.map(\.ttl) == [20, 20])
    script.edit("a.ent.nsec.tld") { $0.answers[0].ttl = 80000 }
    #expect(try script.reply("a.ent.nsec.tld").answers.map(\.ttl) == [300, 300])
  }

  @Test func aWrongClockFailsAllButTimeServers() throws {
    let script = try ScriptedValidator { settings, _ in
      settings.dnssec.timeServers = ["plain.tld", "nsec3.tld"].map(CompactName.init(text:))
    }
    script.clockError = .days(-400)
    #expect(try script.verdict("www.plain.tld") == "insecure")
    #expect(try script.verdict("www.nsec3.tld") == "insecure")
    #expect(try script.reply("www.nsec3.tld").answers.map(\.ttl) == [10, 10])
    #expect(try script.reply("www.plain.tld").answers.map(\.ttl) == [10])
    #expect(try script.verdict(www) == "bogus 8")
    #expect(script.validator.metrics.anchorFailure?.reason == .notYetValid)
    script.edit("a.ent.nsec3.tld") { $0.answers[0].records = [[192, 0, 2, 66]] }
    #expect(try script.verdict("a.ent.nsec3.tld") == "bogus 6")

    script.clockError = .zero
    script.now = script.now + .seconds(3)
    #expect(try script.verdict("www.nsec3.tld") == "secure")
    #expect(script.validator.metrics.anchorFailure == nil)
  }

  @Test func aMatchDomainIsValidatedOnlyWithAnAnchorOfItsOwn() throws {
    let bare = try ScriptedValidator(domain: "nsec.tld")
    #expect(try bare.verdict(www) == "insecure")
    #expect(bare.rounds.count == 1)
    let anchored = try ScriptedValidator(domain: "nsec.tld") { settings, zones in
      settings.dnssec.trustAnchors.append(try zones.anchor("nsec.tld"))
    }
    #expect(try anchored.verdict(www) == "secure")
    #expect(anchored.rounds.last == ["nsec.tld DNSKEY"])
  }

  @Test func anUpstreamsFilterIsNamed() throws {
    var blocked = UpstreamReply(.nameError)
    blocked.errors = [(15, "malware")]
    script.serve(www, .a, blocked)
    #expect(try script.verdict(www) == "bogus 6 17")
    let null = RRset(CompactName(text: "www.nsec3.tld"), .a, ttl: 9, records: [[0, 0, 0, 0]])
    script.serve("www.nsec3.tld", .a, UpstreamReply(answers: [null]))
    #expect(try script.verdict("www.nsec3.tld") == "bogus 6 17")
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
      let questions = [www, "a.ent.nsec.tld"].map { Question(CompactName(text: $0).name, .a) }
      let answers = try script.resolve(questions)
      #expect(answers.map(\.question) == questions.reversed())
      #expect(answers.map(\.isSecure) == [true, isSecure])
    }
  }

  @Test func aFloodOfProofsRunsOutOfBudgetAndSpoilsNoOtherName() throws {
    let key = script.zones[www].key
    let flood = (0..<110).map { number in
      let next = CompactName(text: "n\(number)a.nsec.tld").bytes
      return key.sign(
        RRset(CompactName(text: "n\(number).nsec.tld"), .nsec, ttl: 9, records: [next]))
    }
    script.edit("nothing.nsec.tld") { $0.authorities += flood }
    #expect(try script.verdict("nothing.nsec.tld") == "bogus 6")
    // The budget of 96 verifications is twelve turns, and each wake-up gives two.
    #expect(script.wakeUps == 6)
    #expect(try script.verdict(www) == "secure")
  }

  @Test func aVeryDeepNameCostsFewQueries() throws {
    let name = String(repeating: "a.", count: 120) + "nsec.tld"
    script.serve(name, .a, UpstreamReply(answers: [SignedZones.address(name, 66)]))
    #expect(try script.verdict(name) == "bogus 6")
    #expect(script.rounds.joined().count < 100)
  }

  @Test func aCircleOfAliasesFails() throws {
    let circle = [SignedZones.alias("a.plain.tld", to: "a.plain.tld")]
    script.serve("a.plain.tld", .a, UpstreamReply(answers: circle))
    #expect(try script.verdict("a.plain.tld") == "bogus 6")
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
    for text in ["\(builtIn[0])", ". DS 19036 8 2 \(digest)\n\(builtIn[0])", "", ". DS 1 13"] {
      #expect(TrustAnchor.root(preferring: text) == builtIn)
    }
  }
}
