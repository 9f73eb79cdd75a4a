/// What is known about who asked: everything a group or a rule can match.
public struct ClientIdentity: Sendable {
  public var address: IPAddress
  /// From the neighbour table, where the client is on this link.
  public var hardwareAddress: HardwareAddress?
  /// What an encrypted client calls itself.
  public var device: DeviceName?
  /// Whether `device` spells the name of a configured device that the client is not.
  public var borrowsName = false
  /// Whether other devices have its MAC address too, as they do behind a Wi-Fi repeater.
  public var sharesHardwareAddress = false
  /// The name of the configured device that it is.
  public var configuredName: NameDigest?
  /// The name that a lease, a record or the router gives it, whole and without its domain. The
  /// device may have chosen that itself.
  public var learntNames: (whole: NameDigest, host: NameDigest)?

  @inlinable public init(
    address: IPAddress, hardwareAddress: HardwareAddress? = nil, device: DeviceName? = nil
  ) {
    self.address = address
    self.hardwareAddress = hardwareAddress
    self.device = device
  }
}

/// Stands for a device's name on a query's way, where text would have to be retained and compared.
/// It holds only within one process.
public struct NameDigest: Hashable, Sendable {
  private let bits: Int

  public init(_ name: some StringProtocol) { bits = Self.folded(name).hashValue }

  /// A name without regard to case, or to which kind of apostrophe a keyboard gave.
  public static func folded(_ name: some StringProtocol) -> String {
    String(name.trimmed.lowercased().map { "‘’ʼ".contains($0) ? "'" : $0 })
  }
}

/// A 48-bit MAC address.
public struct HardwareAddress: Hashable, CustomStringConvertible, Sendable {
  private var bits: UInt64

  public init?(bytes: [UInt8]) {
    guard bytes.count == 6 else { return nil }
    bits = bytes.reduce(0) { $0 << 8 | UInt64($1) }
  }

  /// Reads six pairs of hexadecimal digits between colons or hyphens.
  public init?(_ text: some StringProtocol) {
    let pairs = text.fields(text.contains("-") ? "-" : ":")
    guard pairs.allSatisfy({ $0.count == 2 && $0.allSatisfy(\.isHexDigit) }) else { return nil }
    self.init(bytes: pairs.compactMap { UInt8($0, radix: 16) })
  }

  public var description: String {
    (0..<6).map { (bits >> (40 - $0 * 8) & 0xFF).padded(to: 2, radix: 16) }.joined(separator: ":")
  }
}

/// The name a device gives in its DoH path or client certificate, held inline so that carrying it
/// with a query allocates nothing.
public struct DeviceName: Hashable, CustomStringConvertible, Sendable {
  private var storage = InlineArray<64, UInt8>(repeating: 0)
  private var count: UInt8

  /// Accepts 1 to 64 letters, digits and `-_.@`, as many as a certificate's common name holds.
  /// Case is ignored.
  public init?(_ text: some StringProtocol) {
    guard (1...64).contains(text.utf8.count),
      text.utf8.allSatisfy({ $0.isLetter || $0.isDigit || "-_.@".utf8.contains($0) })
    else { return nil }
    count = UInt8(text.utf8.count)
    for (offset, byte) in text.utf8.enumerated() { storage[offset] = byte.lowercased }
  }

  public var span: Span<UInt8> {
    @_lifetime(borrow self) borrowing get { storage.span.extracting(first: Int(count)) }
  }

  public var description: String { String(decoding: span) }

  public static func == (left: Self, right: Self) -> Bool { left.span.equals(right.span) }
  public func hash(into hasher: inout Hasher) { hasher.combine(SeededHash(seed: 0)(span)) }
}
