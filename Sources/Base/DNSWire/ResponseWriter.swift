import Primitives

/// Writes a response from record sets, with compressed names.
public struct ResponseWriter: ~Copyable {
  /// Names to point to. Looking among more would cost more than it saves.
  private static var targetLimit: Int { 64 }

  private var bytes = ByteBuffer(capacity: 512)
  private var header: Header
  private var targets: [(name: ArraySlice<UInt8>, offset: UInt16)] = []

  public init(to question: Question, code: ResponseCode, flags: Header.Flags = []) {
    header = Header(id: 0, flags: flags.union(.response).union(.recursionAvailable))
    header.flags.rawValue |= code.rawValue & 0xF
    bytes.append(zeros: Header.length)
    appendName(Array(question.name.span)[...])
    bytes.append(bigEndian: question.type.rawValue)
    bytes.append(bigEndian: question.recordClass)
  }

  /// Adds a set and its signatures. The answer section's sets must come first.
  public mutating func add(_ set: RRset) {
    for record in set.records { add(record, of: set.type, to: set) }
    for signature in set.signatures { add(signature, of: .rrsig, to: set) }
  }

  /// Ends the message, with these Extended DNS Errors.
  public consuming func finish(errors: [(code: UInt16, text: String)] = []) -> [UInt8] {
    if !errors.isEmpty {
      var options = ByteBuffer()
      for error in errors {
        options.append(bigEndian: EDNS.extendedErrorOption)
        options.append(bigEndian: UInt16(truncatingIfNeeded: error.text.utf8.count + 2))
        options.append(bigEndian: error.code)
        options.append(error.text)
      }
      let writer = OPTWriter(in: &bytes, code: .noError, wantsDNSSEC: false)
      writer.add(options: options.span, to: &bytes)
      header.additionalCount = 1
    }
    header.store(in: &bytes)
    return Array(bytes.span)
  }

  private mutating func add(_ data: [UInt8], of type: RecordType, to set: RRset) {
    appendName(set.owner.bytes[...])
    bytes.append(bigEndian: type.rawValue)
    bytes.append(bigEndian: Question.internetClass)
    bytes.append(bigEndian: set.ttl)
    bytes.append(bigEndian: 0 as UInt16)
    let start = bytes.count
    appendData(data, of: type)
    bytes.store(bigEndian: UInt16(truncatingIfNeeded: bytes.count - start), at: start - 2)
    if set.section == .answer { header.answerCount &+= 1 } else { header.authorityCount &+= 1 }
  }

  /// RFC 3597 §4 allows compression only in the types of RFC 1035, whose numbers end with TXT's.
  private mutating func appendData(_ data: [UInt8], of type: RecordType) {
    var offset = 0
    if let layout = type.nameLayout, type.rawValue < RecordType.txt.rawValue,
      layout.before <= data.count
    {
      offset = layout.before
      bytes.append(data.span.extracting(first: offset))
      for _ in 0..<layout.names {
        guard let name = CompactName(reading: data, at: offset) else { break }
        appendName(data[offset..<offset + name.count])
        offset += name.count
      }
    }
    bytes.append(data.span.extracting(droppingFirst: offset))
  }

  private mutating func appendName(_ name: ArraySlice<UInt8>) {
    var rest = name
    while let length = rest.first, length != 0 {
      if let target = targets.first(where: { $0.name == rest }) {
        return bytes.append(bigEndian: 0xC000 | target.offset)
      }
      if bytes.count < 0x4000, targets.count < Self.targetLimit {
        targets.append((rest, UInt16(bytes.count)))
      }
      for byte in rest.prefix(Int(length) + 1) { bytes.append(byte) }
      rest = rest.dropFirst(Int(length) + 1)
    }
    bytes.append(0)
  }
}
