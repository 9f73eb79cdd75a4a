import DNSWire
import Primitives

/// What is known about whether a clear-text upstream understands EDNS (RFC 6891 §6.2.2).
///
/// A FORMERR may be forged or a passing fault, so it proves little. EDNS is left out only once the
/// same question has been answered without it, only for a minute, and never at first for a query
/// that wants DNSSEC records.
struct EDNSSupport {
  /// Whether one attempt has an OPT record, and if not, why.
  enum Use {
    case included
    /// The upstream has just rejected this question with EDNS.
    case fallback
    /// The upstream is remembered not to understand it.
    case omitted
  }

  /// The longest TTL for an answer that lacks the signatures which its query asked for.
  static var unsignedTTL: UInt32 { 30 }
  private static var memory: Interval { .minutes(1) }

  private var omittedUntil: Instant?

  /// Whether a response is what a server without EDNS gives: FORMERR (RFC 6891 §7), or NOTIMP from
  /// older ones. Only the header counts, because some send no more and some echo the OPT record.
  static func isRejection(_ message: Span<UInt8>) -> Bool {
    guard let header = try? Header(reading: message), header.flags.contains(.response) else {
      return false
    }
    return header.responseCode == .formatError || header.responseCode == .notImplemented
  }

  func use(for options: QueryOptions, at now: Instant) -> Use {
    guard let omittedUntil, now < omittedUntil, !options.contains(.dnssecOK) else {
      return .included
    }
    return .omitted
  }

  mutating func answered(_ use: Use, at now: Instant) {
    switch use {
    case .included: omittedUntil = nil
    case .fallback: omittedUntil = now + Self.memory
    case .omitted: break
    }
  }
}
