import DNSWire
import FuzzTargets
import Primitives
import Settings
import Testing

/// What a lying upstream can try, with every genuine record at hand and keys of its own.
struct ForgeryTests {
  static let denying = ["nsec.tld", "nsec3.tld"]

  let script: ScriptedValidator
  let www = "www.nsec.tld"
  let forged = SignedZones.address("www.nsec.tld", 66)
  var zones: SignedZones { script.zones }

  init() throws { script = try ScriptedValidator() }

  @Test func changedDataFails() throws {
    script.edit(www) { $0.answers[0].records = [[192, 0, 2, 66]] }
    #expect(try script.verdict(www) == "bogus 6")
  }

  @Test func anAddedRecordFails() throws {
    script.edit(www) { $0.answers[0].records.append([192, 0, 2, 66]) }
    #expect(try script.verdict(www) == "bogus 6")
  }

  @Test func aStrippedSignatureIsNotAnUnsignedZone() throws {
    script.serve(www, .a, UpstreamReply(answers: [forged]))
    #expect(try script.verdict(www) == "bogus 10")
  }

  @Test func aStrippedDSNeedsTheParentsProof() throws {
    let own = zones["nsec.tld"].negative
    var unsigned = try script.genuine("plain.tld", .nsec, in: "tld")
    unsigned.owner = CompactName(text: "nsec.tld")
    unsigned.signatures = []
    for proof in [[], own, zones["tld"].negative, zones["."].negative, [unsigned]] {
      let script = try ScriptedValidator()
      script.serve(www, .a, UpstreamReply(answers: [forged]))
      script.serve("nsec.tld", .ds, UpstreamReply(authorities: proof))
      #expect(try script.verdict(www) == "bogus 12")
    }
  }

  @Test(arguments: denying + ["optout.tld"])
  func aSignedChildCannotBeCalledUnsigned(zone: String) throws {
    let name = "www.child.\(zone)"
    script.serve(name, .a, UpstreamReply(answers: [SignedZones.address(name, 66)]))
    script.serve("child.\(zone)", .ds, UpstreamReply(authorities: zones[zone].negative))
    #expect(try script.verdict(name) == "bogus 12")
  }

  @Test(arguments: denying + ["optout.tld"], ["www", "a.ent", "host.wild"])
  func aNameWithoutDSIsNotADelegation(zone: String, label: String) throws {
    let name = "\(label).\(zone)"
    script.serve(name, .a, UpstreamReply(answers: [SignedZones.address(name, 66)]))
    #expect(try script.verdict(name) == "bogus 10")
  }

  @Test(arguments: denying, [ResponseCode.noError, .nameError])
  func genuineDenialsDoNotDenyWhatExists(zone: String, code: ResponseCode) throws {
    // Data, a CNAME, a wildcard, and names that a DNAME or a delegation hides from the zone.
    for label in ["www", "alias", "x.wild", "www.tree", "child", "www.child"] {
      let name = "\(label).\(zone)"
      script.serve(name, .a, UpstreamReply(code, authorities: zones[zone].negative))
      #expect(try script.verdict(name) == "bogus 12", "\(name)")
    }
  }

  @Test func aChildCannotDenyItsOwnDS() throws {
    script.serve("nsec.tld", .ds, UpstreamReply(authorities: zones["nsec.tld"].negative))
    #expect(try script.verdict("nsec.tld", .ds) == "bogus 12")
  }

  @Test(arguments: ["plain.tld", "nsec.tld"])
  func aChildCannotRedirectItsOwnDS(child: String) throws {
    let alias = zones[child].key.sign(SignedZones.alias(child, to: "nsec3.tld"))
    let other = try script.genuine("nsec3.tld", .ds, in: "tld")
    script.serve(child, .ds, UpstreamReply(answers: [alias, other]))
    #expect(try script.verdict(child, .ds) == "bogus 10")
  }

  @Test(arguments: denying)
  func aDenialNeedsEachPartAndItsSignatures(zone: String) throws {
    let all = zones[zone].denials
    let needed = try all.indices.count { index in
      let script = try ScriptedValidator()
      script.edit("zzz.\(zone)") { $0.authorities.remove(at: index + 1) }
      return try script.verdict("zzz.\(zone)") == "bogus 12"
    }
    #expect(needed >= 2)
    script.edit("zzz.\(zone)") { reply in
      for index in reply.authorities.indices { reply.authorities[index].signatures = [] }
    }
    #expect(try script.verdict("zzz.\(zone)") == "bogus 12")
  }

