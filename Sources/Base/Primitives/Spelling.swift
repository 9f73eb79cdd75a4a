extension Sequence<String> {
  /// The candidate that `word` is most likely a misspelling of, if any is close enough.
  public func nearest(to word: String) -> String? {
    // No candidate is this long, and the distance costs the product of the lengths.
    let typed = word.comparableSpelling.prefix(64)
    let ranked = map { (candidate: $0, distance: editDistance(typed, $0.comparableSpelling[...])) }
    let best = ranked.min { $0.distance < $1.distance }
    if let best, best.distance <= Swift.max(typed.count / 3, 1) { return best.candidate }
    guard typed.count >= 3 else { return nil }
    return first {
      let spelling = $0.comparableSpelling
      return spelling.starts(with: typed) || (spelling.count >= 3 && typed.starts(with: spelling))
    }
  }

  /// ` Did you mean "max_ttl"?`, to end a message with; nil if nothing is close.
  public func suggestion(for word: String) -> String? {
    nearest(to: word).map { " Did you mean \"\($0)\"?" }
  }

  /// `a, b or c`.
  public var alternatives: String {
    let words = Array(self)
    guard let last = words.last, words.count > 1 else { return words.joined() }
    return words.dropLast().joined(separator: ", ") + " or " + last
  }
}

extension String {
  /// Without case and separators, so that `maxTTL`, `max-ttl` and `max_ttl` compare equal.
  public var comparableSpelling: [UInt8] {
    utf8.filter { !"-_ ".utf8.contains($0) }.map(\.lowercased)
  }
}

/// Insertions, deletions, substitutions and swaps of neighbours (optimal string alignment).
private func editDistance(_ left: ArraySlice<UInt8>, _ right: ArraySlice<UInt8>) -> Int {
  var older: [Int] = []
  var previous = Array(0...right.count)
  for (row, byte) in left.enumerated() {
    var current = [row + 1]
    for (column, other) in right.enumerated() {
      let substituted = previous[column] + (byte == other ? 0 : 1)
      var cost = min(previous[column + 1] + 1, current[column] + 1, substituted)
      if row > 0, column > 0, byte == right[column - 1], left[row - 1] == other {
        cost = min(cost, older[column - 1] + 1)
      }
      current.append(cost)
    }
    older = previous
    previous = current
  }
  return previous[right.count]
}
