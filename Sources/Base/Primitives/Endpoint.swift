/// An address as people write it, which for IPv6 may name an interface: `fe80::1%eth0` (RFC 4007 §11).
public struct ZonedAddress: Hashable, CustomStringConvertible, Sendable {
  public let address: IPAddress
  /// The name or number of an interface. It stays text, because an interface that comes and goes
  /// gets a new number each time.
  public let zone: String?

  /// Only a link-local IPv6 address keeps its zone. The kernel would ignore that of any other.
  public init(_ address: IPAddress, zone: String? = nil) {
    self.address = address
    self.zone = address.needsZone ? zone : nil
  }

  public init?(_ text: some StringProtocol) {
    let fields = text.fields("%")
    guard fields.count <= 2, let address = IPAddress(fields[0]) else { return nil }
    let zone = fields.count == 2 ? String(fields[1]) : nil
    if let zone, address.isVersion4 || !zone.isInterfaceName { return nil }
    self.init(address, zone: zone)
  }

  public var description: String { "\(address)" + (zone.map { "%\($0)" } ?? "") }

  /// The form that can stand before a port: IPv6 in brackets.
  public var bracketed: String { address.isVersion4 ? description : "[\(description)]" }
}

extension IPAddress {
  /// Reads a client's address. pinion tells clients apart by address alone, whatever their link.
  public init?(ignoringZone text: some StringProtocol) {
    guard let zoned = ZonedAddress(text) else { return nil }
    self = zoned.address
  }

  /// Whether a socket can use it only together with an interface.
  public var needsZone: Bool { isLinkLocal && !isVersion4 }
}

/// An address and a port to listen on or to connect to.
public struct Endpoint: Hashable, CustomStringConvertible, Sendable {
  public var host: ZonedAddress
  public var port: UInt16

  public init(_ host: ZonedAddress, port: UInt16) {
    self.host = host
    self.port = port
  }

  public init(_ address: IPAddress, port: UInt16) { self.init(ZonedAddress(address), port: port) }

  /// Reads `127.0.0.1:53`, `[::1]:53`, `[fe80::1%eth0]:53`, or a bare address.
  public init?(_ text: some StringProtocol, defaultPort: UInt16) {
    guard let (name, port) = text.hostAndPort, let host = ZonedAddress(name) else { return nil }
    self.init(host, port: port ?? defaultPort)
  }

  public var address: IPAddress { host.address }
  public var description: String { "\(host.bracketed):\(port)" }

  /// Where a program on this host reaches a socket that is bound here.
  public var reachable: Endpoint {
    guard address.isUnspecified else { return self }
    return Endpoint(address.isVersion4 ? .loopbackVersion4 : .loopbackVersion6, port: port)
  }

  /// Whether the two cannot both be bound.
  public func overlaps(_ other: Endpoint) -> Bool {
    port == other.port && address.isVersion4 == other.address.isVersion4
      && (host == other.host || address.isUnspecified || other.address.isUnspecified)
  }
}

/// The far end of a socket, as the kernel gives it. Every query carries one, so unlike an `Endpoint`
/// it holds only numbers.
public struct Peer: Hashable, Sendable {
  public var address: IPAddress
  public var port: UInt16
  /// The interface of a link-local IPv6 address, or 0.
  public var scope: UInt32

  @inlinable public init(_ address: IPAddress, port: UInt16, scope: UInt32 = 0) {
    self.address = address
    self.port = port
    self.scope = scope
  }
}

extension StringProtocol {
  /// Splits `host`, `host:port`, `[IPv6]`, `[IPv6]:port` or a bare IPv6 address. Port 0 is invalid.
  public var hostAndPort: (host: String, port: UInt16?)? {
    var host = String(self)
    var suffix = ""
    if first == "[" {
      guard let close = firstIndex(of: "]") else { return nil }
      host = String(self[..<close].dropFirst())
      suffix = String(self[close...].dropFirst())
    } else if let colon = firstIndex(of: ":"), colon == lastIndex(of: ":") {
      host = String(self[..<colon])
      suffix = String(self[colon...])
    }
    if suffix.isEmpty { return (host, nil) }
    guard suffix.first == ":", let port = UInt16(suffix.dropFirst()), port > 0 else { return nil }
    return (host, port)
  }

  /// Linux allows 15 bytes. The marks are those that real names use, and that break no URL.
  fileprivate var isInterfaceName: Bool {
    (1...15).contains(utf8.count)
      && utf8.allSatisfy { $0.isLetter || $0.isDigit || "-_.+".utf8.contains($0) }
  }
}