  @Test(arguments: denying)
  func aFlippedResponseCodeFails(zone: String) throws {
    script.tampers.append { question, reply in
      guard question.type == .a || question.type == .txt else { return }
      reply.code = reply.code == .noError ? .nameError : .noError
    }
    let asked: KeyValuePairs<String, RecordType> = [
      "www": .a, "www": .txt, "ent": .a, "nothing": .a, "x.wild": .txt, "alias": .a,
    ]
    for (label, type) in asked {
      #expect(try script.verdict("\(label).\(zone)", type) == "bogus 6", "\(label) \(type)")
    }
    script.serve("a.ent.\(zone)", .a, UpstreamReply(.nameExists))
    #expect(try script.verdict("a.ent.\(zone)") == "bogus 12")
  }

  @Test(arguments: denying)
  func aWildcardAnswersOnlyWhereNothingIsCloser(zone: String) throws {
    var set = try script.genuine("*.wild.\(zone)")
    let all = zones[zone].denials
    for (label, proof) in [("x.wild", []), ("host.wild", all), ("x.host.wild", all)] {
      set.owner = CompactName(text: "\(label).\(zone)")
      script.serve("\(set.owner)", .a, UpstreamReply(answers: [set], authorities: proof))
      #expect(try script.verdict("\(set.owner)") == "bogus 12", "\(label)")
    }
  }

  @Test func aWildcardsCNAMEDoesNotHideAZoneFromTheKeyCache() throws {
    var alias = zones[www].key.sign(SignedZones.alias("*.nsec.tld", to: www))
    alias.owner = CompactName(text: "child.nsec.tld")
    let reply = UpstreamReply(answers: [alias], authorities: zones[www].denials)
    script.serve("child.nsec.tld", .ds, reply)
    #expect(try script.verdict("www.child.nsec.tld") == "bogus 12")
    script.tampers = []
    script.now = script.now + .seconds(3)
    #expect(try script.verdict("www.child.nsec.tld") == "secure")
  }

  @Test func aWildcardsNSECDoesNotSpeakForOtherOwners() throws {
    var nsec = try script.genuine("*.wild.nsec.tld", .nsec)
    nsec.owner = CompactName(text: "host.wild.nsec.tld")
    script.serve("host.wild.nsec.tld", .txt, UpstreamReply(authorities: [nsec]))
    #expect(try script.verdict("host.wild.nsec.tld", .txt) == "bogus 12")
  }

  @Test(arguments: ["nsec3.tld", "child.nsec.tld", "plain.tld", "child.plain.tld"])
  func onlyAnAncestorMaySign(signer: String) throws {
    script.serve(www, .a, UpstreamReply(answers: [zones[signer].key.sign(forged)]))
    #expect(try script.verdict(www) == "bogus 10")
  }

  @Test func aSignerThatIsNoZoneFails() throws {
    let key = try SigningKey(zone: www)
    let keys = key.sign(RRset(key.zone, .dnskey, ttl: 300, records: [key.record]))
    script.serve(www, .a, UpstreamReply(answers: [key.sign(forged)]))
    script.serve(www, .dnskey, UpstreamReply(answers: [keys]))
    #expect(try script.verdict(www) == "bogus 10")
  }

  @Test func aKeyMustBeSignedByOneThatTheParentNames() throws {
    let real = zones[www].key
    let own = try SigningKey(zone: "nsec.tld")
    for (keys, verdict) in [([own], "bogus 9"), ([own, real], "bogus 6")] {
      let script = try ScriptedValidator()
      script.delegate(ds: [real.ds()], to: keys)
      script.serve(www, .a, UpstreamReply(answers: [own.sign(forged)]))
      #expect(try script.verdict(www) == verdict)
    }
  }

  @Test func aZoneCannotSignItsOwnDS() throws {
    let own = try SigningKey(zone: "nsec.tld")
    script.delegate(ds: [own.ds()], to: [own])
    script.edit("nsec.tld", .ds) { $0.answers[0] = own.sign($0.answers[0]) }
    script.serve(www, .a, UpstreamReply(answers: [own.sign(forged)]))
    #expect(try script.verdict(www) == "bogus 10")
  }

