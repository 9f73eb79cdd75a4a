import DNSWire
import FuzzTargets
import Testing

extension ScriptedValidator {
  func reply(_ name: String, _ type: RecordType = .a, options: QueryOptions = .dnssecOK) throws
    -> Message
  {
    let question = Question(CompactName(text: name).name, type)
    let answer = try #require(try resolve([question], options: options).first)
    return try Message(reading: answer.message)
  }

  /// `secure`, `insecure`, or `bogus` and its Extended DNS Error.
  func verdict(_ name: String, _ type: RecordType = .a) throws -> String {
    let question = Question(CompactName(text: name).name, type)
    let answer = try #require(try resolve([question]).first)
    guard answer.responseCode == .serverFailure else {
      return answer.isSecure ? "secure" : "insecure"
    }
    return "bogus" + answer.errors.map { " \($0.code)" }.joined()
  }

  /// Replaces the reply to one question.
  func serve(_ name: String, _ type: RecordType = .a, _ forged: UpstreamReply) {
    edit(name, type) { $0 = forged }
  }

  func edit(
    _ name: String, _ type: RecordType = .a, _ change: @escaping (inout UpstreamReply) -> Void
  ) {
    let target = Question(CompactName(text: name).name, type)
    tampers.append { question, reply in if question == target { change(&reply) } }
  }

  func genuine(_ name: String, _ type: RecordType = .a, in zone: String? = nil) throws -> RRset {
    try #require(zones[zone ?? name].find(CompactName(text: name), type))
  }

  /// Has `tld` publish these DS records for `nsec.tld`, and that zone these keys, signed by the first.
  func delegate(ds: [[UInt8]], to keys: [SigningKey]) {
    let zone = CompactName(text: "nsec.tld")
    let digests = zones["tld"].key.sign(RRset(zone, .ds, ttl: 300, records: ds))
    let set = keys[0].sign(RRset(zone, .dnskey, ttl: 300, records: keys.map(\.record)))
    serve("nsec.tld", .ds, UpstreamReply(answers: [digests]))
    serve("nsec.tld", .dnskey, UpstreamReply(answers: [set]))
  }
}
