import Primitives
import Settings

/// What a list as a whole says about a line without anchors, such as `shop.`: a name with its final
/// dot in a list of names, and a fragment of a name in an adblock list.
struct Dialect {
  /// The list has a header such as `[Adblock Plus]`, so an odd line is a piece of a URL.
  private(set) var isForBrowsers: Bool
  /// The list has a `! Title:`, which lists of names sometimes borrow.
  private var hasTitle = false
  private let source: any ByteStore
  private let isDetected: Bool
  private var counts: (anchored: Int, all: Int)?

  init(of source: any ByteStore, format: ListFormat) {
    self.source = source
    isDetected = format == .auto
    isForBrowsers = format == .adblock

  }

  /// Takes note of a line that starts with `[`, and returns whether it is a header.
  mutating func read(header line: Span<UInt8>) -> Bool {
    let isHeader = ["[adblock", "[adguard", "[ublock"].contains { line.starts(with: $0) }
    if isHeader && isDetected { isForBrowsers = true }
    return isHeader
  }

  /// Takes note of a comment that starts with `!`.
  mutating func read(comment line: Span<UInt8>) {
    if isDetected && line.has("title:", at: line.end(from: 1) { $0.isBlank }) {
      hasTitle = true
    }
  }

  /// Whether the list has a header, or a title and a `||` rule.
  mutating func isDeclaredAdblock() -> Bool {
    isForBrowsers || (hasTitle && countLines().anchored > 0)
  }

  /// Whether it is declared, or has `||` rules on half of its lines. One pasted exception must not
  /// change what a list of names means.
  mutating func isAdblock() -> Bool {
    guard isDetected, !isDeclaredAdblock() else { return isDetected || isForBrowsers }
    let lines = countLines()
    return lines.anchored > 0 && lines.anchored * 2 >= lines.all
  }

  /// A second reading, which only a list with a doubtful line pays for.
  private mutating func countLines() -> (anchored: Int, all: Int) {
    if let counts { return counts }
    var found = (anchored: 0, all: 0)
    // The first reading reports whatever is wrong with the text.
    try? LineReader.read(source) { whole, _ in
      let line = whole.trimmed()
      guard !line.isEmpty, line[0] != "!", line[0] != "#" else { return }
      found.all += 1
      if line.starts(with: "||") || line.starts(with: "@@||") { found.anchored += 1 }
    }
    counts = found
    return found
  }

  /// Whether a line of name bytes and stars is part of a name, such as `shop.`, `*ads.` or `-ad-`.
  mutating func isFragment(_ line: Span<UInt8>) -> Bool {
    let last = line[line.count - 1]
    guard last == "." || last == "-" || last == "_" || line[0] == "-" || line[0] == "_",
      line[0] != "=", line.contains(where: { $0.isLetter || $0.isDigit })
    else { return false }
    let hasInnerDot = line.extracting(droppingFirst: 1).extracting(droppingLast: 1)
      .contains { $0 == "." }
    if hasInnerDot && last == "." { return isDeclaredAdblock() }
    return (!hasInnerDot || last == "-" || last == "_") && isAdblock()
  }

  /// Whether a pattern without anchors is meant for a URL's path, as `-728x90.`, `/ads.` and
  /// `_banner_` are in a browser's list. `shop.` is how a host starts, and so is not.
  func isPieceOfURL(_ pattern: Span<UInt8>) -> Bool {
    guard isForBrowsers, !pattern.isEmpty else { return false }
    let first = pattern[0]
    let last = pattern[pattern.count - 1]
    if first == "-" || first == "_" || first == "/" || last == "-" || last == "_" { return true }
    if last == "." { return first == "." }
    return !pattern.extracting(droppingFirst: 1).contains { $0 == "." }
  }
}
