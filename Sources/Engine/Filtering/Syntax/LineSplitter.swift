import Curl
import Primitives
import TextTools

/// Turns the bytes of a list, in pieces of any size, into lines of UTF-8. It undoes gzip, UTF-16
/// and UTF-32, and accepts LF, CRLF and CR.
final class LineSplitter {
  /// Ten times the longest line in a published list. A longer one is passed on cut to one more.
  static let lineLimit = 65536

  private let receive: (Span<UInt8>) -> Void
  private var packed = Opening()
  private var inflater: Inflater?
  private var unpacked = Opening()
  private var size = 0
  private var wide: WideDecoder?
  private var partial = ByteBuffer()
  private var followsCarriageReturn = false

  init(receive: @escaping (Span<UInt8>) -> Void) { self.receive = receive }

  func add(_ bytes: Span<UInt8>) throws(Failure) {
    guard packed.isKnown else {
      if packed.collect(bytes) { try chooseUnpacking() }
      return
    }
    guard let inflater else { return try addUnpacked(bytes) }
    try inflater.unpack(bytes) { bytes throws(Failure) in try addUnpacked(bytes) }
  }

  func finish() throws(Failure) {
    if !packed.isKnown { try chooseUnpacking() }
    guard inflater?.isComplete != false else { throw .usage("its gzip data is cut off") }
    if !unpacked.isKnown { chooseEncoding() }
    if !partial.isEmpty { passOn(partial) }
  }

  private func passOn(_ line: borrowing ByteBuffer) { receive(line.span) }

  private func chooseUnpacking() throws(Failure) {
    let start = packed.take()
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
    if unpacked.isKnown {
      decode(bytes)
    } else if unpacked.collect(bytes) {
      chooseEncoding()
    }
  }

  private func chooseEncoding() {
    let start = unpacked.take()
    wide = WideDecoder(opening: start)
    decode(start.span)
  }

  private func decode(_ bytes: Span<UInt8>) {
    guard let text = wide?.decode(bytes) else { return split(bytes) }
    split(text.span)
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

/// The first bytes of a stream, held until there are enough to tell its kind.
private struct Opening {
  private var bytes: [UInt8] = []
  private(set) var isKnown = false

  mutating func collect(_ more: Span<UInt8>) -> Bool {
    bytes += Array(more)
    return bytes.count >= 8
  }

  mutating func take() -> [UInt8] {
    defer {
      bytes = []
      isKnown = true
    }
    return bytes
  }
}

/// Turns UTF-16 or UTF-32 into UTF-8.
private struct WideDecoder {
  private let width: Int
  private let isBigEndian: Bool
  private var unit: UInt32 = 0
  private var filled = 0
  private var highSurrogate: UInt32 = 0

  /// Goes by the BOM or, without one, by the zeros in the first two characters.
  init?(opening: [UInt8]) {
    let zeros = opening.prefix(4).map { $0 == 0 }
    if opening.starts(with: [0xFF, 0xFE, 0, 0]) || zeros == [false, true, true, true] {
      width = 4
      isBigEndian = false
    } else if opening.starts(with: [0, 0, 0xFE, 0xFF]) || zeros == [true, true, true, false] {
      width = 4
      isBigEndian = true
    } else if opening.starts(with: [0xFF, 0xFE]) || zeros == [false, true, false, true] {
      width = 2
      isBigEndian = false
    } else if opening.starts(with: [0xFE, 0xFF]) || zeros == [true, false, true, false] {
      width = 2
      isBigEndian = true
    } else {
      return nil
    }
  }

  mutating func decode(_ bytes: Span<UInt8>) -> [UInt8] {
    var text: [UInt8] = []
    for offset in bytes.indices {
      unit |= UInt32(bytes[offset]) << (8 * (isBigEndian ? width - 1 - filled : filled))
      filled += 1
      guard filled == width else { continue }
      if unit < 0x80 {
        text.append(UInt8(unit))
      } else if (0xD800..<0xDC00).contains(unit) {
        highSurrogate = unit & 0x3FF
      } else {
        let isPair = (0xDC00..<0xE000).contains(unit)
        let value = isPair ? 0x10000 + (highSurrogate << 10 | unit & 0x3FF) : unit
        text += (Unicode.Scalar(value) ?? "\u{FFFD}").utf8
      }
      unit = 0
      filled = 0
    }
    return text
  }
}
