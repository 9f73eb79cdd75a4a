import Primitives
import Settings

/// What a list as a whole says about a line without anchors, such as `shop.`: a name with its final
/// dot in a list of names, and a fragment of a name in an adblock list.
struct Dialect {
  /// The list has a header such as `[Adblock Plus]`, so an odd line is a piece of a URL.
  private(set) var isForBrowsers: Bool
  /// The list has that header, or adblock's `! Title:`.
  private(set) var isDeclaredAdblock: Bool
  private let source: any ByteStore
  private let isDetected: Bool
  private var hasAnchoredLine: Bool?

  init(of source: any ByteStore, format: ListFormat) {
    self.source = source
    isDetected = format == .auto
    isForBrowsers = format == .adblock
    isDeclaredAdblock = format == .adblock
  }

  /// Takes note of a line that starts with `[`, and returns whether it is a header.
  mutating func read(header line: Span<UInt8>) -> Bool {
    let isHeader = ["[adblock", "[adguard", "[ublock"].contains { line.starts(with: $0) }
    if isHeader && isDetected {
      isForBrowsers = true
      isDeclaredAdblock = true
    }
    return isHeader
  }

  /// Takes note of a comment that starts with `!`.
  mutating func read(comment line: Span<UInt8>) {
    if isDetected && line.has("title:", at: line.end(from: 1) { $0.isBlank }) {
      isDeclaredAdblock = true
    }
  }

  /// Whether the list says that it is an adblock list, or has a `||` rule anywhere. Finding that
  /// out takes a second reading, which only a list with a doubtful line pays for.
  mutating func isAdblock() -> Bool {
    guard isDetected, !isDeclaredAdblock else { return isDeclaredAdblock }
    if let hasAnchoredLine { return hasAnchoredLine }
    var isFound = false
    // The first reading reports whatever is wrong with the text.
    try? LineReader.read(source) { whole, _ in
      let line = whole.trimmed()
      if line.starts(with: "||") || line.starts(with: "@@||") { isFound = true }
    }
    hasAnchoredLine = isFound
    return isFound
  }

  /// Whether a line of name bytes and stars is part of a name, such as `shop.`, `*ads.` or `-ad-`.
  mutating func isFragment(_ line: Span<UInt8>) -> Bool {
    let last = line[line.count - 1]
    guard last == "." || last == "-" || last == "_" || line[0] == "-" || line[0] == "_",
      line[0] != "=", line.contains(where: { $0.isLetter || $0.isDigit })
    else { return false }
    let hasInnerDot = line.extracting(droppingFirst: 1).extracting(droppingLast: 1)
      .contains { $0 == "." }
    if hasInnerDot && last == "." { return isDeclaredAdblock }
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
