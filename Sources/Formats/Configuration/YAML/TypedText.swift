import Primitives
import YAML

// What editors and web pages do to a text, and the slips that people make in YAML.
extension String {
  /// Decodes a file, and undoes stray byte-order marks, Windows and old Mac line ends, DOS's
  /// end-of-file mark, and the no-break and zero-width spaces that come with text from a web page.
  /// Invalid bytes become U+FFFD, so that they matter only outside comments.
  package init(typedText bytes: [UInt8]) throws(Failure) {
    let decoded = String(decoding: try TextDecoder.utf8(of: bytes), as: UTF8.self)
    self = ""
    var previous: Unicode.Scalar = " "
    for scalar in decoded.unicodeScalars {
      switch scalar {
      case "\u{FEFF}", "\u{200B}", "\u{1A}": continue
      case "\r": unicodeScalars.append("\n")
      case "\n" where previous == "\r": break
      case "\u{A0}", "\u{202F}": unicodeScalars.append(" ")
      default: unicodeScalars.append(scalar)
      }
      previous = scalar
    }
  }

  /// Why this key or value cannot be what was meant.
  package var typingFlaw: String? {
    if unicodeScalars.contains("\u{FFFD}") {
      return "\(quoted) is not valid UTF-8. Save the file as UTF-8."
    }
    if utf8.contains(0) { return "\(quoted) holds a NUL character. Remove it." }
    if let first, "“”‘’„".contains(first) {
      return "\(printable.prefix(80)) is in typographic quotes. Use straight ones (\")."
    }
    return nil
  }
}

extension YAMLSyntaxError {
  /// libyaml's words describe its grammar. This adds what the user most likely has to change.
  func explained(in source: String) -> (line: Int, message: String) {
    let lines = source.fields("\n")
    if let comment = lines.prefix(line).firstIndex(where: { $0.trimmed.hasPrefix("//") }) {
      return (comment + 1, "not valid YAML: \(problem). Start a comment with #, not //.")
    }
    // These are noticed where the parser gives up, which may be far below the mistake.
    let isUnfinished = ["',' or", "end of stream", "expected ':'"].contains { problem.includes($0) }
    let blamed = min(isUnfinished ? contextLine ?? line : line, lines.count)
    return (blamed, "not valid YAML: \(problem). \(remedy(for: lines[blamed - 1]))")
  }

  private func remedy(for line: Substring) -> String {
    if line.prefix(while: \.isWhitespace).contains("\t") { return "Indent with spaces, not tabs." }
    if line.hasPrefix("```") { return "Remove this Markdown fence." }
    if problem.includes("end of stream") { return "Close the quote that opens on this line." }
    if problem.includes("escape") { return "Put a value with a backslash in single quotes." }
    if problem.includes("control characters") { return "Remove the control character." }
    if problem.includes("expected ':'") {
      return "Write \"key: value\", with a space after the colon."
    }
    if line.includes("]:") || line.includes("[::") {
      return "Quote an IPv6 address: \"[::1]:53\"."
    }
    if ["*", "|", "@", "%"].contains(where: line.contains) {
      return "Quote a value that starts with *, |, @ or %: \"*.example.com\"."
    }
    if problem.includes("',' or") { return "Check the commas and the closing bracket." }
    return "Check the indentation of this line, and that the one above has a space after its colon."
  }
}
