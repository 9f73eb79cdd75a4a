import Primitives

/// How a reply travels to its client, which decides its size limit and its padding.
public enum Channel: UInt8, Sendable {
  case udp, tcp, tls, https

  public var isEncrypted: Bool { self == .tls || self == .https }
}

/// Builds replies, one after another, in one reused buffer.
public struct Reply: ~Copyable {
  /// What to do with the TTLs of an upstream's answer.
  public enum Ageing {
    case by(seconds: UInt32)
    case fixed(ttl: UInt32)

    fileprivate func callAsFunction(_ ttl: UInt32) -> UInt32 {
      switch self {
      case .by(let seconds): ttl > seconds ? ttl &- seconds : 0
      case .fixed(let ttl): ttl
      }
    }
  }

  private var bytes = ByteBuffer(capacity: 2048)
  private var header = Header(id: 0, flags: [])
  private var questionEnd = 0
  /// Where the records that may be left out start, if there are any.
  private var essentialLength = 0
  private var isAuthentic = false
  /// No record added from now until the next `begin` gets a longer TTL.
  public var longestTTL = UInt32.max

  public init() {}

  public var span: Span<UInt8> {
    @_lifetime(borrow self) borrowing get { bytes.span }
  }

  public var copy: [UInt8] { Array(span) }
  public var answerCount: Int { Int(header.answerCount) }

  /// Starts from a message's header and question, which keeps the client's ID and letter case.
  /// `answers` records may follow the question, when this resumes a reply that had to wait.
  public mutating func begin(_ start: Span<UInt8>, to query: @_addressable Query, answers: Int = 0)
  {
    begin(start, echoing: query.header)
    header.answerCount = UInt16(truncatingIfNeeded: answers)
    questionEnd = query.question.end
  }

  /// A whole reply to a message whose question cannot be read.
  public mutating func reject(_ message: Span<UInt8>, _ received: Header, with code: ResponseCode) {
    begin(message.extracting(first: Header.length), echoing: received)
    header.questionCount = 0
    header.flags.rawValue |= code.rawValue & 0xF
    header.store(in: &bytes)
  }

  /// Drops the records added so far.
  public mutating func removeRecords() {
    bytes.truncate(to: questionEnd)
    header.answerCount = 0
    header.authorityCount = 0
    header.additionalCount = 0
  }

  public mutating func add(_ data: RecordData, owner: @_addressable Name, ttl: UInt32) {
    beginRecord(owner, data.type, ttl: ttl, length: data.bytes.count)
    bytes.append(data.bytes.span)
    header.answerCount &+= 1
  }

  public mutating func add(_ address: IPAddress, owner: @_addressable Name, ttl: UInt32) {
    if address.isVersion4 {
      beginRecord(owner, .a, ttl: ttl, length: 4)
      bytes.append(bigEndian: address.version4Bits)
    } else {
      beginRecord(owner, .aaaa, ttl: ttl, length: 16)
      bytes.append(bigEndian: address.high)
      bytes.append(bigEndian: address.low)
    }
    header.answerCount &+= 1
  }

  /// Adds the hints of the SVCB answers as additional A and AAAA records of their targets. No other
  /// record may follow.
  public mutating func addAddressesOfServices() {
    let message = copy
    var records = RecordReader(header, from: questionEnd)
    var added: [(owner: Name, address: IPAddress)] = []
    essentialLength = bytes.count
    while let record = try? records.next(in: message.span) {
      var offset = record.data.lowerBound + 2
      guard record.type == .svcb, let target = try? Name(reading: message.span, at: &offset),
        !target.isRoot
      else { continue }
      _ = record.hasAddress(in: message.span) { address in
        if !added.contains(where: { $0 == (target, address) }) { added.append((target, address)) }
        return false
      }
      for (owner, address) in added.dropFirst(Int(header.additionalCount)) {
        add(address, owner: owner, ttl: record.ttl)
        header.answerCount &-= 1
        header.additionalCount &+= 1
      }
    }
  }

  /// The SOA that lets a client cache a negative answer, with the contents of RFC 6303 §3.
  public mutating func addAuthority(zone: @_addressable Name, ttl: UInt32) {
    let names: StaticString = "\u{9}localhost\0\u{6}nobody\u{7}invalid\0"
    beginRecord(zone, .soa, ttl: ttl, length: names.utf8CodeUnitCount &+ 20)
    bytes.append(literal: names)
    let numbers: InlineArray<5, UInt32> = [1, 3600, 1200, 604_800, ttl]
    for index in numbers.indices { bytes.append(bigEndian: numbers[index]) }
    header.authorityCount &+= 1
  }

  /// Adds an upstream's records, with its addresses rotated by some steps.
  public mutating func add(_ answer: Answer, ageing: Ageing, rotation: Int = 0) {
    let message = answer.message
    guard let original = try? Header(reading: message) else { return }
    header.flags.formUnion(original.flags.intersection(.truncated))
    guard header.answerCount == 0 else { return addExpanded(answer, original, ageing, rotation) }
    // The question has the same length here, so every offset and compression pointer still holds.
    bytes.append(message.extracting(droppingFirst: questionEnd))
    let offsets = answer.ttlOffsets
    for index in 0..<offsets.count / 2 {
      let offset = Int(offsets.uint16(at: index &* 2))
      bytes.store(bigEndian: min(ageing(message.uint32(at: offset)), longestTTL), at: offset)
    }
    for index in rotation == 0 ? 0..<0 : answer.addressSet.indices {
      let address = message.extracting(answer.address(inPlaceOf: index, rotatedBy: rotation))
      bytes.store(address, at: Int(offsets.uint16(at: index &* 2)) &+ 6)
    }
    header.answerCount = original.answerCount
    header.authorityCount = original.authorityCount
    header.additionalCount = original.additionalCount
    essentialLength = Int(answer.essentialLength)
    // A stale answer may have outlived its signatures.
    if case .by = ageing { isAuthentic = original.flags.contains(.authenticData) }
  }

