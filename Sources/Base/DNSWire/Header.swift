import Primitives

/// The twelve bytes that start every message (RFC 1035 §4.1.1).
package struct Header: Sendable {
  package static var length: Int { 12 }
  /// What the two length bytes on a stream can express (RFC 1035 §4.2.2).
  package static var largestMessage: Int { 65535 }

  package struct Flags: OptionSet, Sendable {
    package var rawValue: UInt16

    package init(rawValue: UInt16) { self.rawValue = rawValue }

    package static var response: Self { Self(rawValue: 0x8000) }
    /// All clear for a standard query.
    package static var opcode: Self { Self(rawValue: 0x7800) }
    package static var authoritative: Self { Self(rawValue: 0x0400) }
    package static var truncated: Self { Self(rawValue: 0x0200) }
    package static var recursionDesired: Self { Self(rawValue: 0x0100) }
    package static var recursionAvailable: Self { Self(rawValue: 0x0080) }
    package static var authenticData: Self { Self(rawValue: 0x0020) }
    package static var checkingDisabled: Self { Self(rawValue: 0x0010) }
    package static var responseCode: Self { Self(rawValue: 0x000F) }
  }

  package var id: UInt16
  package var flags: Flags
  package var questionCount: UInt16 = 1
  package var answerCount: UInt16 = 0
  package var authorityCount: UInt16 = 0
  package var additionalCount: UInt16 = 0

  package init(id: UInt16, flags: Flags) {
    self.id = id
    self.flags = flags
  }

  package init(reading message: Span<UInt8>) throws(WireError) {
    guard message.count >= Self.length else { throw .cutOff(at: message.count) }
    id = message.uint16(at: 0)
    flags = Flags(rawValue: message.uint16(at: 2))
    questionCount = message.uint16(at: 4)
    answerCount = message.uint16(at: 6)
    authorityCount = message.uint16(at: 8)
    additionalCount = message.uint16(at: 10)
  }

  /// The lower four bits of the code. An OPT record may hold more.
  package var responseCode: ResponseCode {
    ResponseCode(rawValue: flags.intersection(.responseCode).rawValue)
  }

  /// Overwrites the start of a message.
  package func store(in message: inout ByteBuffer) {
    message.store(bigEndian: UInt32(id) << 16 | UInt32(flags.rawValue), at: 0)
    message.store(bigEndian: UInt32(questionCount) << 16 | UInt32(answerCount), at: 4)
    message.store(bigEndian: UInt32(authorityCount) << 16 | UInt32(additionalCount), at: 8)
  }
}
