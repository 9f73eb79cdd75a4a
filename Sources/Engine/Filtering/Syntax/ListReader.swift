import Primitives
import Settings

/// A sink that also hears how each line went.
protocol LineSink: RuleSink {
  /// Follows the line's rules. A success is the line's syntax, or nil for a comment.
  func finish(line: Span<UInt8>, number: Int, outcome: Result<ListFormat?, SkipReason>)
}

/// Reads a whole list into a sink. Compiling and explaining both go through it.
final class ListReader<Sink: LineSink> {
  private let sink: Sink
  private var parser: LineParser
  private var number = 0
  private var hasContent = false
  private var isWebPage = false

  private init(options: ListSource, sink: Sink) {
    self.sink = sink
    parser = LineParser(options: options)
  }

  /// `afterPiece` sees each piece of the stored bytes once its lines are in the sink.
  static func read(
    _ source: any ByteStore, options: ListSource, into sink: Sink,
    afterPiece: (Span<UInt8>) throws(Failure) -> Void = { _ in }
  ) throws(Failure) {
    let reader = ListReader(options: options, sink: sink)
    let splitter = LineSplitter { reader.receive($0) }
    try source.readPieces(0..<source.count) { piece throws(Failure) in
      try splitter.add(piece)
      try afterPiece(piece)
    }
    try splitter.finish()
    if reader.isWebPage { throw .usage("it is a web page, not a list. Use the raw file") }
  }

  /// A page opens with a tag, or has its first after a few lines of a server's warnings.
  private func lookForMarkup(in text: Span<UInt8>) {
    let isTag =
      text.count > 1 && text[0] == "<" && (text[1].isLetter || "!?".utf8.contains(text[1]))
    if isTag && (!hasContent || text.starts(with: "<html") || text.starts(with: "<!doctype")) {
      isWebPage = true
    }
    if !text.isEmpty { hasContent = true }
  }

  private func receive(_ line: Span<UInt8>) {
    number += 1
    if !hasContent || number <= 20 { lookForMarkup(in: line.trimmed()) }
    guard !isWebPage else { return }
    guard line.count <= LineSplitter.lineLimit, line.contains(where: { $0 == 0xA0 }) else {
      return parse(line)
    }
    // Lines that were copied from a web page have no-break spaces between their words.
    let plain = line.text.unicodeScalars.flatMap { ($0 == "\u{A0}" ? " " : $0).utf8 }
    parse(plain.span)
  }

  private func parse(_ line: Span<UInt8>) {
    do {
      sink.finish(line: line, number: number, outcome: .success(try parser.parse(line, into: sink)))
    } catch {
      sink.finish(line: line, number: number, outcome: .failure(error))
    }
  }
}
