import Primitives

/// Gives the numbered lines of a list or a hosts file, and refuses a web page.
final class LineReader {
  private let receive: (Span<UInt8>, _ number: Int) -> Void
  private var number = 0
  private var hasContent = false
  private var isWebPage = false

  private init(receive: @escaping (Span<UInt8>, Int) -> Void) { self.receive = receive }

  /// `afterPiece` sees each piece of the stored bytes once its lines have been received.
  static func read(
    _ source: any ByteStore, afterPiece: (Span<UInt8>) throws(Failure) -> Void = { _ in },
    receive: @escaping (Span<UInt8>, _ number: Int) -> Void
  ) throws(Failure) {
    let reader = LineReader(receive: receive)
    let splitter = LineSplitter { reader.add($0) }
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

  private func add(_ line: Span<UInt8>) {
    number += 1
    if !hasContent || number <= 20 { lookForMarkup(in: line.trimmed()) }
    guard !isWebPage else { return }
    guard line.count <= LineSplitter.lineLimit, line.contains(where: { $0 == 0xA0 }) else {
      return receive(line, number)
    }
    // Lines that were copied from a web page have no-break spaces between their words.
    let plain = line.text.unicodeScalars.flatMap { ($0 == "\u{A0}" ? " " : $0).utf8 }
    receive(plain.span, number)
  }
}
