import Primitives
import Settings
import TextTools

/// An index that has been checked. Its names stay in the store; its patterns are in memory.
package final class CompiledList: Sendable {
  let store: any ByteStore
  let layout: IndexLayout
  let patterns: [PatternRule]
  /// A few skipped lines for each reason, in the order of the file.
  package let examples: [SkippedLine]

  /// Distinct rules.
  package var rules: Int { layout.rules }
  /// The rules that are more than a name.
  package var patternCount: Int { patterns.count }
  package var skipped: Int { layout.skipped }
  package var format: ListFormat { layout.format }
  /// Of the text that it was compiled from.
  package var source: Checksum { layout.source }

  /// The checksum finds damage. A file with a forged one may give wrong verdicts, but every read is
  /// checked, so it can do nothing worse.
  package init(opening store: any ByteStore) throws(Failure) {
    let damaged = Failure("its index is damaged, or is from another version")
    let size = store.count
    guard size >= IndexLayout.magic.count + IndexLayout.trailerLength,
      try store.bytes(0..<IndexLayout.magic.count) == IndexLayout.magic
    else { throw damaged }
    let trailer = try store.bytes(size - IndexLayout.trailerLength..<size)
    guard let layout = IndexLayout(trailer: trailer.span), layout.trailer.upperBound == size,
      layout.patternsLength <= ListCompiler.patternsLengthLimit,
      layout.examplesLength <= ListCompiler.examplesLengthLimit,
      try store.checksum(of: 0..<size - 8).bits == trailer.span.uint64(at: trailer.count - 8)
    else { throw damaged }

    var patterns: [PatternRule] = []
    for line in try store.bytes(layout.patterns).split(separator: UInt8(ascii: "\n")) {
      guard patterns.count < ListCompiler.patternLimit,
        let rule = try? PatternRule(parsing: String(decoding: line, as: UTF8.self))
      else { throw damaged }
      patterns.append(rule)
    }
    self.store = store
    self.layout = layout
    self.patterns = patterns
    examples = Self.examples(in: try store.bytes(layout.examples))
  }

  /// Compiles a small list in memory.
  package convenience init(text: any ByteStore, options: ListSource) throws(Failure) {
    let index = MemoryStore()
    try ListCompiler.compile(text, options: options, into: index, scratch: MemoryStore())
    try self.init(opening: index)
  }

  private static func examples(in stored: [UInt8]) -> [SkippedLine] {
    let bytes = stored.span
    var examples: [SkippedLine] = []
    var offset = 0
    while offset + 6 <= bytes.count, let reason = SkipReason(rawValue: bytes[offset + 4]) {
      let text = bytes.extracting(droppingFirst: offset + 6).extracting(
        first: Int(bytes[offset + 5]))
      let line = Int(bytes.uint32(at: offset))
      examples.append(SkippedLine(line: line, text: String(decoding: text), reason: reason))
      offset += 6 + text.count
    }
    return examples
  }
}

extension ByteStore {
  fileprivate func bytes(_ range: Range<Int>) throws(Failure) -> [UInt8] {
    var buffer = ByteBuffer()
    try read(range, into: &buffer)
    return Array(buffer.span)
  }
}
