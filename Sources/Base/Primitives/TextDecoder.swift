/// Turns the bytes of a text file, in pieces of any size, into UTF-8.
///
/// A byte-order mark says whether the file is UTF-8, UTF-16 or UTF-32, and is dropped. A file without
/// one is passed on as it is.
public struct TextDecoder {
  private struct Encoding {
    let mark: [UInt8]
    /// The bytes in a code unit.
    let width: Int
    var isBigEndian = false
  }

  /// The mark of little-endian UTF-32 begins with that of UTF-16, so it comes first.
  private static let encodings = [
    Encoding(mark: [0xFF, 0xFE, 0, 0], width: 4),
    Encoding(mark: [0, 0, 0xFE, 0xFF], width: 4, isBigEndian: true),
    Encoding(mark: [0xFF, 0xFE], width: 2),
    Encoding(mark: [0xFE, 0xFF], width: 2, isBigEndian: true),
    Encoding(mark: [0xEF, 0xBB, 0xBF], width: 1),
  ]

  private var encoding: Encoding?
  /// The start of the file until its mark can be told, and later the start of a character.
  private var held: [UInt8] = []

  public init() {}

  /// Decodes a whole file.
  public static func utf8(of file: [UInt8]) throws(Failure) -> [UInt8] {
    var decoder = TextDecoder()
    var text: [UInt8] = []
    try decoder.decode(file.span, isLast: true) { text.append($0) }
    return text
  }

  public mutating func decode(
    _ piece: Span<UInt8>, isLast: Bool = false, into receive: (Span<UInt8>) -> Void
  ) throws(Failure) {
    if encoding?.width == 1 { return receive(piece) }
    held.append(piece)
    if encoding == nil, held.count >= 4 || isLast { try readMark() }
    guard let encoding else { return }
    let text =
      encoding.width == 1
      ? exchange(&held, with: []) : transcodeHeld(from: encoding, isLast: isLast)
    receive(text.span)
  }

  private mutating func readMark() throws(Failure) {
    let found = Self.encodings.first { held.starts(with: $0.mark) } ?? Encoding(mark: [], width: 1)
    // A power cut can leave a run of NUL bytes in any file, which is another matter.
    let start = held.prefix(4)
    guard !found.mark.isEmpty || !start.prefix(2).contains(0) || start.allSatisfy({ $0 == 0 })
    else {
      throw .usage("it has NUL bytes, as UTF-16 without a byte-order mark has. Save it as UTF-8")
    }
    held.removeFirst(found.mark.count)
    encoding = found
  }

  private mutating func transcodeHeld(from encoding: Encoding, isLast: Bool) -> [UInt8] {
    var units = (0..<held.count / encoding.width).map { index in
      let unit =
        encoding.width == 4
        ? held.span.uint32(at: index * 4) : UInt32(held.span.uint16(at: index * 2))
      return encoding.isBigEndian ? unit : unit.byteSwapped >> (32 - 8 * encoding.width)
    }
    if !isLast, let last = units.last, (0xD800..<0xDC00).contains(last) { units.removeLast() }
    held.removeFirst(units.count * encoding.width)
    let text =
      encoding.width == 4
      ? String(decoding: units, as: UTF32.self)
      : String(decoding: units.map(UInt16.init), as: UTF16.self)
    return Array(text.utf8)
  }
}
