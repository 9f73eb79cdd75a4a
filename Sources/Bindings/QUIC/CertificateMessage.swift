/// TLS 1.3's Certificate message (RFC 8446 §4.4.2), for the extension that GnuTLS does not pass on.
package enum CertificateMessage {
  /// `signed_certificate_timestamp` (RFC 6962 §3.3).
  static var timestampExtension: Int { 18 }

  /// The list of SCTs that comes with the first certificate. Empty if there is none.
  package static func timestampList(in message: [UInt8]) -> [UInt8] {
    var body = message[...]
    guard body.takeVector(lengthBytes: 1) != nil, var entries = body.takeVector(lengthBytes: 3),
      entries.takeVector(lengthBytes: 3) != nil, var extensions = entries.takeVector(lengthBytes: 2)
    else { return [] }
    while let type = extensions.takeNumber(bytes: 2),
      let content = extensions.takeVector(lengthBytes: 2)
    {
      if type == timestampExtension { return Array(content) }
    }
    return []
  }
}

extension ArraySlice<UInt8> {
  fileprivate mutating func takeNumber(bytes: Int) -> Int? {
    take(bytes)?.reduce(0) { $0 << 8 | Int($1) }
  }

  fileprivate mutating func takeVector(lengthBytes: Int) -> Self? {
    takeNumber(bytes: lengthBytes).flatMap { take($0) }
  }

  private mutating func take(_ length: Int) -> Self? {
    guard length <= count else { return nil }
    defer { removeFirst(length) }
    return prefix(length)
  }
}
