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

  private init(_ source: any ByteStore, options: ListSource, sink: Sink) {
    self.sink = sink
    parser = LineParser(options: options, dialect: Dialect(of: source, format: options.format))
  }

  /// `afterPiece` sees each piece of the stored bytes once its lines are in the sink.
  static func read(
    _ source: any ByteStore, options: ListSource, into sink: Sink,
    afterPiece: (Span<UInt8>) throws(Failure) -> Void = { _ in }
  ) throws(Failure) {
    let reader = ListReader(source, options: options, sink: sink)
    try LineReader.read(source, afterPiece: afterPiece) { reader.parse($0, number: $1) }
  }

  private func parse(_ line: Span<UInt8>, number: Int) {
    do {
      sink.finish(line: line, number: number, outcome: .success(try parser.parse(line, into: sink)))
    } catch {
      sink.finish(line: line, number: number, outcome: .failure(error))
    }
  }
}
