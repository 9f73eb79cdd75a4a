import DNSWire
import Primitives
import Settings

// The replies that need no upstream.
extension Resolver {
  /// More local CNAMEs in a row than this are a circle.
  private static var aliasLimit: Int { 8 }

  /// Blocks the name asked, in the configured way or with a rule's own response code.
  func block(
    _ request: @_addressable Request, with code: ResponseCode? = nil, sink: any ReplySink,
    at now: Instant
  ) {
    let style = evaluator.policy.settings.blocking.response
    let ttl = evaluator.policy.settings.blocking.ttl.asTTL
    let type = request.query.question.type
    let hasAddress =
      code == nil && style == .nullIP && (type == .a || type == .aaaa)
      && request.query.question.recordClass == Question.internetClass
    let code = code ?? (style == .nxdomain ? .nameError : style == .refused ? .refused : .noError)
    reply.removeRecords()
    if hasAddress {
      reply.add(
        type == .a ? IPAddress.anyVersion4 : .anyVersion6, owner: request.query.question.name,
        ttl: ttl)
    } else if code == .noError || code == .nameError {
      reply.addAuthority(zone: request.query.question.name, ttl: ttl)
    }
    let error = ExtendedError(
      .blocked, request.evaluation.cause == .rebinding ? "DNS rebinding" : "")
    finish(request, Outcome(result: .blocked, code: code), error: error, sink: sink, at: now)
  }

  /// Answers with those of a name's records that were asked for, or follows its CNAME.
  func answer(
    _ question: Question, with records: some Collection<(RecordData, UInt32)>,
    for request: inout Request, sink: any ReplySink, at now: Instant
  ) {
    let before = reply.answerCount
    if let (alias, ttl) = records.first(where: { $0.0.type == .cname && $0.0.answers(question) }) {
      guard before < Self.aliasLimit else {
        reply.removeRecords()
        let error = ExtendedError(.other, "local CNAME records form a circle")
        return finish(
          request, Outcome(result: .failed, code: .serverFailure), error: error, sink: sink, at: now
        )
      }
      reply.add(alias, owner: question.name, ttl: ttl)
      if question.type != .cname, question.type != .any, let target = alias.target {
        return resolve(Question(target, question.type), for: &request, sink: sink, at: now)
      }
    } else {
      for (data, ttl) in records where data.answers(question) {
        reply.add(data, owner: question.name, ttl: ttl)
      }
    }
    if reply.answerCount == before {
      reply.addAuthority(zone: question.name, ttl: LocalRecord.defaultTTL)
    }
    finish(request, Outcome(result: .local, code: .noError), sink: sink, at: now)
  }

  func answer(
    _ question: Question, within zone: SpecialUse.Zone, for request: inout Request,
    sink: any ReplySink, at now: Instant
  ) {
    request.evaluation.cause = .specialUse
    var code = ResponseCode.noError
    if zone.use == .localhost, question.type == .a || question.type == .aaaa,
      question.recordClass == Question.internetClass
    {
      let address = question.type == .a ? IPAddress.loopbackVersion4 : .loopbackVersion6
      reply.add(address, owner: question.name, ttl: LocalRecord.defaultTTL)
    } else {
      let apex = Name(wire: question.name.span.extracting(last: zone.nameLength)) ?? question.name
      reply.addAuthority(zone: apex, ttl: LocalRecord.defaultTTL)
      let exists = zone.use == .localhost || zone.use == .discovery
      if !exists, !evaluator.policy.zone.hasRecords(below: question.name) { code = .nameError }
    }
    finish(request, Outcome(result: .local, code: code), sink: sink, at: now)
  }
}
