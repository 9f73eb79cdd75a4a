import Primitives
import Testing
import TextTools

@testable import Filtering

@Suite struct PatternIndexTests {
  private func candidates(in index: PatternIndex, for name: String) -> Set<Int> {
    var found: Set<Int> = []
    let dotted = Array(".\(name)".utf8)
    index.forEachCandidate(for: dotted.span) { found.insert($0) }
    return found
  }

  @Test func aNameMeetsFewOfManyPatterns() throws {
    let rules = try (0..<300).flatMap {
      [
        try PatternRule(parsing: "||ad\($0 + 1000)*.advertising.com^"),
        try PatternRule(parsing: "/^(www\\.)?track\($0)x[0-9]+\\.(com|net)$/"),
      ]
    }
    let index = PatternIndex(rules)
    #expect(candidates(in: index, for: "www.example.com").isEmpty)
    #expect(candidates(in: index, for: "www.advertising.com").isEmpty)
    #expect(candidates(in: index, for: "ad1007x.advertising.com") == [14])
    #expect(candidates(in: index, for: "track7x1.net") == [15])
  }

  @Test func noExpressionThatMatchesIsPassedOver() throws {
    let pieces = [
      "ab", "ba", "a", "B", "bab", "\\.", ".", "(", "(", ")", ")", "|", "?", "*", "+", "{0,2}",
      "{2}",
      "[ab]", "[^]a]", "[[:alpha:]]", "^", "$", "(?:", "(?!", "(?i)", "\\w", "\\x61", "\\Qa\\E",
      "{,1}",
    ]
    var random = SeededRandom(seed: 4)
    func joined(_ count: ClosedRange<Int>, of parts: [String]) -> String {
      (0..<Int.random(in: count, using: &random)).compactMap { _ in
        parts.randomElement(using: &random)
      }.joined()
    }
    let rules = (0..<1500).compactMap { _ in
      try? PatternRule(parsing: "/\(joined(2...7, of: pieces))/")
    }
    let index = PatternIndex(rules)
    let runner = ExpressionRunner()
    #expect(rules.count - index.unindexed.count > 100)
    for _ in 0..<60 {
      let name = joined(1...8, of: ["a", "b", "ab", "a.b"])
      let found = candidates(in: index, for: name)
      let bytes = Array(name.utf8)
      for (number, rule) in rules.enumerated() where !found.contains(number) {
        guard case .expression(let expression, _) = rule.pattern,
          runner.run(expression, on: bytes.span) == .match
        else { continue }
        Issue.record("\(rule.text) matches \(name)")
      }
    }
  }

  @Test func aRunawayExpressionGivesUp() throws {
    let subject = Array((String(repeating: "a", count: 60) + ".b").utf8)
    for pattern in ["^(a|a?)+(a+)+b$", "(a|a?)+(a+)+b$"] {
      let outcome = ExpressionRunner().run(try #require(Expression(pattern)), on: subject.span)
      #expect(outcome == .gaveUp)
    }
  }

  @Test func anOrdinaryExpressionStillMatchesTheLongestName() throws {
    let name = String(repeating: "abcdefghi.", count: 24) + "adserver.test"
    #expect(try SampleFilter("^(.+[_.-])?adse?rv(er)?[_.-]").outcome(name) == "blocked")
    #expect(try SampleFilter("([a-z]+\\.)+adserver\\.").outcome(name) == "blocked")
  }
}
