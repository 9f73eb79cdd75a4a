import Primitives

public struct Question: Equatable, Sendable {
  @inlinable public static var internetClass: UInt16 { 1 }

  public var name: Name
  public var type: RecordType
  public var recordClass: UInt16

  public init(_ name: Name, _ type: RecordType, recordClass: UInt16 = internetClass) {
    self.name = name
    self.type = type
    self.recordClass = recordClass
  }

  /// Reads the first question. Its name cannot be compressed, as nothing precedes it.
  public init(reading message: Span<UInt8>) throws(WireError) {
    self.init(.root, .ns)
    try fill(from: message)
  }

  fileprivate mutating func fill(from message: Span<UInt8>) throws(WireError) {
    var offset = Header.length
    try name.fill(from: message, at: &offset)
    guard offset &+ 4 <= message.count else { throw .cutOff(at: offset) }
    type = RecordType(rawValue: message.uint16(at: offset))
    recordClass = message.uint16(at: offset &+ 2)
  }

  /// Where the records begin in a message that holds this question.
  @inlinable public var end: Int { Header.length &+ name.count &+ 4 }

  /// Whether this is the message's question, whatever the case of its letters.
  @_addressableSelf
  public func isAsked(in message: Span<UInt8>) -> Bool {
    guard message.count >= end, message.uint16(at: 4) == 1,
      message.uint16(at: end &- 4) == type.rawValue, message.uint16(at: end &- 2) == recordClass
    else { return false }
    return message.extracting(Header.length..<end &- 4).equals(ignoringCase: name)
  }

  /// Appends a query for this question. It asks for the AD bit, so that one answer serves clients
  /// that want it and clients that do not (RFC 6840 §5.7).
  ///
  /// Without EDNS there is no DO bit and no padding. AD is left out too, since a server that old
  /// may insist that the bit is zero (RFC 1035 §4.1.1).
  @_addressableSelf
  public func appendQuery(
    id: UInt16, options: QueryOptions = [], usesEDNS: Bool = true, isPadded: Bool = false,
    to message: inout ByteBuffer
  ) {
    let start = message.count
    var flags = Header.Flags.recursionDesired
    if usesEDNS { flags.formUnion(.authenticData) }
    if options.contains(.checkingDisabled) { flags.formUnion(.checkingDisabled) }
    message.append(bigEndian: UInt32(id) << 16 | UInt32(flags.rawValue))
    // The four counts: one question, and the OPT record.
    message.append(bigEndian: 1 << 48 | (usesEDNS ? 1 : 0) as UInt64)
    message.append(name.span)
    message.append(bigEndian: UInt32(type.rawValue) << 16 | UInt32(recordClass))
    guard usesEDNS else { return }
    let writer = OPTWriter(in: &message, code: .noError, wantsDNSSEC: options.contains(.dnssecOK))
    if isPadded { writer.pad(&message, from: start, toMultipleOf: EDNS.queryBlock) }
  }
}

/// The bits of a query that change its answer, and so belong in the cache's key.
public struct QueryOptions: OptionSet, Sendable {
  public var rawValue: UInt8

  @inlinable public init(rawValue: UInt8) { self.rawValue = rawValue }

  @inlinable public static var dnssecOK: Self { Self(rawValue: 1) }
  @inlinable public static var checkingDisabled: Self { Self(rawValue: 2) }
}

/// A client's message, read in place.
public struct Query: Sendable {
  public var header = Header(id: 0, flags: [])
  public var question = Question(.root, .ns)
  public var edns: EDNS?

  /// A blank to `fill`.
  public init() {}

  public init(reading message: Span<UInt8>) throws(WireError) { try fill(from: message) }

  /// Reads into a blank. An initializer's result would be copied at each level on its way out.
  public mutating func fill(from message: Span<UInt8>) throws(WireError) {
    header = try Header(reading: message)
    guard header.questionCount == 1 else { throw .questionCount(Int(header.questionCount)) }
    try question.fill(from: message)
    var records = RecordReader(header, from: question.end)
    // Some devices send more than their records fill, so whatever follows the last is not read.
    let count = Int(header.answerCount) &+ Int(header.authorityCount) &+ Int(header.additionalCount)
    for _ in 0..<count {
      guard let record = try records.next(in: message), record.type == .opt else { continue }
      guard edns == nil else { throw .badOPT(at: record.start) }
      edns = try EDNS(record, in: message)
    }
  }

  @inlinable public var options: QueryOptions {
    var options = QueryOptions()
    if edns?.wantsDNSSEC == true { options.formUnion(.dnssecOK) }
    if header.flags.contains(.checkingDisabled) { options.formUnion(.checkingDisabled) }
    return options
  }
}
