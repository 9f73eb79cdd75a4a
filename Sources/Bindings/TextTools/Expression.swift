import CText

/// A regular expression over bytes, compiled by PCRE2, that ignores case.
package final class Expression: @unchecked Sendable {
  /// PCRE2 never writes to compiled code, so threads may share it.
  fileprivate let code: OpaquePointer
  fileprivate let isAnchored: Bool

  package init?(_ pattern: String) {
    let options = PCRE2_CASELESS | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_UTF
    var error = Int32(0)
    var offset = 0
    guard
      let code = pcre2_compile_8(
        Array(pattern.utf8), pattern.utf8.count, options, &error, &offset, nil)
    else { return nil }
    var found: UInt32 = 0
    pcre2_pattern_info_8(code, UInt32(PCRE2_INFO_ALLOPTIONS), &found)
    self.code = code
    isAnchored = found & PCRE2_ANCHORED != 0
  }

  deinit { pcre2_code_free_8(code) }
}

/// One thread's working memory for running expressions. It allocates only while it warms up.
package final class ExpressionRunner {
  package enum Outcome { case match, noMatch, gaveUp }

  /// About a third of a millisecond. Published patterns need a few hundred steps.
  private static let stepLimit = 20_000
  private static let memoryLimitInKiB: UInt32 = 256

  private let data = pcre2_match_data_create_8(1, nil)
  private let context = pcre2_match_context_create_8(nil)

  package init() { pcre2_set_heap_limit_8(context, Self.memoryLimitInKiB) }

  deinit {
    pcre2_match_data_free_8(data)
    pcre2_match_context_free_8(context)
  }

  package func run(_ expression: Expression, on subject: Span<UInt8>) -> Outcome {
    // PCRE2 counts afresh at each position where a match may start, so the positions share a
    // budget. It is larger, because most of them use almost none of their share.
    let steps = expression.isAnchored ? Self.stepLimit : 4 * Self.stepLimit / (subject.count + 4)
    pcre2_set_match_limit_8(context, UInt32(steps))
    let result = subject.withUnsafeBufferPointer {
      pcre2_match_8(expression.code, $0.baseAddress, $0.count, 0, 0, data, context)
    }
    return result >= 0 ? .match : result == PCRE2_ERROR_NOMATCH ? .noMatch : .gaveUp
  }
}
