import Glibc

/// An IPv4 or IPv6 address. IPv4 is held in its mapped form, so both families compare alike and a
/// mapped address cannot slip past an IPv4 rule.
public struct IPAddress: Hashable, Sendable {
  public var high: UInt64
  public var low: UInt64

  @inlinable public init(high: UInt64, low: UInt64) {
    self.high = high
    self.low = low
  }

  @inlinable public init(version4 bits: UInt32) {
    self.init(high: 0, low: 0xFFFF << 32 | UInt64(bits))
  }

  /// Reads the 4 or 16 bytes of an address in network order.
  public init?(bytes: Span<UInt8>) {
    switch bytes.count {
    case 4: self.init(version4: bytes.uint32(at: 0))
    case 16: self.init(high: bytes.uint64(at: 0), low: bytes.uint64(at: 8))
    default: return nil
    }
  }

  @inlinable public static var anyVersion4: IPAddress { IPAddress(version4: 0) }
  @inlinable public static var anyVersion6: IPAddress { IPAddress(high: 0, low: 0) }
  @inlinable public static var loopbackVersion4: IPAddress { IPAddress(version4: 0x7F00_0001) }
  @inlinable public static var loopbackVersion6: IPAddress { IPAddress(high: 0, low: 1) }

  @inlinable public var isVersion4: Bool { high == 0 && low >> 32 == 0xFFFF }
  @inlinable public var version4Bits: UInt32 { UInt32(truncatingIfNeeded: low) }
  public var isUnspecified: Bool { self == .anyVersion4 || self == .anyVersion6 }
  @inlinable public var isLoopback: Bool {
    isVersion4 ? version4Bits >> 24 == 127 : self == .loopbackVersion6
  }

  /// 169.254.0.0/16 and fe80::/10.
  @inlinable public var isLinkLocal: Bool {
    isVersion4 ? version4Bits >> 16 == 0xA9FE : high >> 54 == 0x3FA
  }

  /// Loopback, link-local, RFC 1918 and unique local (RFC 4193) addresses.
  @inlinable public var isPrivate: Bool {
    if isLoopback || isLinkLocal { return true }
    guard isVersion4 else { return high >> 57 == 0x7E }
    return version4Bits >> 24 == 10 || version4Bits >> 20 == 0xAC1 || version4Bits >> 16 == 0xC0A8
  }

  /// 100.64.0.0/10, which carriers and overlay networks use (RFC 6598).
  @inlinable public var isSharedAddressSpace: Bool { isVersion4 && version4Bits >> 22 == 0x191 }

  /// The 4 or 16 bytes in network order.
  public var bytes: [UInt8] {
    (isVersion4 ? 12..<16 : 0..<16).map {
      UInt8(truncatingIfNeeded: ($0 < 8 ? high : low) >> UInt64(56 - $0 % 8 * 8))
    }
  }
}

extension IPAddress: CustomStringConvertible {
  public init?(_ text: some StringProtocol) {
    let isVersion6 = text.utf8.contains(UInt8(ascii: ":"))
    var bytes = [UInt8](repeating: 0, count: isVersion6 ? 16 : 4)
    guard !text.utf8.contains(0),
      inet_pton(isVersion6 ? AF_INET6 : AF_INET, String(text), &bytes) == 1
    else { return nil }
    self.init(bytes: bytes.span)
  }

  public var description: String {
    var text = [UInt8](repeating: 0, count: Int(INET6_ADDRSTRLEN))
    inet_ntop(isVersion4 ? AF_INET : AF_INET6, bytes, &text, socklen_t(text.count))
    return String(decoding: text.prefix { $0 != 0 }, as: UTF8.self)
  }

  /// The form that can stand before a port: IPv6 in brackets.
  public var bracketed: String { isVersion4 ? description : "[\(description)]" }
}

/// A range of addresses in CIDR notation.
public struct IPNetwork: Hashable, CustomStringConvertible, Sendable {
  public let address: IPAddress
  private let mask: IPAddress

  /// `prefixLength` counts within the address's own family. Host bits are dropped.
  public init?(_ address: IPAddress, prefixLength: Int) {
    guard (0...(address.isVersion4 ? 32 : 128)).contains(prefixLength) else { return nil }
    let length = prefixLength + (address.isVersion4 ? 96 : 0)
    mask = IPAddress(high: ~(.max >> length), low: ~(.max >> max(length - 64, 0)))
    self.address = IPAddress(high: address.high & mask.high, low: address.low & mask.low)
  }

  /// Reads `192.168.1.0/24`, or one address. A zone is dropped.
  public init?(_ text: some StringProtocol) {
    let fields = text.fields("/")
    guard fields.count <= 2, let address = IPAddress(ignoringZone: fields[0]),
      let length = fields.count == 2 ? Int(fields[1]) : address.isVersion4 ? 32 : 128
    else { return nil }
    self.init(address, prefixLength: length)
  }

  public func contains(_ other: IPAddress) -> Bool {
    other.high & mask.high == address.high && other.low & mask.low == address.low
      && other.isVersion4 == address.isVersion4
  }

  public var prefixLength: Int {
    mask.high.nonzeroBitCount + mask.low.nonzeroBitCount - (address.isVersion4 ? 96 : 0)
  }

  public var description: String { "\(address)/\(prefixLength)" }
}
