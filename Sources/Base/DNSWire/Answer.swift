import Primitives

/// The bounds put on an answer's TTLs, in seconds.
public struct TTLBounds: Sendable {
  public var minimum: UInt32
  public var maximum: UInt32
  public var negativeMinimum: UInt32 = 0
  public var negativeMaximum: UInt32

  public init(minimum: UInt32 = 0, maximum: UInt32 = .max, negativeMaximum: UInt32 = .max) {
    self.minimum = minimum
    self.maximum = maximum
    self.negativeMaximum = negativeMaximum
  }
}

/// An upstream's response that has been checked, in the form that is cached and served: serving it
/// is a copy and a patch.
public struct Answer: Sendable {
  /// More than any server's Extended DNS Errors, and little enough to fit a datagram.
  private static var extendedErrorLimit: Int { 400 }

  /// The message with its question in lower case and without OPT, then the 16-bit offset of each
  /// TTL, then its Extended DNS Error options.
  private var storage: [UInt8] = []
  private var messageLength: UInt16 = 0
  private var recordCount: UInt16 = 0
  /// Where the additional section starts.
  private(set) var essentialLength: UInt16 = 0
  public private(set) var responseCode: ResponseCode
  /// How many seconds it may be cached for.
  public private(set) var lifetime = UInt32.max
  public private(set) var hasAlias = false
  public private(set) var hasPrivateAddress = false
  /// The records that hold the addresses asked for, by their place in the message.
  private(set) var addressSet = AddressSet()

  /// - Parameters:
  ///   - age: the seconds that it has spent in an HTTP cache.
  ///   - scratch: working space, so that the answer itself is the only allocation.
  public init(
    reading message: Span<UInt8>, to question: @_addressable Question, age: UInt32 = 0,
    bounds: TTLBounds, scratch: inout ByteBuffer
  ) throws(WireError) {
    var header = try Header(reading: message)
    guard header.flags.contains(.response), header.flags.isDisjoint(with: .opcode),
      message.count <= Header.largestMessage
    else { throw .notAResponse }
    guard question.isAsked(in: message) else { throw .anotherQuestion }
    responseCode = header.responseCode
    let summary = try ResponseSummary(message, header, question)
    responseCode.rawValue |= summary.upperCodeBits
    hasAlias = summary.hasAlias
    hasPrivateAddress = summary.hasPrivateAddress
    addressSet = summary.addressSet

    // OPT is nearly always last. Whatever follows it is optional, and goes with it.
    let length = summary.opt?.start ?? message.count
    messageLength = UInt16(truncatingIfNeeded: length)
    essentialLength = UInt16(truncatingIfNeeded: summary.essentialLength)
    header.additionalCount = summary.additionalCount
    scratch.removeAll()
    scratch.append(message.extracting(first: length))
    header.store(in: &scratch)
    scratch.store(question.name.span, at: Header.length)

    let isNegative = responseCode == .nameError || !summary.hasData
    var records = RecordReader(header, from: question.end)
    while let record = try records.next(in: message.extracting(first: length)) {
      let ttl = Self.ttl(of: record, in: message, isNegative: isNegative, age: age, bounds: bounds)
      scratch.store(bigEndian: ttl, at: record.ttlOffset)
      scratch.append(bigEndian: UInt16(truncatingIfNeeded: record.ttlOffset))
      // Ageing and rotation rewrite TTLs and addresses, and would change a name that pointed there.
      let offsets = scratch.span.extracting(droppingFirst: length)
      let rotated = offsets.extracting(first: summary.addressSet.indices.upperBound &* 2)
        .extracting(droppingFirst: summary.addressSet.indices.lowerBound &* 2)
      try record.checkNames(in: message) {
        Self.overlaps($0, fieldsAt: offsets, width: 4)
          || Self.overlaps($0, fieldsAt: rotated, width: question.type == .a ? 10 : 22)
      }
      recordCount &+= 1
      lifetime = min(lifetime, ttl)
    }
    let isComplete = responseCode == .noError || responseCode == .nameError
    // RFC 2308 §5: without an SOA, nothing in a negative answer says how long it holds.
    if isNegative, !summary.hasSOA { lifetime = min(lifetime, bounds.negativeMinimum) }
    if !isComplete || header.flags.contains(.truncated) { lifetime = 0 }
    if let opt = summary.opt { Self.appendExtendedErrors(of: opt, in: message, to: &scratch) }
    storage = Array(scratch.span)
  }

