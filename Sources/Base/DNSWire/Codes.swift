/// The TYPE of a record or question. Any number is valid; the named ones get special treatment.
package struct RecordType: Hashable, Sendable {
  package var rawValue: UInt16

  package init(rawValue: UInt16) { self.rawValue = rawValue }

  package static var a: Self { Self(rawValue: 1) }
  package static var ns: Self { Self(rawValue: 2) }
  package static var cname: Self { Self(rawValue: 5) }
  package static var soa: Self { Self(rawValue: 6) }
  package static var ptr: Self { Self(rawValue: 12) }
  package static var mx: Self { Self(rawValue: 15) }
  package static var txt: Self { Self(rawValue: 16) }
  package static var aaaa: Self { Self(rawValue: 28) }
  package static var srv: Self { Self(rawValue: 33) }
  package static var dname: Self { Self(rawValue: 39) }
  package static var opt: Self { Self(rawValue: 41) }
  package static var svcb: Self { Self(rawValue: 64) }
  package static var https: Self { Self(rawValue: 65) }
  package static var ixfr: Self { Self(rawValue: 251) }
  package static var axfr: Self { Self(rawValue: 252) }
  package static var any: Self { Self(rawValue: 255) }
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
  package init?(_ text: some StringProtocol) {
    let name = text.uppercased()
    let number = name.hasPrefix("TYPE") ? UInt16(name.dropFirst(4)) : nil
    guard let value = number ?? Self.names.first(where: { $0.value == name })?.key else {
      return nil
    }
    self.init(rawValue: value)
  }

  package var description: String { Self.names[rawValue] ?? "TYPE\(rawValue)" }
}

/// An RCODE, with the eight upper bits that EDNS adds.
package struct ResponseCode: Hashable, Sendable {
  package var rawValue: UInt16

  package init(rawValue: UInt16) { self.rawValue = rawValue }

  package static var noError: Self { Self(rawValue: 0) }
  package static var formatError: Self { Self(rawValue: 1) }
  package static var serverFailure: Self { Self(rawValue: 2) }
  package static var nameError: Self { Self(rawValue: 3) }
  package static var notImplemented: Self { Self(rawValue: 4) }
  package static var refused: Self { Self(rawValue: 5) }
  /// What a DNAME that makes a name too long gives (RFC 6672).
  package static var nameExists: Self { Self(rawValue: 6) }
  package static var badVersion: Self { Self(rawValue: 16) }
}

extension ResponseCode: CustomStringConvertible {
  private static let names: [UInt16: String] = [
    0: "NOERROR", 1: "FORMERR", 2: "SERVFAIL", 3: "NXDOMAIN", 4: "NOTIMP", 5: "REFUSED",
    6: "YXDOMAIN", 16: "BADVERS",
  ]

  package init?(_ text: some StringProtocol) {
    let name = text.uppercased()
    guard let value = Self.names.first(where: { $0.value == name })?.key else { return nil }
    self.init(rawValue: value)
  }

  package var description: String { Self.names[rawValue] ?? "RCODE\(rawValue)" }
}

/// An Extended DNS Error that pinion itself reports (RFC 8914).
package struct ExtendedError: Sendable {
  package enum Code: UInt16, Sendable {
    case other = 0
    case staleAnswer = 3
    case cachedError = 13
    case blocked = 15
    case prohibited = 18
    case staleNameError = 19
    case notAuthoritative = 20
    case notSupported = 21
    case noReachableAuthority = 22
    case networkError = 23
    case invalidData = 24
  }

  package var code: Code
  package var text: StaticString

  package init(_ code: Code, _ text: StaticString = "") {
    self.code = code
    self.text = text
  }
}
