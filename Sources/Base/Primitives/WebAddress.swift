/// The parts of a URL that pinion uses: for upstreams, subscriptions and pin bundles.
public struct WebAddress: Hashable, CustomStringConvertible, Sendable {
  public var scheme: String
  /// In lower case, without brackets, a zone or a final dot.
  public var host: String
  /// The interface of a host that is a link-local address.
  public var zone: String?
  public var explicitPort: UInt16?
  /// With the query string. Empty, or starts with `/`.
  public var path: String

  public init(scheme: String, host: String, port: UInt16? = nil, path: String = "") {
    self.scheme = scheme
    self.host = host
    explicitPort = port
    self.path = path
  }

  /// Refuses user names and passwords, white space, control characters and non-ASCII hosts.
  public init?(_ text: some StringProtocol) {
    guard text.utf8.allSatisfy({ $0 > 0x20 && $0 != 0x7F }), let colon = text.firstIndex(of: ":"),
      text[colon...].hasPrefix("://")
    else { return nil }
    let rest = text[colon...].dropFirst(3).prefix { $0 != "#" }
    let authority = rest.prefix { $0 != "/" && $0 != "?" }
    guard let (host, port) = authority.hostAndPort else { return nil }
    let literal = ZonedAddress(Self.decodingZone(of: host))
    let name =
      literal != nil ? host.prefix { $0 != "%" } : host.dropLast(host.hasSuffix(".") ? 1 : 0)
    let isName = name.utf8.allSatisfy { $0.isLetter || $0.isDigit || "-_.".utf8.contains($0) }
    guard !name.isEmpty, isName || literal != nil else { return nil }
    let path = String(rest.dropFirst(authority.count))
    self.init(
      scheme: text[..<colon].lowercased(), host: name.lowercased(), port: port,
      path: path.hasPrefix("?") ? "/" + path : path)
    zone = literal?.zone
  }

  /// A URL should have `%25` before a zone (RFC 6874), but people write a bare `%`.
  private static func decodingZone(of host: String) -> String {
    let fields = host.fields("%")
    guard fields.count == 2, fields[1].hasPrefix("25"), fields[1] != "25" else { return host }
    return "\(fields[0])%\(fields[1].dropFirst(2))"
  }

  public var port: UInt16 {
    explicitPort ?? ["https": 443, "h3": 443, "http": 80, "tls": 853, "quic": 853][scheme] ?? 53
  }

  /// The host, if it is an IP address.
  public var address: IPAddress? { IPAddress(host) }
  public var zonedAddress: ZonedAddress? { address.map { ZonedAddress($0, zone: zone) } }

  /// Scheme, host and port. Logs use this, because a path may carry a profile's secret.
  public var origin: String {
    guard !host.isEmpty else { return scheme }
    let encodedZone = zone.map { $0.hasPrefix("25") ? "25" + $0 : $0 }
    let literal = address.map { ZonedAddress($0, zone: encodedZone).bracketed }
    return "\(scheme)://\(literal ?? host)\(explicitPort.map { ":\($0)" } ?? "")"
  }

  public var description: String { origin + path }
}

extension WebAddress {
  /// Whether the host is a link-local address, or a number such as `2852039166` that libcurl would
  /// read as some address. No top-level domain starts with a digit.
  public var mayBeLinkLocal: Bool {
    address?.isLinkLocal ?? (host.split(separator: ".").last?.first?.isNumber == true)
  }
}
