import DNSWire
import Resolution

/// The input is a client's message. Unless it is a response or has no header, it gets one valid
/// reply. Only its question goes upstream, and the query log can read back what it was told.
func checkQuery(_ input: [UInt8]) throws -> Bool {
  let scripted = try ScriptedResolver()
  let deservesReply = input.count >= Header.length && input[2] & 0x80 == 0
  for channel in [Channel.udp, .tls] {
    let reply = try scripted.ask(input, over: channel) { sent in
      let question = try Query(reading: sent.span).question
      try require(sent.count == question.end + 11, "no record or option of a client goes upstream")
      var response = sent
      response[2] |= 0x80
      return response
    }
    try require((reply != nil) == deservesReply, "queries get a reply, and nothing else does")
    if let reply { try checkReply(reply, to: input, over: channel) }
  }
  let metrics = scripted.resolver.metrics
  try require(QueryResult.allCases.reduce(0) { $0 + metrics[$1] } == 2, "each query counts once")

  guard deservesReply, let question = try? Query(reading: input.span).question else { return false }
  try require(Name(question.name.description) == question.name, "a name's text reads back")
  scripted.resolver.flushQueryLog()
  let batch = try require(some: scripted.feed.take().batches.first, "the query is logged")
  let record = try require(some: batch.record(at: 0), "the log's record can be read")
  try require(batch.name(at: record.name) == question.name, "the log has the name asked")
  return true
}
