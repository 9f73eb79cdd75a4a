import Primitives

/// What an OPT record says (RFC 6891).
public struct EDNS: Sendable {
  /// Fits the smallest IPv6 MTU, 1,280, after the IP and UDP headers, so nothing is fragmented.
  public static var payloadLimit: Int { 1232 }
  /// The block lengths of RFC 8467.
  static var queryBlock: Int { 128 }
  static var responseBlock: Int { 468 }
  /// An OPT record without options.
  static var recordLength: Int { 11 }

  static var paddingOption: UInt16 { 12 }
  static var extendedErrorOption: UInt16 { 15 }

  public var payloadSize: UInt16
  public var version: UInt8
  public var wantsDNSSEC: Bool
  public var isPadded = false
  /// The FORMERR for this must itself carry an OPT record (RFC 6891 §7).
  public var hasBrokenOptions = false
  var upperCodeBits: UInt16

  init(_ record: Record, in message: Span<UInt8>) throws(WireError) {
    guard record.section == .additional, message[record.start] == 0 else {
      throw .badOPT(at: record.start)
    }
    payloadSize = record.recordClass
    upperCodeBits = UInt16(truncatingIfNeeded: record.ttl >> 24) << 4
    version = UInt8(truncatingIfNeeded: record.ttl >> 16)
    wantsDNSSEC = record.ttl & 0x8000 != 0
    var options = OptionReader(record.data)
    while let option = options.next(in: message) {
      if option.code == Self.paddingOption { isPadded = true }
    }
    hasBrokenOptions = !options.isAtEnd
  }
}

/// Walks pairs of a 16-bit code and a value behind its length: EDNS options and SVCB parameters.
struct OptionReader {
  private var position: Int
  private let end: Int

  init(_ range: Range<Int>) {
    position = range.lowerBound
    end = range.upperBound
  }

  var isAtEnd: Bool { position == end }

  /// The next pair, or nil at the end or at one that overruns it.
  mutating func next(in message: Span<UInt8>) -> (code: UInt16, value: Range<Int>)? {
    let start = position &+ 4
    guard start <= end, case let stop = start &+ Int(message.uint16(at: position &+ 2)), stop <= end
    else { return nil }
    defer { position = stop }
    return (message.uint16(at: position), start..<stop)
  }
}

/// Writes the OPT record that ends a message, and keeps its length right as options are added.
struct OPTWriter {
  private let optionsStart: Int

  init(in message: inout ByteBuffer, code: ResponseCode, wantsDNSSEC: Bool) {
    message.append(0)
    message.append(bigEndian: UInt32(RecordType.opt.rawValue) << 16 | UInt32(EDNS.payloadLimit))
    message.append(bigEndian: UInt32(code.rawValue >> 4) << 24 | (wantsDNSSEC ? 0x8000 : 0))
    message.append(bigEndian: 0 as UInt16)
    optionsStart = message.count
  }

  func add(options: Span<UInt8>, to message: inout ByteBuffer) {
    message.append(options)
    updateLength(&message)
  }

  func add(_ error: ExtendedError, to message: inout ByteBuffer) {
    message.append(bigEndian: EDNS.extendedErrorOption)
    message.append(bigEndian: UInt16(truncatingIfNeeded: error.optionLength &- 4))
    message.append(bigEndian: error.code.rawValue)
    message.append(literal: error.text)
    updateLength(&message)
  }

  /// Pads the message that begins at `start`, as far as the largest message allows.
  func pad(_ message: inout ByteBuffer, from start: Int, toMultipleOf block: Int) {
    let length = message.count &- start &+ 4
    guard length <= Header.largestMessage else { return }
    let padding = min((block &- length % block) % block, Header.largestMessage &- length)
    message.append(bigEndian: UInt32(EDNS.paddingOption) << 16 | UInt32(padding))
    message.append(zeros: padding)
    updateLength(&message)
  }

  private func updateLength(_ message: inout ByteBuffer) {
    let length = UInt16(truncatingIfNeeded: message.count &- optionsStart)
    message.store(bigEndian: length, at: optionsStart &- 2)
  }
}

extension ExtendedError {
  var optionLength: Int { 6 &+ text.utf8CodeUnitCount }
}
