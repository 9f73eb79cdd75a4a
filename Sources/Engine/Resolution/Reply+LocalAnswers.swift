import DNSWire
import Primitives
import Settings

// The records of the replies that need no upstream.
extension Reply {
  enum LocalAnswer {
    case complete
    /// A CNAME was added, and its target is still to be resolved.
    case alias(Name)
    case aliasLoop
  }

  /// More CNAMEs in a row than this are a loop.
  private static var aliasLimit: Int { 16 }

  /// Replaces the records with a block, in the configured style or with a rule's own code. A name
  /// that `exists` for another type never gets NXDOMAIN, for which musl would discard that too.
  mutating func block(
    _ question: @_addressable Question, style: BlockResponse, code: ResponseCode?, exists: Bool,
    ttl: UInt32
  ) -> ResponseCode {
    let isForAddress =
      (question.type == .a || question.type == .aaaa)
      && question.recordClass == Question.internetClass
    removeRecords()
    if code == nil, style == .nullIP, isForAddress {
      add(
        question.type == .a ? IPAddress.anyVersion4 : .anyVersion6, owner: question.name, ttl: ttl)
      return .noError
    }
    var code = code ?? (style == .nxdomain ? .nameError : style == .refused ? .refused : .noError)
    if code == .nameError, exists { code = .noError }
    if code == .noError || code == .nameError { addAuthority(zone: question.name, ttl: ttl) }
    return code
  }

  /// Adds those of a name's records that were asked for, or else its CNAME.
  mutating func answer(_ question: Question, with records: some Collection<(RecordData, UInt32)>)
    -> LocalAnswer
  {
    let before = answerCount
    if let (alias, ttl) = records.first(where: { $0.0.type == .cname && $0.0.answers(question) }) {
      guard before < Self.aliasLimit else { return .aliasLoop }
      add(alias, owner: question.name, ttl: ttl)
      guard question.type != .cname, question.type != .any, let target = alias.target else {
        return .complete
      }
      return .alias(target)
    }
    for (data, ttl) in records where data.answers(question) {
      add(data, owner: question.name, ttl: ttl)
    }
    if answerCount == before { addAuthority(zone: question.name, ttl: LocalRecord.defaultTTL) }
    if answerCount > before { addDiscoveryAddresses(for: question) }
    return .complete
  }

  /// Adds the answer for a special-use name. `local` may have records below it.
  mutating func answer(_ question: Question, within zone: SpecialUse.Zone, local: LocalZone)
    -> ResponseCode
  {
    if zone.use == .localhost, question.type == .a || question.type == .aaaa,
      question.recordClass == Question.internetClass
    {
      let address = question.type == .a ? IPAddress.loopbackVersion4 : .loopbackVersion6
      add(address, owner: question.name, ttl: LocalRecord.defaultTTL)
      return .noError
    }
    let apex = Name(wire: question.name.span.extracting(last: zone.nameLength)) ?? question.name
    addAuthority(zone: apex, ttl: LocalRecord.defaultTTL)
    let exists =
      zone.use == .localhost || zone.use == .discovery || local.hasRecords(below: question.name)
    return exists ? .noError : .nameError
  }
}

extension RecordData {
  func answers(_ question: Question) -> Bool {
    question.recordClass == Question.internetClass
      && (type == question.type || type == .cname || question.type == .any)
  }
}
