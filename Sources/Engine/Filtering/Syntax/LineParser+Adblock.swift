import Primitives
import Settings
import TextTools

// The syntaxes with patterns: adblock, and Pi-hole's regular expressions.
extension LineParser {
  mutating func parseAdblock(_ line: Span<UInt8>, into sink: some RuleSink) throws(SkipReason) {
    // Nearly every line is `||name^`, which needs no `String`.
    if line.starts(with: "||"), line.count > 3, line[2] != ".",
      line.end(from: 2, while: { $0.isNameByte }) == line.count - 1, line[line.count - 1] == "^",
      !line[line.count - 2].isDigit
    {
      return try add(line.extracting(2..<line.count - 1), RuleForm(.block, .nameAndBelow), to: sink)
    }
    if isUnanchoredPieceOfURL(line) { throw .path }
    // Outside an adblock list, this is a pasted link, whose site a prefix would only half block.
    if line.starts(with: "http:") || line.starts(with: "https:"),
      !line.contains(where: { $0 == "^" || $0 == "|" }), !dialect.isAdblock()
    {
      throw .path
    }
    let rule = try PatternRule(parsing: line.text)
    if !rule.isBadFilter, let (name, form) = rule.nameRule {
      let bytes = Array(name.utf8)
      return try add(bytes.span, form, to: sink)
    }
    if !rule.isBadFilter, let network = rule.plainNetwork {
      return sink.add(network, kind: rule.kind)
    }
    if rule.conditions?.rewrite != nil && !options.trusted { throw .untrusted }
    try sink.add(rule)
  }

  private func isUnanchoredPieceOfURL(_ line: Span<UInt8>) -> Bool {
    let start = line.starts(with: "@@") ? 2 : 0
    let pattern = line.extracting(start..<line.end(from: start) { $0 != "$" })
    let host = pattern.extracting(droppingFirst: pattern.starts(with: "/") ? 1 : 0)
    return !host.contains { !$0.isNameByte && $0 != "*" } && !pattern.spells("*")
      && dialect.isPieceOfURL(pattern)
  }

  /// Reads `EXPRESSION[;querytype=A,AAAA][;invert][;reply=…]` as the adblock rule that means the same.
  func parsePiHole(_ line: String, into sink: some RuleSink) throws(SkipReason) {
    let parts = line.fields(";")
    var expression = String(parts[0])
    var modifiers: [String] = []
    for option in parts.dropFirst().map({ $0.lowercased().fields("=") }) {
      switch (option[0], option.count) {
      case ("invert", 1):
        expression = "^(?!.*(?:\(expression)))"
      case ("querytype", 2):
        let sign = option[1].hasPrefix("!") ? "~" : ""
        // A CNAME's target is of that type here, but in Pi-hole of the type that was asked for.
        let names = option[1].dropFirst(sign.count).fields(",") + (sign.isEmpty ? [] : ["cname"])
        let types = names.map { sign + $0 }
        modifiers.append("dnstype=" + types.joined(separator: "|"))
      case ("reply", 2):
        let bytes = Array(option[1].utf8)
        if let address = try? destination(bytes.span) { modifiers.append("dnsrewrite=\(address)") }
      default: throw .unknownModifier
      }
    }
    let suffix = modifiers.isEmpty ? "" : "$" + modifiers.joined(separator: ",")
    let rule = try PatternRule(parsing: "/\(expression)/\(suffix)")
    // A stray `^` or `[section]` is a valid expression, and must not take the network down.
    if options.format != .regex, parts.count == 1, line != ".*" {
      if line.hasPrefix("["), line.firstIndex(of: "]") == line.indices.last { throw .heading }
      if case .expression(let code, _) = rule.pattern, Self.matchesAnything(code) { throw .tooWide }
    }
    try sink.add(rule)
  }

  private static func matchesAnything(_ expression: Expression) -> Bool {
    let runner = ExpressionRunner()
    return ["www.wikipedia.org", "mail.example.com"].allSatisfy {
      let name = Array($0.utf8)
      return runner.run(expression, on: name.span) == .match
    }
  }
}
