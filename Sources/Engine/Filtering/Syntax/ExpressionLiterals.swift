import Primitives

/// Finds text that every match of a regular expression must contain, so that the expression need
/// not run on other names. Any syntax that it does not know makes it promise nothing.
struct ExpressionLiterals {
  /// A match contains every literal of at least one set.
  typealias Choices = [[[UInt8]]]

  private static let nothing: Choices = [[]]
  private static let choiceLimit = 256
  private static let depthLimit = 32

  private var rest: ArraySlice<UInt8>

  static func required(by expression: String) -> Choices {
    var reader = Self(rest: Array(expression.utf8)[...])
    guard let choices = reader.alternatives(depth: 0), reader.rest.isEmpty else { return nothing }
    return choices
  }

  private mutating func alternatives(depth: Int) -> Choices? {
    var choices: Choices = []
    repeat {
      guard depth < Self.depthLimit, let branch = sequence(depth: depth) else { return nil }
      choices += branch
    } while take("|")
    return choices
  }

  private mutating func sequence(depth: Int) -> Choices? {
    var choices = Self.nothing
    var runs: [[UInt8]] = [[]]
    while let byte = rest.first, byte != "|", byte != ")" {
      rest.removeFirst()
      guard let item = item(startingWith: byte, depth: depth), let repeats = repetition() else {
        return nil
      }
      switch item {
      case .literal(let literal) where repeats != .optional:
        runs[runs.count - 1].append(literal.lowercased)
        if repeats == .once { continue }
      case .group(let inner) where repeats != .optional:
        if choices.count * inner.count <= Self.choiceLimit {
          choices = choices.flatMap { choice in inner.map { choice + $0 } }
        }
      default: break
      }
      runs.append([])
    }
    return choices.map { $0 + runs.filter { !$0.isEmpty } }
  }

  private enum Item {
    case literal(UInt8)
    case group(Choices)
    case other
  }

  private mutating func item(startingWith byte: UInt8, depth: Int) -> Item? {
    switch byte {
    case "\\":
      guard let escaped = rest.popFirst() else { return nil }
      if "dDwWsSbBAzZ".utf8.contains(escaped) { return .other }
      return escaped.isLetter || escaped.isDigit ? nil : .literal(escaped)
    case "[": return skipClass() ? .other : nil
    case "(":
      if take("?i)") { return .other }
      let isAssertion = take("?=") || take("?!") || take("?<=") || take("?<!")
      if !isAssertion { _ = take("?:") }
      guard let inner = alternatives(depth: depth + 1), take(")") else { return nil }
      return isAssertion ? .other : .group(inner)
    case ".", "^", "$": return .other
    case "*", "+", "?", "{": return nil
    default: return .literal(byte)
    }
  }

  private enum Repetition { case once, optional, atLeastOnce }

  private mutating func repetition() -> Repetition? {
    var result = Repetition.atLeastOnce
    if take("*") || take("?") {
      result = .optional
    } else if take("{") {
      let bounds = rest.prefix { $0.isDigit || $0 == "," }
      rest.removeFirst(bounds.count)
      guard bounds.first?.isDigit == true, take("}") else { return nil }
      if bounds.prefix(while: \.isDigit).allSatisfy({ $0 == "0" }) { result = .optional }
    } else if !take("+") {
      return .once
    }
    _ = take("?") || take("+")
    return result
  }

  private mutating func skipClass() -> Bool {
    _ = take("^")
    _ = take("]")
    while !take("]") {
      if take("[:") {
        rest = rest.drop { $0.isLetter || $0 == "^" }
        guard take(":]") else { return false }
      } else if take("\\") {
        // These three change which bracket closes the class.
        guard let escaped = rest.popFirst(), !"QEc".utf8.contains(escaped) else { return false }
      } else if rest.popFirst() == nil {
        return false
      }
    }
    return true
  }

  private mutating func take(_ text: String) -> Bool {
    guard rest.starts(with: text.utf8) else { return false }
    rest.removeFirst(text.utf8.count)
    return true
  }
}
