import DNSWire
import Primitives

/// The input is two bytes that choose a question, and then edits of five bytes each, which a lying
/// upstream makes to its replies with every genuine record at hand. Whatever they are, an answer that
/// is secure is the true one, and one that should be secure is never passed as insecure.
func checkValidation(_ input: [UInt8]) throws -> Bool {
  guard input.count >= 2 else { return false }
  let question = question(choosing: input)
  let edits = stride(from: 2, to: min(input.count - 4, 200), by: 5).map { Edit(input[$0..<$0 + 5]) }
  let honest = try require(
    some: try ScriptedValidator().resolve([question]).first, "an honest upstream's answer passes")
  try require(honest.responseCode != .serverFailure, "an honest upstream's answer is not bogus")

  let script = try ScriptedValidator()
  let genuine = script.zones.zones.flatMap(\.sets)
  var replies = -1
  script.tampers.append { _, reply in
    replies += 1
    for edit in edits where edit.isFor(reply: replies) { edit.apply(to: &reply, genuine: genuine) }
  }
  script.damage = { message in
    for edit in edits where edit.isFor(reply: replies) { edit.apply(to: &message) }
  }
  // The second time meets the keys that the first one left.
  for _ in 0..<2 {
    guard let answer = try script.resolve([question]).first, answer.responseCode != .serverFailure
    else { continue }
    try require(answer.isSecure || !honest.isSecure, "a secure name is never insecure")
    guard answer.isSecure else { continue }
    try require(
      answer.responseCode == honest.responseCode
        && answer.sets(in: .answer) == honest.sets(in: .answer), "a secure answer is the true one")
    try require(
      answer.sets(in: .authority).isSubset(of: genuine.map(\.content)),
      "nothing forged rides in a secure answer")
  }
  try require(script.rounds.joined().count < 2 * 100, "a question costs under 100 queries")
  return true
}

private func question(choosing input: [UInt8]) -> Question {
  let labels = [
    "www", "nothing", "ent", "a.ent", "x.wild", "x.host.wild", "host.wild", "alias", "www.tree",
    "nothing.tree", "child", "www.child", "nothing.child", "plain", "www.plain", "*.wild",
  ]
  let zone = ["nsec", "nsec3", "optout", "plain"][Int(input[1] % 4)]
  let type = [RecordType.a, .txt, .ds][Int(input[1] / 4 % 3)]
  return Question(CompactName(text: "\(labels[Int(input[0] % 16)]).\(zone).tld").name, type)
}

private struct Edit {
  private let reply: Int
  private let kind: UInt8
  private let place: Int
  private let choice: Int

  init(_ slice: ArraySlice<UInt8>) {
    let bytes = Array(slice)
    reply = Int(bytes[0] % 16)
    kind = bytes[1] % 12
    place = Int(bytes[2])
    choice = Int(bytes.span.uint16(at: 3))
  }

  /// The first reply has the answer itself, so it gets a quarter of the edits.
  func isFor(reply number: Int) -> Bool { number == max(reply - 3, 0) }

  func apply(to reply: inout UpstreamReply, genuine: [RRset]) {
    let other = genuine[choice % genuine.count]
    switch kind {
    case 0: reply.code = [.noError, .nameError, .nameExists][place % 3]
    case 1: reply.answers.append(other)
    case 2: reply.authorities.append(other)
    case 3: reply.answers = []
    case 4: reply.authorities = genuine.filter { $0.signer == other.signer && $0.type != .ns }
    case 5...9 where place % 2 == 0: change(&reply.answers, with: other)
    case 5...9: change(&reply.authorities, with: other)
    default: break
    }
  }

  func apply(to message: inout [UInt8]) {
    if kind >= 10 { message[choice % message.count] ^= UInt8(place) }
  }

  private func change(_ sets: inout [RRset], with other: RRset) {
    guard !sets.isEmpty else { return }
    let index = place / 2 % sets.count
    switch kind {
    case 5: sets.remove(at: index)
    case 6: sets[index].signatures = []
    case 7: sets[index].owner = other.owner
    case 8: sets[index].signatures += other.signatures
    default:
      let owner = sets[index].owner
      sets[index] = other
      sets[index].owner = owner
    }
  }
}

extension RRset {
  fileprivate var signer: CompactName? { signatures.first.flatMap(RRSIG.init)?.signer }
  fileprivate var content: String { "\(owner) \(type) \(canonicalRecords.map(\.hexadecimal))" }
}

extension Answer {
  package var isSecure: Bool {
    (try? Header(reading: message))?.flags.contains(.authenticData) == true
  }

  fileprivate func sets(in section: Record.Section) -> Set<String> {
    let all = rrsets(atMost: .max, bytes: .max)?.sets ?? []
    return Set(all.filter { $0.section == section }.map(\.content))
  }
}
