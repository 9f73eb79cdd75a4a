import Primitives

/// Refuses, before libplist sees them, the files that would exhaust it. It recurses without limit,
/// and copies an object once for each reference to it, so a binary file of a few hundred bytes can
/// stand for billions of values.
enum PropertyListBounds {
  /// Apple's deepest profiles have about eight levels.
  static let depthLimit = 32
  /// A fleet's whole profile has a few thousand values.
  private static let valueLimit = 20_000
  /// Each value's own bytes, counted as often as it is referred to.
  private static let byteLimit = 64 << 20
  /// For each XML entity, libplist moves the rest of its text, which is quadratic. This many bytes
  /// take it some 0.1 s, and allow for an escaped document of 400 KB with 20,000 entities.
  private static let movedByteLimit = 4 << 30

  static let tooComplex = Failure.usage(
    "it has over \(valueLimit) values or \(depthLimit) levels, which no profile has.")

  static func check(_ bytes: [UInt8]) throws(Failure) {
    guard bytes.starts(with: "bplist".utf8) else {
      // Every value has at most two tags, and a key two more.
      if bytes.count(where: { $0 == UInt8(ascii: "<") }) > 2 * valueLimit { throw tooComplex }
      return try checkEntities(bytes)
    }
    var walk = try BinaryWalk(bytes: bytes)
    try walk.visit(try walk.number(at: bytes.count - 16, width: 8), depth: 0)
  }

  private static func checkEntities(_ xml: [UInt8]) throws(Failure) {
    var entities = 0
    var moved = 0
    for byte in xml {
      if byte == UInt8(ascii: "<") { entities = 0 }
      if byte == UInt8(ascii: "&") { entities += 1 }
      moved += entities
      guard moved <= movedByteLimit else {
        throw .usage(
          "its texts have too many XML entities, such as &amp;. "
            + "Convert it with \"plutil -convert binary1\", or remove the long texts.")
      }
    }
  }

  /// Follows the references of the `bplist00` format, and reads no values.
  private struct BinaryWalk {
    private static let damaged = Failure.usage("it is a damaged binary property list.")

    let bytes: [UInt8]
    private var offsetWidth = 0
    private var referenceWidth = 0
    private var table = 0
    private var values = 0
    private var size = 0

    init(bytes: [UInt8]) throws(Failure) {
      self.bytes = bytes
      offsetWidth = try number(at: bytes.count - 26, width: 1)
      referenceWidth = try number(at: bytes.count - 25, width: 1)
      table = try number(at: bytes.count - 8, width: 8)
    }

    /// No count, offset or index in a sound file is larger than the file, so sums cannot overflow.
    func number(at offset: Int, width: Int) throws(Failure) -> Int {
      guard offset >= 0, (1...8).contains(width), offset + width <= bytes.count,
        case let value = bytes[offset..<offset + width].reduce(
          0 as UInt64, { $0 << 8 | UInt64($1) }),
        value <= max(bytes.count, 255)
      else { throw Self.damaged }
      return Int(value)
    }

    mutating func visit(_ object: Int, depth: Int) throws(Failure) {
      var offset = try number(at: table + object * offsetWidth, width: offsetWidth)
      let marker = try number(at: offset, width: 1)
      let kind = marker >> 4
      var count = marker & 15
      offset += 1
      // Data, strings and collections give a large count as an integer object after the marker.
      if count == 15, kind >= 4, kind != 8 {
        let width = 1 << (try number(at: offset, width: 1) & 15)
        count = try number(at: offset + 1, width: width)
        offset += 1 + width
      }
      values += 1
      size += count
      guard depth <= depthLimit, values <= valueLimit, size <= byteLimit else { throw tooComplex }
      // An array or a set has one reference for each item, and a dictionary two.
      for index in 0..<(kind == 13 ? 2 * count : kind >= 10 ? count : 0) {
        try visit(
          try number(at: offset + index * referenceWidth, width: referenceWidth), depth: depth + 1)
      }
    }
  }
}
