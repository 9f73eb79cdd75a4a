import Primitives

/// The twelve bytes that start every message (RFC 1035 §4.1.1).
public struct Header: Sendable {
  @inlinable public static var length: Int { 12 }
  /// What the two length bytes on a stream can express (RFC 1035 §4.2.2).
  @inlinable public static var largestMessage: Int { 65535 }

  public struct Flags: OptionSet, Sendable {
    public var rawValue: UInt16

    @inlinable public init(rawValue: UInt16) { self.rawValue = rawValue }

    @inlinable public static var response: Self { Self(rawValue: 0x8000) }
    /// All clear for a standard query.
    @inlinable public static var opcode: Self { Self(rawValue: 0x7800) }
    @inlinable public static var authoritative: Self { Self(rawValue: 0x0400) }
    @inlinable public static var truncated: Self { Self(rawValue: 0x0200) }
    @inlinable public static var recursionDesired: Self { Self(rawValue: 0x0100) }
    @inlinable public static var recursionAvailable: Self { Self(rawValue: 0x0080) }
    @inlinable public static var authenticData: Self { Self(rawValue: 0x0020) }
    @inlinable public static var checkingDisabled: Self { Self(rawValue: 0x0010) }
    @inlinable public static var responseCode: Self { Self(rawValue: 0x000F) }
  }

  public var id: UInt16
  public var flags: Flags
  public var questionCount: UInt16 = 1
  public var answerCount: UInt16 = 0
  public var authorityCount: UInt16 = 0
  public var additionalCount: UInt16 = 0

  @inlinable public init(id: UInt16, flags: Flags) {
    self.id = id
    self.flags = flags
  }

  @inlinable public init(reading message: Span<UInt8>) throws(WireError) {
    guard message.count >= Self.length else { throw .cutOff(at: message.count) }
    id = message.uint16(at: 0)
    flags = Flags(rawValue: message.uint16(at: 2))
    questionCount = message.uint16(at: 4)
    answerCount = message.uint16(at: 6)
    authorityCount = message.uint16(at: 8)
    additionalCount = message.uint16(at: 10)
  }

  /// The lower four bits of the code. An OPT record may hold more.
  public var responseCode: ResponseCode {
    ResponseCode(rawValue: flags.intersection(.responseCode).rawValue)
  }

  /// Overwrites the start of a message.
  public func store(in message: inout ByteBuffer) {
    message.store(bigEndian: UInt32(id) << 16 | UInt32(flags.rawValue), at: 0)
    message.store(bigEndian: UInt32(questionCount) << 16 | UInt32(answerCount), at: 4)
    message.store(bigEndian: UInt32(authorityCount) << 16 | UInt32(additionalCount), at: 8)
  }
}
