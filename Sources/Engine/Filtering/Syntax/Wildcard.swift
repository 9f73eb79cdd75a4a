import DNSWire
import Primitives

/// An adblock pattern, split from its anchors.
struct AnchoredText {
  enum Start { case anywhere, label, name }

  private static let schemes = ["://", "http://", "https://", "http*://", "*://"]

  private(set) var start = Start.anywhere
  /// In lower case.
  private(set) var body: Substring
  private(set) var isClosed: Bool

  init(_ text: Substring) throws(SkipReason) {
    body = Substring(text.lowercased())
    if body.take(prefix: "||") {
      start = .label
    } else if body.take(prefix: "|") {
      start = .name
    }
    let endsWithBar = body.take(suffix: "|")
    isClosed = body.take(suffix: "^") || endsWithBar
    guard start != .label, let prefix = prefixOfHost else { return }
    body.removeFirst(prefix.count)
    start = .name
    // With nothing else, the rule is about a protocol.
    guard body.contains(where: { $0 != "*" && $0 != "." }) else { throw .path }
    // A pasted link to t.co does not mean t.com.
    if prefix.hasPrefix("http"), body.contains("."), body.last?.isLetter == true { isClosed = true }
  }

  /// What stands before the host in a URL. An open `//a.example` is a line that was commented out,
  /// and one slash counts only in the form `/ads.`, as in AdGuard Home.
  private var prefixOfHost: String? {
    if body.hasPrefix("//") { return isClosed ? "//" : nil }
    if body.hasPrefix("/") { return !isClosed && body.count > 3 && body.hasSuffix(".") ? "/" : nil }
    return Self.schemes.first { body.hasPrefix($0) }
  }

  /// The addresses that the pattern stands for, if it is not about names.
  var network: IPNetwork? {
    guard body.utf8.first?.isDigit == true || body.contains(":") else { return nil }
    if let whole = IPNetwork(listed: body) { return whole }
    return start == .anywhere || (isClosed && !body.hasSuffix("*")) ? nil : IPNetwork(leading: body)
  }
}

/// An adblock pattern for names that is not a regular expression.
struct Wildcard: Sendable {
  /// Must match a whole name. An end without an anchor has a star.
  private let bytes: [UInt8]
  /// For `||`. The pattern then starts with `*.`, and sees the name with a dot before it.
  private let startsAtLabel: Bool

  init(_ text: AnchoredText) throws(SkipReason) {
    var rest = text.body
    var start = text.start == .label ? "*." : text.start == .name ? "" : "*"
    let isClosed = text.isClosed
    if rest.utf8.contains(where: { "/:?=&^%;".utf8.contains($0) }) { throw .path }
    guard rest.utf8.allSatisfy({ $0.isNameByte || $0 == "*" }), rest.contains(where: { $0 != "." })
    else { throw .notUnderstood }
    // A name without anchors means what it means on a line of its own, and not every name that
    // happens to contain it.
    let isBare = start == "*" && !isClosed && !rest.hasSuffix(".") && rest.contains(".")
    let isName = isBare && (rest.take(prefix: "*.") || !rest.hasPrefix(".")) && !rest.contains("*")
    if isName { start = "*." } else if isBare { rest = text.body }
    if isClosed { _ = rest.take(suffix: ".") }
    guard let ascii = String(rest).asciiLabels, ascii.utf8.count < Name.maximumLength else {
      throw .badName
    }
    // `10.*.5` is meant for addresses, but is no network, and would block names like it.
    if ascii.contains("."), ascii.contains(where: \.isNumber),
      ascii.allSatisfy({ $0.isNumber || $0 == "." || $0 == "*" })
    {
      throw .address
    }
    startsAtLabel = start == "*."
    bytes = Array((start + ascii + (isClosed || isName ? "" : "*")).utf8)
  }

  /// The pattern as a name and a scope, if it is that simple.
  var name: (String, RuleForm.Scope)? {
    let body = bytes.dropFirst(startsAtLabel ? 2 : 0)
    let stars = body.prefix { $0 == "*" }.count
    let isBelow = stars > 0 && body.dropFirst(stars).first == UInt8(ascii: ".")
    let name = body.dropFirst(isBelow ? stars + 1 : 0)
    guard !name.contains(where: { $0 == "*" }) else { return nil }
    let scope: RuleForm.Scope = isBelow ? .below : startsAtLabel ? .nameAndBelow : .exact
    return (String(decoding: name, as: UTF8.self), scope)
  }

  var literals: [[UInt8]] { bytes.split { $0 == "*" }.map(Array.init) }

  /// `dotted` is the name with a dot before each label.
  func matches(_ dotted: Span<UInt8>) -> Bool {
    let pattern = bytes.span
    var position = 0
    var offset = startsAtLabel ? 0 : 1
    // Only the latest star ever needs to take more, so the time is at worst quadratic.
    var afterStar = -1
    var starOffset = 0
    while offset < dotted.count {
      if position < pattern.count && pattern[position] == "*" {
        position += 1
        afterStar = position
        starOffset = offset
      } else if position < pattern.count && pattern[position] == dotted[offset] {
        position += 1
        offset += 1
      } else if afterStar >= 0 {
        starOffset += 1
        position = afterStar
        offset = starOffset
      } else {
        return false
      }
    }
    return pattern.end(from: position) { $0 == "*" } == pattern.count
  }
}

extension Substring {
  fileprivate mutating func take(prefix: String) -> Bool {
    guard hasPrefix(prefix) else { return false }
    removeFirst(prefix.count)
    return true
  }

  fileprivate mutating func take(suffix: String) -> Bool {
    guard hasSuffix(suffix) else { return false }
    removeLast(suffix.count)
    return true
  }
}
