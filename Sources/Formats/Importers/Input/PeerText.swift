import Configuration
import Primitives

extension StringProtocol {
  var lines: [String] {
    utf8.split(separator: UInt8(ascii: "\n")).map { String(decoding: $0, as: UTF8.self) }
  }

  /// The lines that hold something, without their `#` comments.
  var entries: [String] { lines.map(\.withoutComment).filter { !$0.isEmpty } }

  /// A comment starts with a `#` at the start or after a blank.
  var withoutComment: String {
    let mark = indices.first {
      self[$0] == "#" && ($0 == startIndex || self[index(before: $0)].isWhitespace)
    }
    return self[..<(mark ?? endIndex)].trimmed
  }

  var words: [String] { split(whereSeparator: \.isWhitespace).map { String($0) } }
  var commaFields: [String] { fields(",").map(\.trimmed) }

  var keyAndValue: (key: String, value: String) {
    let key = prefix { $0 != "=" }
    return (key.trimmed, dropFirst(key.count + 1).trimmed)
  }
}

extension String {
  /// Whether the text comes back unchanged from a configuration file.
  var isWritable: Bool {
    if utf8.allSatisfy({ (0x20..<0x7F).contains($0) }) { return true }
    return printable == self && typingFlaw == nil
      && !unicodeScalars.contains { $0.properties.isNoncharacterCodePoint }
  }

  /// A URL or a path in quotes, without what could be a login or a key.
  var quotedWithoutSecrets: String {
    let parts = fields("@")
    let rest = parts[parts.count - 1].prefix { $0 != "?" }
    return ((parts.count > 1 ? "…@" : "") + String(rest)).quoted
  }
}
