extension StringProtocol {
  public var trimmed: String {
    guard let first = firstIndex(where: { !$0.isWhitespace }),
      let last = lastIndex(where: { !$0.isWhitespace })
    else { return "" }
    return String(self[first...last])
  }

  /// Splits at every separator, keeping empty fields.
  public func fields(_ separator: Character) -> [SubSequence] {
    split(separator: separator, omittingEmptySubsequences: false)
  }

  /// Whether `part` occurs in it. The standard library's `contains` would link its regex engine.
  package func includes(_ part: String) -> Bool {
    utf8.indices.contains { utf8[$0...].starts(with: part.utf8) }
  }

  /// Untrusted text made safe for one line of a terminal or log.
  public var printable: String {
    var result = ""
    for scalar in unicodeScalars {
      if scalar.isUnprintable, !scalar.joinsEmoji(after: result.unicodeScalars.last) {
        result += "\\u{\(String(scalar.value, radix: 16))}"
      } else {
        result.unicodeScalars.append(scalar)
      }
    }
    return result
  }

  /// Untrusted text in quotes for a message, shortened to what a reader can use.
  public var quoted: String {
    let shown = String(String.UnicodeScalarView(unicodeScalars.prefix(200)))
    return "\"\(shown.printable)\(shown.utf8.count < utf8.count ? "…" : "")\""
  }
}

extension Unicode.Scalar {
  /// Whether it is the zero-width joiner within an emoji, such as that of a family.
  fileprivate func joinsEmoji(after previous: Unicode.Scalar?) -> Bool {
    guard value == 0x200D, let previous, !previous.isASCII else { return false }
    return previous.value == 0xFE0F || previous.properties.isEmoji
  }

  /// Control characters, and the marks that reorder or hide text.
  var isUnprintable: Bool {
    switch value {
    case ..<0x20, 0x7F...0x9F, 0x61C, 0x200B...0x200F, 0x2028...0x202E, 0x2060...0x2069, 0xFEFF:
      true
    default: false
    }
  }
}

extension BinaryInteger {
  public func padded(to width: Int, radix: Int = 10) -> String {
    let digits = String(self, radix: radix)
    return String(repeating: "0", count: Swift.max(width - digits.count, 0)) + digits
  }
}

extension Sequence<UInt8> {
  public var hexadecimal: String { map { $0.padded(to: 2, radix: 16) }.joined() }
}