  /// Adds the CNAME and DNAME records of an upstream's answer, up to and including `last`.
  public mutating func addAliases(
    of answer: Answer, to question: @_addressable Question, through last: Record, ageing: Ageing
  ) {
    answer.forEachRecord(after: question.end) { record in
      if record.type == .cname || record.type == .dname {
        addExpanded(record, of: answer.message, ageing)
      }
      return record.start < last.start
    }
  }

  /// Ends a reply that passes on an upstream's answer, with its Extended DNS Errors.
  public mutating func finish(
    passingOn answer: Answer, to query: @_addressable Query, over channel: Channel,
    error: ExtendedError? = nil
  ) {
    finish(answer.responseCode, query, channel, error, options: answer.extendedErrors)
  }

  public mutating func finish(
    _ code: ResponseCode, to query: @_addressable Query, over channel: Channel,
    error: ExtendedError? = nil
  ) {
    finish(code, query, channel, error, options: Span())
  }

  private mutating func finish(
    _ code: ResponseCode, _ query: @_addressable Query, _ channel: Channel, _ error: ExtendedError?,
    options: Span<UInt8>
  ) {
    // RFC 1035 §4.2.1 allows 512 bytes, and RFC 6891 §6.2.3 reads smaller offers as that.
    let offer = min(max(Int(query.edns?.payloadSize ?? 0), 512), EDNS.payloadLimit)
    let limit = channel == .udp ? offer : Header.largestMessage
    fit(within: limit &- (query.edns == nil ? 0 : EDNS.recordLength))
    if let edns = query.edns {
      let writer = OPTWriter(in: &bytes, code: code, wantsDNSSEC: edns.wantsDNSSEC)
      if let error, bytes.count &+ error.optionLength <= limit { writer.add(error, to: &bytes) }
      if !options.isEmpty, bytes.count &+ options.count <= limit {
        writer.add(options: options, to: &bytes)
      }
      if edns.isPadded, channel.isEncrypted {
        writer.pad(&bytes, from: 0, toMultipleOf: EDNS.responseBlock)
      }
      header.additionalCount &+= 1
    }
    // RFC 6840 §5.8.
    if isAuthentic, query.header.flags.contains(.authenticData) || query.edns?.wantsDNSSEC == true {
      header.flags.formUnion(.authenticData)
    }
    header.flags.rawValue |= code.rawValue & 0xF
    header.store(in: &bytes)
  }

  private mutating func begin(_ start: Span<UInt8>, echoing received: Header) {
    let echoed = Header.Flags.opcode.union(.recursionDesired).union(.checkingDisabled)
    let flags = received.flags.intersection(echoed).union(.response).union(.recursionAvailable)
    header = Header(id: received.id, flags: flags)
    isAuthentic = false
    longestTTL = .max
    bytes.removeAll()
    bytes.append(start)
  }

  /// Leaving out additional records needs no TC bit (RFC 2181 §9). A client discards the records of
  /// a truncated reply, so none are sent.
  private mutating func fit(within limit: Int) {
    guard bytes.count > limit else { return }
    if header.additionalCount > 0, essentialLength <= limit {
      bytes.truncate(to: essentialLength)
      header.additionalCount = 0
    } else {
      removeRecords()
      header.flags.formUnion(.truncated)
    }
  }

  private mutating func beginRecord(
    _ owner: @_addressable Name, _ type: RecordType, ttl: UInt32, length: Int
  ) {
    if isNameAsked(owner) {
      bytes.append(bigEndian: 0xC000 | UInt16(Header.length))
    } else {
      bytes.append(owner.span)
    }
    bytes.append(bigEndian: UInt32(type.rawValue) << 16 | UInt32(Question.internetClass))
    bytes.append(bigEndian: min(ttl, longestTTL))
    bytes.append(bigEndian: UInt16(truncatingIfNeeded: length))
  }

  private func isNameAsked(_ name: @_addressable Name) -> Bool {
    bytes.span.extracting(Header.length..<questionEnd &- 4).equals(ignoringCase: name)
  }

  /// Behind a local CNAME the records move, so their names are written out in full.
  private mutating func addExpanded(
    _ answer: Answer, _ original: Header, _ ageing: Ageing, _ rotation: Int
  ) {
    let message = answer.message
    guard let start = try? Question(reading: message).end else { return }
    var records = RecordReader(original, from: start)
    var index = 0
    while var record = try? records.next(in: message), record.section != .additional {
      if answer.addressSet.indices.contains(index) {
        record.data = answer.address(inPlaceOf: index, rotatedBy: rotation)
      }
      addExpanded(record, of: message, ageing)
      index &+= 1
    }
  }

  private mutating func addExpanded(_ record: Record, of message: Span<UInt8>, _ ageing: Ageing) {
    let before = bytes.count
    guard before <= Header.largestMessage else { return }
    do {
      _ = try bytes.appendName(from: message, at: record.start)
      bytes.append(bigEndian: UInt32(record.type.rawValue) << 16 | UInt32(record.recordClass))
      bytes.append(bigEndian: min(ageing(record.ttl), longestTTL))
      bytes.append(bigEndian: 0 as UInt16)
      let data = bytes.count
      try record.appendData(from: message, to: &bytes)
      bytes.store(bigEndian: UInt16(truncatingIfNeeded: bytes.count - data), at: data - 2)
    } catch {
      return bytes.truncate(to: before)
    }
    if record.section == .answer { header.answerCount &+= 1 } else { header.authorityCount &+= 1 }
  }
}
