import DNSWire
import Primitives
import Resolution

/// The input is an upstream's response. Clients get a valid reply, whether it is fresh, cached,
/// stale or behind a local CNAME, and what is passed on holds the upstream's records.
func checkAnswer(_ input: [UInt8]) throws -> Bool {
  guard let question = try? Question(reading: input.span) else { return false }
  let scripted = try ScriptedResolver()
  let fresh = try scripted.ask(question, over: .tcp) { _ in input }
  let isPassedOn = scripted.resolver.metrics[.forwarded] == 1 && question.name != alias
  if isPassedOn { try compare(fresh, with: input, age: 0) }

  scripted.wait(.seconds(1))
  let again = try scripted.ask(question, over: .tcp) { _ in input }
  if isPassedOn { try compare(again, with: input, age: scripted.resolver.metrics[.cached]) }
  _ = try scripted.ask(question, over: .udp) { _ in input }
  if let alias { _ = try scripted.ask(Question(alias, question.type), over: .tcp) { _ in input } }
  scripted.wait(.hours(24))
  _ = try scripted.ask(question, over: .udp) { _ in [] }
  return isPassedOn
}

/// A local CNAME for shop.example.
private let alias = Name("alias.example")

private func compare(_ reply: Message, with input: [UInt8], age: Int) throws {
  let original = try require(some: try? Message(reading: input.span), "only valid answers pass")
  try require(reply.responseCode == original.responseCode, "the response code is passed on")
  let needed = original.records.count { $0.section != .additional }
  try require(
    (needed...original.records.count).contains(reply.records.count),
    "only additional records are left out")
  for (served, sent) in zip(reply.records, original.records) {
    // A name that points into the question takes the client's letter case.
    try require(
      served.section == sent.section && served.owner == sent.owner
        && served.data.type == sent.data.type
        && served.data.bytes.map(\.lowercased) == sent.data.bytes.map(\.lowercased),
      "\(sent) is passed on unchanged, not as \(served)")
    try require(Int(served.ttl) + age <= sent.ttl, "\(served) lives no longer than \(sent)")
  }
}
