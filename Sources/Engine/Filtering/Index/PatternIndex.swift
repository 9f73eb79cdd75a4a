import Primitives

/// Finds the few patterns that a name could match, among any number of them.
///
/// Each pattern is indexed by four bytes, or two, of a literal that its matches must contain,
/// chosen to be rare among the patterns. A query looks up each such piece of its name.
struct PatternIndex: Sendable {
  private struct Posting {
    var piece: UInt32
    var rule: UInt32
    /// Where the whole literal is in `literals`, and where the piece is in it.
    var literalStart: UInt32
    var literalLength: UInt8
    var pieceOffset: UInt8
  }

  /// In order of piece.
  private var postings: [Posting] = []
  private var literals: [UInt8] = []
  /// One bit for the hash of each piece in `postings`, with about one bit in 128 set.
  private var presence: [UInt64] = [0]
  /// Patterns without a literal, which every name must try.
  private(set) var unindexed: [UInt32] = []

  init(_ rules: some Collection<PatternRule>) {
    var frequency = PieceFrequency(isNeeded: !rules.isEmpty)
    for rule in rules { frequency.count(rule.literals) }
    for (number, rule) in rules.enumerated() where !rule.isBadFilter {
      let choices = rule.literals
      let pieces = choices.compactMap { frequency.rarestPiece(in: $0) }
      guard pieces.count == choices.count else {
        unindexed.append(UInt32(number))
        continue
      }
      for piece in Set(pieces) {
        postings.append(
          Posting(
            piece: piece.bits, rule: UInt32(number), literalStart: UInt32(literals.count),
            literalLength: UInt8(piece.literal.count), pieceOffset: UInt8(piece.offset)))
        literals += piece.literal
      }
    }
    postings.sort { ($0.piece, $0.rule) < ($1.piece, $1.rule) }
    while presence.count < min(postings.count * 2, 1 << 16) { presence += presence }
    for posting in postings {
      let bit = Self.hash(posting.piece)
      presence[bit >> 6 & (presence.count - 1)] |= 1 &<< UInt64(bit)
    }
  }

  /// May name a rule more than once.
  @inline(always)
  func forEachCandidate(for text: Span<UInt8>, _ body: (Int) -> Void) {
    for rule in unindexed { body(Int(rule)) }
    guard !postings.isEmpty else { return }
    let presence = presence.span
    var window: UInt32 = 0
    for end in text.indices {
      window = window &<< 8 | UInt32(text[end])
      let long = Self.hash(window)
      let short = Self.hash(window & 0xFFFF)
      if presence[long >> 6 & (presence.count &- 1)] &>> UInt64(long) & 1 == 1 {
        forEachRule(indexedBy: window, at: end - 3, in: text, body)
      }
      if presence[short >> 6 & (presence.count &- 1)] &>> UInt64(short) & 1 == 1 {
        forEachRule(indexedBy: window & 0xFFFF, at: end - 1, in: text, body)
      }
    }
  }

  private func forEachRule(
    indexedBy piece: UInt32, at position: Int, in text: Span<UInt8>, _ body: (Int) -> Void
  ) {
    var low = 0
    var high = postings.count
    while low < high {
      let middle = (low + high) / 2
      if postings[middle].piece < piece { low = middle + 1 } else { high = middle }
    }
    while low < postings.count, case let posting = postings[low], posting.piece == piece {
      let start = position - Int(posting.pieceOffset)
      let length = Int(posting.literalLength)
      let literal = Int(posting.literalStart)..<Int(posting.literalStart) + length
      if start >= 0, start + length <= text.count,
        text.extracting(start..<start + length).equals(literals.span.extracting(literal))
      {
        body(Int(posting.rule))
      }
      low += 1
    }
  }

  /// 22 bits.
  fileprivate static func hash(_ piece: UInt32) -> Int { Int((piece &* 0x9E37_79B1) >> 10) }
}

private struct Piece: Hashable {
  var literal: ArraySlice<UInt8>
  var offset: Int
  var bits: UInt32

  /// No name is longer than 255 bytes, and a part of a required literal is required too.
  static func all(in whole: [UInt8]) -> [Piece] {
    let literal = whole.prefix(255)
    let width = literal.count >= 4 ? 4 : 2
    return stride(from: 0, through: literal.count - width, by: 1).map { offset in
      let bits = literal[offset..<offset + width].reduce(0) { $0 << 8 | UInt32($1) }
      return Piece(literal: literal, offset: offset, bits: bits)
    }
  }
}

/// Roughly how many patterns, and how many ordinary names, contain each piece.
private struct PieceFrequency {
  private var counts: [UInt16]

  init(isNeeded: Bool) {
    counts = Array(repeating: 0, count: isNeeded ? 1 << 16 : 0)
    for common in isNeeded ? [".com", ".net", ".org", ".www", "www."] : [] {
      for piece in Piece.all(in: Array(common.utf8)) { counts[Self.slot(of: piece)] = 100 }
    }
  }

  mutating func count(_ choices: ExpressionLiterals.Choices) {
    for piece in Set(choices.joined()).flatMap(Piece.all)
    where counts[Self.slot(of: piece)] < .max { counts[Self.slot(of: piece)] += 1 }
  }

  func rarestPiece(in literals: [[UInt8]]) -> Piece? {
    literals.flatMap(Piece.all).min { cost(of: $0) < cost(of: $1) }
  }

  /// Many more names contain a given short literal than a long one.
  private func cost(of piece: Piece) -> Int {
    Int(counts[Self.slot(of: piece)]) + max(5 - piece.literal.count, 0) * 8
  }

  private static func slot(of piece: Piece) -> Int { PatternIndex.hash(piece.bits) >> 6 }
}
