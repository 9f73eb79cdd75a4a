import Primitives

extension JSON {
  /// The value as a YAML document in block style, without a final newline. Null members are left
  /// out.
  package var yaml: String { yamlLines.joined(separator: "\n") }

  private var yamlLines: [String] {
    if let inlineYAML { return [inlineYAML] }
    if let array {
      return array.flatMap { $0.yamlLines.enumerated().map { ($0 == 0 ? "- " : "  ") + $1 } }
    }
    return presentMembers.flatMap { member in
      member.value.inlineYAML.map { ["\(member.key): \($0)"] }
        ?? ["\(member.key):"] + member.value.yamlLines.map { "  " + $0 }
    }
  }

  private var presentMembers: [Member] { withoutNulls.members ?? [] }

  /// The value on one line, if it is a scalar, empty, or a short list of scalars.
  private var inlineYAML: String? {
    switch self {
    case .string(let string) where string.readsBestInSingleQuotes: return "'\(string)'"
    case .string(let string): return string.isPlainInYAML ? string : text
    case .object: return presentMembers.isEmpty ? "{}" : nil
    case .array(let items):
      guard items.count <= 8, items.allSatisfy({ $0.members == nil }) else { return nil }
      let line = "[" + items.map { $0.inlineYAML ?? $0.text }.joined(separator: ", ") + "]"
      return line.count <= 70 ? line : nil
    default: return text
    }
  }
}

extension String {
  /// In double quotes, each backslash of a regular expression would be doubled.
  fileprivate var readsBestInSingleQuotes: Bool {
    utf8.contains(UInt8(ascii: "\\")) && !utf8.contains(UInt8(ascii: "'")) && printable == self
  }

  /// Whether every YAML version reads the unquoted text back as this string, in any context.
  fileprivate var isPlainInYAML: Bool {
    let reserved = ["true", "false", "yes", "no", "y", "n", "on", "off", "null"]
    guard let first = utf8.first, !reserved.contains(lowercased()), last != ":",
      utf8.allSatisfy({ $0.isLetter || $0.isDigit || "_-./:+=".utf8.contains($0) })
    else { return false }
    if first.isLetter || first == UInt8(ascii: "/") { return true }
    // A duration, a size or an IPv4 address, as against a number, a date or a time of day.
    let isQuantity = ["s", "m", "h", "iB"].contains(where: hasSuffix) || fields(".").count == 4
    return first.isDigit && (isQuantity || (hasSuffix("d") && !hasPrefix("0x")))
  }
}
