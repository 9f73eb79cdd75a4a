/// The TYPE of a record or question. Any number is valid; the named ones get special treatment.
public struct RecordType: Hashable, Sendable {
  public var rawValue: UInt16

  @inlinable public init(rawValue: UInt16) { self.rawValue = rawValue }

  @inlinable public static var a: Self { Self(rawValue: 1) }
  @inlinable public static var ns: Self { Self(rawValue: 2) }
  @inlinable public static var cname: Self { Self(rawValue: 5) }
  @inlinable public static var soa: Self { Self(rawValue: 6) }
  @inlinable public static var ptr: Self { Self(rawValue: 12) }
  @inlinable public static var mx: Self { Self(rawValue: 15) }
  @inlinable public static var txt: Self { Self(rawValue: 16) }
  @inlinable public static var aaaa: Self { Self(rawValue: 28) }
  @inlinable public static var srv: Self { Self(rawValue: 33) }
  @inlinable public static var naptr: Self { Self(rawValue: 35) }
  @inlinable public static var dname: Self { Self(rawValue: 39) }
  @inlinable public static var opt: Self { Self(rawValue: 41) }
  @inlinable public static var ds: Self { Self(rawValue: 43) }
  @inlinable public static var rrsig: Self { Self(rawValue: 46) }
  @inlinable public static var nsec: Self { Self(rawValue: 47) }
  @inlinable public static var dnskey: Self { Self(rawValue: 48) }
  @inlinable public static var nsec3: Self { Self(rawValue: 50) }
  @inlinable public static var svcb: Self { Self(rawValue: 64) }
  @inlinable public static var https: Self { Self(rawValue: 65) }
  /// Only a bit in an NSEC record, for a name that does not exist (RFC 9824).
  @inlinable public static var nxname: Self { Self(rawValue: 128) }
  @inlinable public static var ixfr: Self { Self(rawValue: 251) }
  @inlinable public static var axfr: Self { Self(rawValue: 252) }
  @inlinable public static var any: Self { Self(rawValue: 255) }
}

extension RecordType: CustomStringConvertible {
  private static let names: [UInt16: String] = [
    1: "A", 2: "NS", 5: "CNAME", 6: "SOA", 10: "NULL", 12: "PTR", 13: "HINFO", 15: "MX", 16: "TXT",
    17: "RP", 18: "AFSDB", 24: "SIG", 25: "KEY", 28: "AAAA", 29: "LOC", 33: "SRV", 35: "NAPTR",
    37: "CERT", 39: "DNAME", 41: "OPT", 43: "DS", 44: "SSHFP", 46: "RRSIG", 47: "NSEC",
    48: "DNSKEY", 50: "NSEC3", 51: "NSEC3PARAM", 52: "TLSA", 53: "SMIMEA", 59: "CDS", 60: "CDNSKEY",
    61: "OPENPGPKEY", 63: "ZONEMD", 64: "SVCB", 65: "HTTPS", 99: "SPF", 250: "TSIG", 251: "IXFR",
    252: "AXFR", 255: "ANY", 256: "URI", 257: "CAA",
  ]

  /// Reads a mnemonic in any case, or `TYPE65` (RFC 3597).
  public init?(_ text: some StringProtocol) {
    let name = text.uppercased()
    let number = name.hasPrefix("TYPE") ? UInt16(name.dropFirst(4)) : nil
    guard let value = number ?? Self.names.first(where: { $0.value == name })?.key else {
      return nil
    }
    self.init(rawValue: value)
  }

  public var description: String { Self.names[rawValue] ?? "TYPE\(rawValue)" }
}

/// An RCODE, with the eight upper bits that EDNS adds.
public struct ResponseCode: Hashable, Sendable {
  public var rawValue: UInt16

  @inlinable public init(rawValue: UInt16) { self.rawValue = rawValue }

  @inlinable public static var noError: Self { Self(rawValue: 0) }
  @inlinable public static var formatError: Self { Self(rawValue: 1) }
  @inlinable public static var serverFailure: Self { Self(rawValue: 2) }
  @inlinable public static var nameError: Self { Self(rawValue: 3) }
  @inlinable public static var notImplemented: Self { Self(rawValue: 4) }
  @inlinable public static var refused: Self { Self(rawValue: 5) }
  /// What a DNAME that makes a name too long gives (RFC 6672).
  @inlinable public static var nameExists: Self { Self(rawValue: 6) }
  @inlinable public static var badVersion: Self { Self(rawValue: 16) }
}

extension ResponseCode: CustomStringConvertible {
  private static let names: [UInt16: String] = [
    0: "NOERROR", 1: "FORMERR", 2: "SERVFAIL", 3: "NXDOMAIN", 4: "NOTIMP", 5: "REFUSED",
    6: "YXDOMAIN", 16: "BADVERS",
  ]

  public init?(_ text: some StringProtocol) {
    let name = text.uppercased()
    guard let value = Self.names.first(where: { $0.value == name })?.key else { return nil }
    self.init(rawValue: value)
  }

  public var description: String { Self.names[rawValue] ?? "RCODE\(rawValue)" }
}

/// An Extended DNS Error that pinion itself reports (RFC 8914).
public struct ExtendedError: Sendable {
  public enum Code: UInt16, Sendable {
    case other = 0
    case staleAnswer = 3
    case dnssecBogus = 6
    case signatureExpired = 7
    case signatureNotYetValid = 8
    case dnskeyMissing = 9
    case rrsigsMissing = 10
    case nsecMissing = 12
    case cachedError = 13
    case blocked = 15
    case filtered = 17
    case prohibited = 18
    case staleNameError = 19
    case notAuthoritative = 20
    case notSupported = 21
    case noReachableAuthority = 22
    case networkError = 23
    case invalidData = 24
  }

  public var code: Code
  public var text: StaticString

  @inlinable public init(_ code: Code, _ text: StaticString = "") {
    self.code = code
    self.text = text
  }
}