  /// Clears the AD bit, which means nothing from a server that anyone on the path could play
  /// (RFC 4035 §4.9.3).
  public mutating func clearAuthenticData() {
    storage[3] &= ~UInt8(Header.Flags.authenticData.rawValue)
  }

  /// A whole, valid message.
  public var message: Span<UInt8> {
    @_lifetime(borrow self) borrowing get { storage.span.extracting(first: Int(messageLength)) }
  }

  public var question: Question? { try? Question(reading: message) }

  public func isFor(_ question: @_addressable Question) -> Bool { question.isAsked(in: message) }

  public var byteCount: Int { storage.count }

  var ttlOffsets: Span<UInt8> {
    @_lifetime(borrow self) borrowing get {
      storage.span.extracting(droppingFirst: Int(messageLength))
        .extracting(first: Int(recordCount) &* 2)
    }
  }

  var extendedErrors: Span<UInt8> {
    @_lifetime(borrow self) borrowing get {
      storage.span.extracting(droppingFirst: Int(messageLength) &+ Int(recordCount) &* 2)
    }
  }

  /// Whether the order of its addresses can change.
  public var hasSeveralAddresses: Bool { addressSet.count > 1 }

  /// Calls `visit` with each record of the answer section, in order, until it returns false.
  public func forEachRecord(after questionEnd: Int, _ visit: (Record) -> Bool) {
    guard let header = try? Header(reading: message) else { return }
    var records = RecordReader(header, from: questionEnd)
    while let record = try? records.next(in: message), record.section == .answer {
      if !visit(record) { return }
    }
  }

  /// The address that stands in a record's place when the set is rotated by `steps`.
  func address(inPlaceOf index: Int, rotatedBy steps: Int) -> Range<Int> {
    let first = addressSet.indices.lowerBound
    let source = first &+ (index &- first &+ steps) % Int(addressSet.count)
    let start = Int(ttlOffsets.uint16(at: source &* 2)) &+ 6
    return start..<start &+ Int(message.uint16(at: start &- 2))
  }

  private static func overlaps(_ bytes: Range<Int>, fieldsAt offsets: Span<UInt8>, width: Int)
    -> Bool
  {
    var low = 0
    var high = offsets.count / 2
    while low < high {
      let middle = (low &+ high) / 2
      let start = Int(offsets.uint16(at: middle &* 2))
      if start &+ width <= bytes.lowerBound {
        low = middle &+ 1
      } else if start >= bytes.upperBound {
        high = middle
      } else {
        return true
      }
    }
    return false
  }

  private static func ttl(
    of record: Record, in message: Span<UInt8>, isNegative: Bool, age: UInt32, bounds: TTLBounds
  ) -> UInt32 {
    // RFC 2181 §8 reads a TTL with its top bit set as zero.
    var ttl = record.ttl > Int32.max ? 0 : record.ttl
    var floor = bounds.minimum
    var ceiling = bounds.maximum
    if isNegative, record.section == .authority {
      floor = max(floor, bounds.negativeMinimum)
      ceiling = min(ceiling, bounds.negativeMaximum)
      if record.type == .soa { ttl = min(ttl, message.uint32(at: record.data.upperBound &- 4)) }
    }
    return min(max(ttl > age ? ttl &- age : 0, floor), ceiling)
  }

  private static func appendExtendedErrors(
    of opt: Record, in message: Span<UInt8>, to output: inout ByteBuffer
  ) {
    let limit = output.count + extendedErrorLimit
    var options = OptionReader(opt.data)
    while let (code, value) = options.next(in: message) {
      guard code == EDNS.extendedErrorOption, value.count >= 2,
        output.count + 4 + value.count <= limit
      else { continue }
      output.append(message.extracting(value.lowerBound - 4..<value.upperBound))
    }
  }
}
