import Primitives

/// The escapes of a query string (RFC 3986 §2.1, with `+` for a space).
package enum PercentCoding {
  /// `?name=value&…` for the pairs that have a value; empty if none has.
  package static func query(_ pairs: [(name: String, value: String?)]) -> String {
    let fields = pairs.compactMap { pair in pair.value.map { "\(pair.name)=\(encode($0))" } }
    return fields.isEmpty ? "" : "?" + fields.joined(separator: "&")
  }

  package static func encode(_ text: String) -> String {
    text.utf8.map { byte in
      byte.isLetter || byte.isDigit || "-._~".utf8.contains(byte)
        ? String(Unicode.Scalar(byte)) : "%" + byte.padded(to: 2, radix: 16)
    }.joined()
  }

  static func decode(_ text: some Sequence<UInt8>) -> String {
    String(decoding: unescape(text.map { $0 == UInt8(ascii: "+") ? 0x20 : $0 }), as: UTF8.self)
  }

  /// Undoes only the `%` escapes, as for any part of a URL but its query. A `%` that starts no
  /// escape stands for itself, as it does in a browser.
  package static func unescape(_ text: some Sequence<UInt8>) -> [UInt8] {
    var rest = Array(text)[...]
    var bytes: [UInt8] = []
    while let byte = rest.popFirst() {
      if byte == UInt8(ascii: "%"),
        case let digits = rest.prefix(2).compactMap({ Character(Unicode.Scalar($0)).hexDigitValue }),
        digits.count == 2
      {
        bytes.append(UInt8(digits[0] << 4 | digits[1]))
        rest.removeFirst(2)
      } else {
        bytes.append(byte)
      }
    }
    return bytes
  }
}
