import Primitives

/// Where a resource record lies in its message, and its fixed fields.
public struct Record: Sendable {
  public enum Section: Sendable { case answer, authority, additional }

  public var section: Section
  /// The offset of its owner's name.
  public var start: Int
  public var type: RecordType
  public var recordClass: UInt16
  public var ttl: UInt32
  public var data: Range<Int>

  var ttlOffset: Int { data.lowerBound &- 6 }
  var isAddress: Bool { recordClass == Question.internetClass && (type == .a || type == .aaaa) }

  /// The name that the data starts with: a CNAME's target.
  public func target(in message: Span<UInt8>) -> Name? {
    var offset = data.lowerBound
    return try? Name(reading: message, at: &offset)
  }

  /// Whether `test` holds for an address in this A or AAAA record, or among its service hints.
  public func hasAddress(in message: Span<UInt8>, where test: (IPAddress) -> Bool) -> Bool {
    func search(_ range: Range<Int>, width: Int) -> Bool {
      var offset = range.lowerBound
      while offset &+ width <= range.upperBound {
        let address = IPAddress(bytes: message.extracting(offset..<offset &+ width))
        if let address, test(address) { return true }
        offset &+= width
      }
      return false
    }
    if type == .a || type == .aaaa { return search(data, width: type == .a ? 4 : 16) }
    guard type == .https || type == .svcb,
      let start = try? message.endOfName(at: data.lowerBound &+ 2), start <= data.upperBound
    else { return false }
    var parameters = OptionReader(start..<data.upperBound)
    while let (key, value) = parameters.next(in: message) {
      // ipv4hint and ipv6hint, RFC 9460 §7.3.
      if key == 4 || key == 6, search(value, width: key == 4 ? 4 : 16) { return true }
    }
    return false
  }

  /// Checks the data of the types whose shape pinion or any stub resolver relies on.
  func checkData(in message: Span<UInt8>) throws(WireError) {
    var end = data.upperBound
    if let layout = type.nameLayout {
      end = data.lowerBound &+ layout.before
      for _ in 0..<layout.names { end = try message.endOfName(at: end) }
      end &+= layout.after
    } else if isAddress {
      end = data.lowerBound &+ (type == .a ? 4 : 16)
    }
    guard end == data.upperBound else { throw .badRecordData(type) }
  }

  /// Refuses the record if one of its names is made of any bytes for which `isForbidden` holds.
  func checkNames(in message: Span<UInt8>, avoiding isForbidden: (Range<Int>) -> Bool)
    throws(WireError)
  {
    _ = try message.endOfName(at: start, avoiding: isForbidden)
    guard let layout = type.nameLayout else { return }
    var offset = data.lowerBound &+ layout.before
    for _ in 0..<layout.names { offset = try message.endOfName(at: offset, avoiding: isForbidden) }
  }

  /// Appends the data with its names written out, so that it can stand in another message.
  func appendData(from message: Span<UInt8>, to output: inout ByteBuffer) throws(WireError) {
    try checkData(in: message)
    var offset = data.lowerBound
    if let layout = type.nameLayout {
      output.append(message.extracting(offset..<offset + layout.before))
      offset += layout.before
      for _ in 0..<layout.names { offset = try output.appendName(from: message, at: offset) }
    }
    output.append(message.extracting(offset..<data.upperBound))
  }
}

extension RecordType {
  /// For the types whose data may hold compressed names (RFC 3597 §4): the bytes before the names,
  /// their number, and the bytes after them.
  var nameLayout: (before: Int, names: Int, after: Int)? {
    switch rawValue {
    case 2...5, 7...9, 12, 39: (0, 1, 0)  // NS, MD, MF, CNAME, MB, MG, MR, PTR, DNAME
    case 6: (0, 2, 20)  // SOA
    case 14, 17: (0, 2, 0)  // MINFO, RP
    case 15, 18, 21, 36: (2, 1, 0)  // MX, AFSDB, RT, KX
    case 26: (2, 2, 0)  // PX
    case 33: (6, 1, 0)  // SRV
    default: nil
    }
  }
}

/// Walks the records of a message, checking each owner's name and each length.
public struct RecordReader {
  private let header: Header
  private var position: Int
  private var index = 0

  /// `start` is the end of the question.
  public init(_ header: Header, from start: Int) {
    self.header = header
    position = start
  }

  public mutating func next(in message: Span<UInt8>) throws(WireError) -> Record? {
    let authorityStart = Int(header.answerCount)
    let additionalStart = authorityStart &+ Int(header.authorityCount)
    guard index < additionalStart &+ Int(header.additionalCount) else {
      guard position == message.count else { throw .trailingBytes(message.count &- position) }
      return nil
    }
    let fields = try message.endOfName(at: position)
    guard fields &+ 10 <= message.count else { throw .cutOff(at: fields) }
    let end = fields &+ 10 &+ Int(message.uint16(at: fields &+ 8))
    guard end <= message.count else { throw .cutOff(at: fields) }
    defer {
      position = end
      index &+= 1
    }
    return Record(
      section: index < authorityStart
        ? .answer : index < additionalStart ? .authority : .additional,
      start: position, type: RecordType(rawValue: message.uint16(at: fields)),
      recordClass: message.uint16(at: fields &+ 2), ttl: message.uint32(at: fields &+ 4),
      data: fields &+ 10..<end)
  }
}
