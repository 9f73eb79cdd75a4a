import Primitives
import TextTools

/// Turns the bytes of a list, in pieces of any size, into lines of UTF-8. It undoes gzip, UTF-16
/// and UTF-32, and accepts LF, CRLF and CR.
final class LineSplitter {
  /// Ten times the longest line in a published list. A longer one is passed on cut to one more.
  static let lineLimit = 65536

  private let receive: (Span<UInt8>) -> Void
  /// The first bytes, held until there are enough to tell how the list is packed.
  private var opening: [UInt8]? = []
  private var inflater: Inflater?

  private var size = 0
  private var decoder = TextDecoder()
  private var partial = ByteBuffer()
  private var followsCarriageReturn = false

  init(receive: @escaping (Span<UInt8>) -> Void) { self.receive = receive }

  func add(_ bytes: Span<UInt8>) throws(Failure) {
    guard opening == nil else {
      opening?.append(bytes)
      if let opening, opening.count >= 8 { try chooseUnpacking() }
      return
    }
    guard let inflater else { return try addUnpacked(bytes) }
    try inflater.unpack(bytes) { bytes throws(Failure) in try addUnpacked(bytes) }
  }

  func finish() throws(Failure) {
    if opening != nil { try chooseUnpacking() }
    guard inflater?.isComplete != false else { throw .usage("its gzip data is cut off") }
    try decoder.decode(Span(), isLast: true, into: split)
    if !partial.isEmpty { passOn(partial) }
  }

  private func passOn(_ line: borrowing ByteBuffer) { receive(line.span) }

  private func chooseUnpacking() throws(Failure) {
    let start = opening.take() ?? []
    let others: [(String, [UInt8])] = [
      ("zip", [0x50, 0x4B, 3, 4]), ("xz", [0xFD, 0x37, 0x7A, 0x58]),
      ("zstd", [0x28, 0xB5, 0x2F, 0xFD]), ("7z", [0x37, 0x7A, 0xBC, 0xAF]),
      ("bzip2", Array("BZh91AY".utf8)),
    ]
    if let (kind, _) = others.first(where: { start.starts(with: $0.1) }) {
      throw .usage("it is packed with \(kind). Use a plain or gzip file")
    }
    if start.starts(with: [0x1F, 0x8B]) { inflater = Inflater() }
    try add(start.span)
  }

  private func addUnpacked(_ bytes: Span<UInt8>) throws(Failure) {
    size += bytes.count
    guard size <= ListCompiler.sizeLimit else { throw .usage("it unpacks to more than 1 GiB") }
    try decoder.decode(bytes, into: split)
  }

  private func split(_ bytes: Span<UInt8>) {
    guard !bytes.isEmpty else { return }
    var start = followsCarriageReturn && bytes[0] == "\n" ? 1 : 0
    followsCarriageReturn = bytes[bytes.count - 1] == "\r"
    while start < bytes.count {
      let stop = bytes.end(from: start) { $0 != "\n" && $0 != "\r" }
      let piece = bytes.extracting(start..<stop)
      if partial.isEmpty && stop < bytes.count {
        receive(piece)
      } else {
        partial.append(piece.extracting(first: Self.lineLimit + 1 - partial.count))
        guard stop < bytes.count else { return }
        passOn(partial)
        partial.removeAll()
      }
      start = stop + (bytes[stop] == "\r" && bytes.has("\n", at: stop + 1) ? 2 : 1)
    }
  }
}