  @Test(arguments: [UInt16(0x0181), 0x0001])
  func aRevokedOrNonZoneKeySignsNothing(flags: UInt16) throws {
    let real = zones[www].key
    let unfit = try SigningKey(zone: "nsec.tld", flags: flags)
    for (first, verdict) in [(real, "bogus 6"), (unfit, "bogus 9")] {
      let script = try ScriptedValidator()
      script.delegate(ds: [first.ds()], to: first.record == real.record ? [real, unfit] : [unfit])
      script.serve(www, .a, UpstreamReply(answers: [unfit.sign(forged)]))
      #expect(try script.verdict(www) == verdict)
    }
  }

  @Test func aSHA1DigestCountsOnlyWithoutAStrongerOne() throws {
    let weak = try SigningKey(zone: "nsec.tld")
    for (others, verdict) in [([], "secure"), ([zones[www].key.ds()], "bogus 9")] {
      let script = try ScriptedValidator()
      script.delegate(ds: [weak.ds(digestType: 1)] + others, to: [weak])
      script.serve(www, .a, UpstreamReply(answers: [weak.sign(forged)]))
      #expect(try script.verdict(www) == verdict)
    }
  }

  @Test func anUnknownAlgorithmIsInsecureOnlyIfTheParentHasNoOther() throws {
    let real = zones[www].key
    let unknown: [UInt8] = [0, 1, 100, 2] + [UInt8](repeating: 1, count: 32)
    for (ds, verdict) in [([unknown], "insecure"), ([unknown, real.ds()], "bogus 6")] {
      let script = try ScriptedValidator()
      script.delegate(ds: ds, to: [real])
      script.edit(www) { $0.answers[0].signatures[0][2] = 100 }
      #expect(try script.verdict(www) == verdict)
    }
    script.edit("nsec.tld", .ds) { $0.answers[0].records = [unknown] }
    #expect(try script.verdict(www) == "bogus 6")
  }

  @Test func aSignatureCountsOnlyInItsTime() throws {
    let key = zones[www].key
    let times = [(-9000 ... -1, "bogus 7"), (4000...9000, "bogus 8"), (3000...9000, "secure")]
    for (seconds, verdict) in times {
      script.serve(www, .a, UpstreamReply(answers: [key.sign(forged, seconds: seconds)]))
      #expect(try script.verdict(www) == verdict)
    }
    var changed = key.sign(forged, seconds: -9000 ... -1)
    changed.records = [[192, 0, 2, 67]]
    script.serve(www, .a, UpstreamReply(answers: [changed]))
    #expect(try script.verdict(www) == "bogus 6", "a forgery is not put down to the clock")
  }

  @Test func extraRecordsAreLeftOut() throws {
    let text = RRset(CompactName(text: www), .txt, ttl: 300, records: [[1, 65]])
    let extras = [SignedZones.address("bank.nsec.tld", 66), text]
    script.edit(www) { reply in
      reply.answers += extras
      reply.authorities += extras + [SignedZones.alias("nsec.tld", .ns, to: "evil.tld")]
    }
    let reply = try script.reply(www, options: [])
    #expect(reply.records.map(\.description) == ["www.nsec.tld. 300 IN A 192.0.2.1"])
    #expect(reply.header.flags.contains(.authenticData))
  }

  @Test func anUnsignedDenialCarriesNoOtherZonesSOA() throws {
    var soa = try script.genuine("plain.tld", .soa)
    soa.owner = CompactName(text: "nsec.tld")
    script.edit("nothing.plain.tld") { $0.authorities.insert(soa, at: 0) }
    #expect(try script.reply("nothing.plain.tld").records.map { "\($0.owner)" } == ["plain.tld"])
  }

  @Test func anotherClassCannotStandInForTheInternet() throws {
    script.serve(www, .a, UpstreamReply(answers: [forged]))
    script.damage = { [www] message in
      // The last record ends with its class, TTL, length and address.
      if "\((try? Question(reading: message.span))?.name ?? .root)" == www, message.last == 66 {
        message[message.count - 11] = 3
      }
    }
    #expect(try script.verdict(www) == "bogus 12")
  }

