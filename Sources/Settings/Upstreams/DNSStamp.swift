import Primitives

/// A server's description in one word, `sdns://…`, as dnscrypt-proxy's lists give it.
package struct DNSStamp {
  package static let prefix = "sdns://"

  package let url: WebAddress
  package let addresses: [ZonedAddress]
  /// A stamp's hashes are made from certificates and a pin from a key, so they cannot become pins.
  package let hasHashes: Bool

  /// The text is never repeated in an error, since it may hold an account's path.
  package init(_ text: String) throws(Failure) {
    guard let bytes = Base64.decode(text.dropFirst(Self.prefix.count)), let kind = bytes.first
    else { throw Self.damaged }
    let scheme = try Self.scheme(ofKind: kind)
    // Eight bytes of flags say what the server promises.
    var fields = Fields(rest: bytes.dropFirst(9))
    let address = try fields.text()
    hasHashes = scheme == "udp" ? false : try fields.skipSet() > 0
    let host = scheme == "udp" ? address : try fields.text()
    let path = scheme == "https" ? try fields.text() : ""
    guard let (literal, port) = address.hostAndPort,
      literal.isEmpty || ZonedAddress(literal) != nil, path.isEmpty || path.hasPrefix("/"),
      var url = WebAddress("\(scheme)://\(host)\(path)")
    else { throw Self.damaged }
    if url.explicitPort == nil, port != url.port { url.explicitPort = port }
    self.url = url
    addresses = ZonedAddress(literal).flatMap { $0 == url.zonedAddress ? nil : [$0] } ?? []
  }

  private static func scheme(ofKind kind: UInt8) throws(Failure) -> String {
    switch kind {
    case 0: return "udp"
    case 2: return "https"
    case 3: return "tls"
    case 4: return "quic"
    case 1, 5, 0x81, 0x85:
      throw .usage(
        "this stamp is for \(kind & 0x7F == 1 ? "DNSCrypt" : "Oblivious DoH"), which pinion does "
          + "not speak. Use the server's DoH, DoT or DoQ stamp, or its URL.")
    default: throw damaged
    }
  }

  private static var damaged: Failure {
    .usage("this DNS stamp is damaged or cut off. Copy it again, or use the server's URL.")
  }

  /// Each field starts with its length.
  private struct Fields {
    var rest: ArraySlice<UInt8>

    mutating func text() throws(Failure) -> String {
      guard let length = rest.popFirst() else { throw damaged }
      return String(decoding: try take(length), as: UTF8.self)
    }

    /// Passes a set, in which a length's top bit says that more follows. Returns its size.
    mutating func skipSet() throws(Failure) -> Int {
      var size = 0
      while let length = rest.popFirst() {
        size += try take(length & 0x7F).count
        if length < 0x80 { return size }
      }
      throw damaged
    }

    private mutating func take(_ length: UInt8) throws(Failure) -> ArraySlice<UInt8> {
      guard length <= rest.count else { throw damaged }
      defer { rest = rest.dropFirst(Int(length)) }
      return rest.prefix(Int(length))
    }
  }
}
