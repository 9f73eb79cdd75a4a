import Primitives
import TextTools

/// An adblock rule in full: `[@@]PATTERN[$modifier,…]`. Those that say no more than a name and a
/// `RuleForm` go into the name index. The rest are kept as they are, and found by `PatternIndex`.
struct PatternRule: Sendable {
  enum Pattern: Sendable {
    case wildcard(Wildcard)
    case expression(Expression, source: String)
    /// For the addresses in an answer. It matches no name.
    case network(IPNetwork)
  }

  /// As written, and so as stored in an index file.
  let text: String
  let pattern: Pattern
  let kind: RuleForm.Kind
  let isBadFilter: Bool
  let conditions: RuleConditions?

  init(parsing text: String) throws(SkipReason) {
    let (isException, body, modifiers) = Self.parts(of: text)
    let narrowing = modifiers.filter { $0 != "important" && $0 != "badfilter" }
    conditions =
      narrowing.isEmpty ? nil : try RuleConditions(narrowing, isException: isException)
    if body.utf8.count > 2, body.hasPrefix("/"), body.hasSuffix("/") {
      let source = String(body.dropFirst().dropLast())
      // No name has a slash.
      guard !Self.isForURLs(source) else { throw .path }
      guard let expression = Expression(source) else { throw .badExpression }
      pattern = .expression(expression, source: source)
    } else {
      let anchored = try AnchoredText(body.isEmpty && conditions != nil ? "*" : body)
      if let network = anchored.network {
        guard conditions?.isForNames != true else { throw .address }
        pattern = .network(network)
      } else {
        pattern = .wildcard(try Wildcard(anchored))
      }
    }
    self.text = text
    kind = RuleForm.Kind(isException: isException, isImportant: modifiers.contains("important"))
    isBadFilter = modifiers.contains("badfilter")
  }

  /// The same rule for the name index, if it can go there.
  var nameRule: (name: String, form: RuleForm)? {
    guard conditions == nil, case .wildcard(let wildcard) = pattern,
      let (name, scope) = wildcard.name
    else { return nil }
    return (name, RuleForm(kind, scope))
  }

  var network: IPNetwork? { if case .network(let network) = pattern { network } else { nil } }

  /// The rule's network, if it can go into the name index.
  var plainNetwork: IPNetwork? { conditions == nil ? network : nil }

  /// Equal for a rule and the `$badfilter` that removes it, whatever the order of their modifiers.
  var identity: String {
    let (isException, body, modifiers) = Self.parts(of: text)
    return (isException ? "@@" : "") + (body.hasPrefix("/") ? String(body) : body.lowercased())
      + "$" + modifiers.filter { $0 != "badfilter" }.sorted().joined(separator: ",")
  }

  var isExpression: Bool { if case .expression = pattern { true } else { false } }

  /// A name that matches contains every literal of at least one of these sets.
  var literals: [[[UInt8]]] {
    switch pattern {
    case .wildcard(let wildcard): [wildcard.literals]
    case .expression(_, let source): ExpressionLiterals.required(by: source)
    case .network: []
    }
  }

  private static func parts(of text: String) -> (Bool, body: Substring, modifiers: [String]) {
    let isException = text.hasPrefix("@@")
    let rest = text.dropFirst(isException ? 2 : 0)
    var dollar = rest.firstIndex(of: "$")
    if rest.hasPrefix("/") {
      let closing = rest.indices.dropFirst().last { rest[$0] == "/" && rest[$0...].hasPrefix("/$") }
      dollar = closing.map(rest.index(after:)) ?? (rest.hasSuffix("/") ? nil : dollar)
    }
    guard let dollar else { return (isException, rest, []) }
    let modifiers = rest[dollar...].dropFirst().escapedFields(",")
    return (isException, rest[..<dollar], modifiers.map(\.trimmed))
  }

  private static func isForURLs(_ source: String) -> Bool {
    var isInClass = false
    for byte in source.utf8 {
      if byte == "[" || byte == "]" { isInClass = byte == "[" }
      if byte == "/" && !isInClass { return true }
    }
    return false
  }
}
