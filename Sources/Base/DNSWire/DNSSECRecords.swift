import Primitives

/// The signature algorithms that a validator must or should have (RFC 8624 §3.1).
public enum KeyAlgorithm: UInt8, Sendable {
  case rsaSHA1 = 5
  case rsaSHA1ForNSEC3 = 7
  case rsaSHA256 = 8
  case rsaSHA512 = 10
  case ecdsaP256 = 13
  case ecdsaP384 = 14
  case ed25519 = 15
  case ed448 = 16

  /// The bytes of a public key, where they are fixed.
  public var keyLength: Int? {
    switch self {
    case .rsaSHA1, .rsaSHA1ForNSEC3, .rsaSHA256, .rsaSHA512: nil
    case .ecdsaP256: 64
    case .ecdsaP384: 96
    case .ed25519: 32
    case .ed448: 57
    }
  }
}

/// The digests of DS records (RFC 8624 §3.3).
public enum DigestType: UInt8, Sendable {
  case sha1 = 1
  case sha256 = 2
  case sha384 = 4

  public var length: Int { self == .sha1 ? 20 : self == .sha256 ? 32 : 48 }
}

/// A parent's digest of its child's key (RFC 4034 §5).
public struct DS: Sendable {
  public let keyTag: UInt16
  public let algorithm: KeyAlgorithm
  public let digestType: DigestType
  public let digest: [UInt8]

  /// Fails for an unknown algorithm or digest type.
  public init?(_ data: [UInt8]) {
    guard data.count >= 4, let algorithm = KeyAlgorithm(rawValue: data[2]),
      let digestType = DigestType(rawValue: data[3])
    else { return nil }
    keyTag = data.span.uint16(at: 0)
    self.algorithm = algorithm
    self.digestType = digestType
    digest = Array(data[4...])
  }
}

/// A key that may sign a zone's records (RFC 4034 §2).
public struct DNSKEY: Sendable {
  private static var zoneFlag: UInt16 { 0x0100 }
  private static var revokeFlag: UInt16 { 0x0080 }

  /// The whole record.
  public let data: [UInt8]
  public let algorithm: KeyAlgorithm
  public let tag: UInt16

  /// Fails for a key that is not a zone's, is revoked (RFC 5011 §2.1) or has an unknown algorithm.
  public init?(_ data: [UInt8]) {
    guard data.count > 4, data[2] == 3, let algorithm = KeyAlgorithm(rawValue: data[3]),
      data.span.uint16(at: 0) & (Self.zoneFlag | Self.revokeFlag) == Self.zoneFlag
    else { return nil }
    self.data = data
    self.algorithm = algorithm
    // RFC 4034, appendix B.
    var sum = 0
    for (index, byte) in data.enumerated() { sum += index % 2 == 0 ? Int(byte) << 8 : Int(byte) }
    tag = UInt16(truncatingIfNeeded: sum + sum >> 16)
  }

  public var publicKey: [UInt8] { Array(data[4...]) }
}

/// A signature over a record set (RFC 4034 §3).
public struct RRSIG: Sendable {
  private static var fixedLength: Int { 18 }

  private let data: [UInt8]
  public let signer: CompactName

  public init?(_ data: [UInt8]) {
    guard let signer = CompactName(reading: data, at: Self.fixedLength) else { return nil }
    self.data = data
    self.signer = signer
  }

  public var algorithm: KeyAlgorithm? { KeyAlgorithm(rawValue: data[2]) }
  /// The labels of the owner that was signed, without a wildcard's asterisk.
  public var labels: Int { Int(data[3]) }
  public var originalTTL: UInt32 { data.span.uint32(at: 4) }
  public var keyTag: UInt16 { data.span.uint16(at: 16) }
  public var signature: [UInt8] { Array(data[(Self.fixedLength + signer.count)...]) }

  /// Negative once it has expired.
  public func secondsLeft(at now: Timestamp) -> Int { seconds(toTimeAt: 8, from: now) }
  /// Positive before its inception.
  public func secondsUntilValid(at now: Timestamp) -> Int { seconds(toTimeAt: 12, from: now) }

  /// Whether the set with this owner was made from a wildcard (RFC 4035 §5.3.4).
  public func isForExpansion(at owner: CompactName) -> Bool {
    labels < owner.labelCount - (owner.isWildcard ? 1 : 0)
  }

  /// The bytes that the signature is over (RFC 4035 §5.3.2).
  public func signedData(of set: RRset) -> [UInt8] {
    let isWildcard = labels < set.owner.labelCount
    let owner = isWildcard ? set.owner.wildcard(belowLabels: labels) : set.owner
    var bytes = ByteBuffer(capacity: 512)
    bytes.append(data.span.extracting(first: Self.fixedLength))
    bytes.append(signer.bytes.span)
    for record in set.canonicalRecords {
      bytes.append(owner.bytes.span)
      bytes.append(bigEndian: set.type.rawValue)
      bytes.append(bigEndian: Question.internetClass)
      bytes.append(bigEndian: originalTTL)
      bytes.append(bigEndian: UInt16(truncatingIfNeeded: record.count))
      bytes.append(record.span)
    }
    return Array(bytes.span)
  }

  /// Times are serial numbers, which wrap around (RFC 4034 §3.1.5).
  private func seconds(toTimeAt offset: Int, from now: Timestamp) -> Int {
    Int(Int32(bitPattern: data.span.uint32(at: offset) &- UInt32(truncatingIfNeeded: now.seconds)))
  }
}

/// The types that a name has, as NSEC and NSEC3 records list them (RFC 4034 §4.1.2).
public struct TypeBitmap: Sendable {
  private var windows: [(number: UInt8, bits: ArraySlice<UInt8>)] = []

  public init?(_ data: ArraySlice<UInt8>) {
    var rest = data
    while let number = rest.popFirst() {
      guard let length = rest.popFirst().map(Int.init), length <= min(32, rest.count),
        windows.last.map({ $0.number < number }) ?? true
      else { return nil }
      windows.append((number, rest.prefix(length)))
      rest = rest.dropFirst(length)
    }
  }

  public var isEmpty: Bool { windows.allSatisfy { $0.bits.allSatisfy { $0 == 0 } } }

  public func contains(_ type: RecordType) -> Bool {
    let bit = Int(type.rawValue & 0xFF)
    let byte = windows.first { $0.number == type.rawValue >> 8 }?.bits.dropFirst(bit / 8).first
    return (byte ?? 0) & (0x80 >> (bit % 8)) != 0
  }
}

extension RecordData {
  /// The presentation format of a DS or DNSKEY record.
  var keyText: String? {
    guard bytes.count > 4 else { return nil }
    let value =
      type == .ds ? bytes[4...].hexadecimal.uppercased() : Base64.encode(Array(bytes[4...]))
    return "\(bytes.span.uint16(at: 0)) \(bytes[2]) \(bytes[3]) \(value)"
  }
}