  @Test func everySetOfAnAnswerToANYIsChecked() throws {
    let real = try script.genuine(www)
    let text = RRset(real.owner, .txt, ttl: 300, records: [[1, 65]])
    let replies = [
      (UpstreamReply(answers: [real]), "secure"),
      (UpstreamReply(answers: [real, text]), "bogus 10"),
      (UpstreamReply(authorities: zones[www].negative), "bogus 12"),
    ]
    for (reply, verdict) in replies {
      script.serve(www, .any, reply)
      #expect(try script.verdict(www, .any) == verdict)
    }
  }

  @Test func theUpstreamsADNeverCountsForWhatIsNotValidated() throws {
    script.serve(www, .rrsig, UpstreamReply(answers: [forged]))
    #expect(try script.verdict(www, .rrsig) == "insecure")
    let unchecked = try script.reply(www, options: [.dnssecOK, .checkingDisabled])
    #expect(!unchecked.header.flags.contains(.authenticData))
  }

  @Test func aServerFailureCarriesNoRecords() throws {
    script.serve(www, .a, UpstreamReply(.serverFailure, answers: [forged]))
    #expect(try script.reply(www).records.isEmpty)
  }

  @Test func aChainCannotBeCutOrLedAstray() throws {
    script.edit("alias.nsec.tld") { $0.answers.removeLast() }
    #expect(try script.verdict("alias.nsec.tld") == "bogus 12")
    script.edit("alias.plain.tld") { $0.answers[1] = SignedZones.address("www.nsec3.tld", 66) }
    #expect(try script.verdict("alias.plain.tld") == "bogus 10")
    let detour = [
      SignedZones.alias(www, to: "www.plain.tld"), try script.genuine("www.plain.tld"),
    ]
    script.serve(www, .a, UpstreamReply(answers: detour))
    #expect(try script.verdict(www) == "bogus 10")
  }

  @Test func aDNAMEVouchesOnlyForTheCNAMEThatItMakes() throws {
    let name = "www.tree.nsec.tld"
    let real = try script.genuine("www.nsec3.tld")
    script.edit(name) { $0.answers[1...] = [SignedZones.alias(name, to: "www.nsec3.tld"), real] }
    #expect(try script.verdict(name) == "bogus 6")
    let invented = SignedZones.alias("nsec.tld", .dname, to: "nsec3.tld")
    script.serve(www, .a, UpstreamReply(answers: [invented, real]))
    #expect(try script.verdict(www) == "bogus 10")
  }

  @Test func nothingAboveAnAnchorSpeaksForIt() throws {
    let name = "www.child.plain.tld"
    let redirect = [
      SignedZones.alias("plain.tld", .dname, to: "nsec.tld"),
      try script.genuine("www.child.nsec.tld"),
    ]
    let byParent = zones["plain.tld"].key.sign(SignedZones.address(name, 66))
    for (answers, verdict) in [(redirect, "bogus 12"), ([byParent], "bogus 10")] {
      let script = try ScriptedValidator { settings, zones in
        settings.dnssec.trustAnchors.append(try zones.anchor("child.plain.tld"))
      }
      #expect(try script.verdict(name) == "secure")
      script.serve(name, .a, UpstreamReply(answers: answers))
      #expect(try script.verdict(name) == verdict)
    }
  }

  @Test func aRememberedDenialDoesNotVouchForAChangedOne() throws {
    #expect(try script.verdict("nothing.nsec.tld") == "secure")
    var nsec = try script.genuine(www, .nsec)
    nsec.records = [CompactName(text: "nsec.tld").bytes + SignedZone.bitmap([.txt])]
    script.serve(www, .a, UpstreamReply(authorities: [nsec]))
    #expect(try script.verdict(www) == "bogus 6")
  }

  @Test func seededTamperingNeverChangesASecureAnswer() throws {
    var state: UInt64 = 21
    func byte() -> UInt8 {
      state = state &* 6_364_136_223_846_793_005 &+ 1_442_695_040_888_963_407
      return UInt8(state >> 56)
    }
    for round in 0..<150 {
      let input = (0..<7 + round % 4 * 5).map { _ in byte() }
      #expect(throws: Never.self, "\(input)") { try FuzzTarget.validation.check(input) }
    }
  }
}
