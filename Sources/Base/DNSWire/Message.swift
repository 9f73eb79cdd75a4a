import Primitives

/// A whole message, decoded into values. That allocates, so a client's query is read in place.
public struct Message: Sendable {
  public struct Entry: Equatable, CustomStringConvertible, Sendable {
    public var section: Record.Section
    public var owner: Name
    public var ttl: UInt32
    public var data: RecordData

    /// One line of a zone file.
    public var description: String {
      "\(owner.isRoot ? "" : owner.description). \(ttl) IN \(data.type) \(data)"
    }
  }

  public var header: Header
  public var question: Question?
  /// All but the OPT record.
  public var records: [Entry] = []
  public var edns: EDNS?
  public var extendedErrors: [(code: UInt16, text: String)] = []

  public init(reading message: Span<UInt8>) throws(WireError) {
    header = try Header(reading: message)
    guard header.questionCount <= 1 else { throw .questionCount(Int(header.questionCount)) }
    if header.questionCount == 1 { question = try Question(reading: message) }
    var reader = RecordReader(header, from: question?.end ?? Header.length)
    while let record = try reader.next(in: message) {
      if record.type == .opt {
        try readOPT(record, in: message)
        continue
      }
      var offset = record.start
      var data = ByteBuffer()
      try record.appendData(from: message, to: &data)
      records.append(
        Entry(
          section: record.section, owner: try Name(reading: message, at: &offset), ttl: record.ttl,
          data: RecordData(type: record.type, bytes: Array(data.span))))
    }
  }

  public var responseCode: ResponseCode {
    ResponseCode(rawValue: header.responseCode.rawValue | (edns?.upperCodeBits ?? 0))
  }

  public var answers: [Entry] { records.filter { $0.section == .answer } }

  private mutating func readOPT(_ record: Record, in message: Span<UInt8>) throws(WireError) {
    guard edns == nil else { throw .badOPT(at: record.start) }
    edns = try EDNS(record, in: message)
    var options = OptionReader(record.data)
    while let (code, value) = options.next(in: message) {
      guard code == EDNS.extendedErrorOption, value.count >= 2 else { continue }
      let text = String(decoding: message.extracting(value.dropFirst(2)))
      extendedErrors.append((message.uint16(at: value.lowerBound), text))
    }
  }
}
