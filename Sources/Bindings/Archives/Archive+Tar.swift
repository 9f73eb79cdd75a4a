import Primitives

// POSIX ustar, with the long names of GNU tar and of pax.
extension Archive {
  private static let blockSize = 512

  mutating func readTar(_ bytes: [UInt8]) throws(Failure) {
    var rest = bytes[...]
    var longName: String?
    while rest.prefix(Self.blockSize).contains(where: { $0 != 0 }) {
      guard rest.count >= Self.blockSize else { throw Self.damaged }
      let header = Array(rest.prefix(Self.blockSize))
      rest = rest.dropFirst(Self.blockSize)
      guard let size = Int(Self.text(header[124..<136]).trimmed, radix: 8),
        (0...rest.count).contains(size)
      else { throw Self.damaged }
      let content = rest.prefix(size)
      rest = rest.dropFirst((size + Self.blockSize - 1) / Self.blockSize * Self.blockSize)
      switch Unicode.Scalar(header[156]) {
      case "L": longName = Self.text(content)
      case "x": longName = Self.paxPath(in: content)
      case let kind:
        let isFile = kind == "0" || kind == "\0"
        try add(longName ?? Self.path(in: header), content: isFile ? Array(content) : nil)
        longName = nil
      }
    }
  }

  private static func path(in header: [UInt8]) -> String {
    // GNU's headers have a space after the magic, and keep other things in the prefix's place.
    let prefix = header[262] == 0 ? text(header[345..<500]) : ""
    return (prefix.isEmpty ? "" : prefix + "/") + text(header[..<100])
  }

  /// Each record is a line, `LENGTH KEY=VALUE`.
  private static func paxPath(in records: ArraySlice<UInt8>) -> String? {
    let fields = text(records.prefix(16384)).fields("\n").map { $0.drop { $0 != " " } }
    return fields.last { $0.hasPrefix(" path=") }.map { String($0.dropFirst(" path=".count)) }
  }

  private static func text(_ field: ArraySlice<UInt8>) -> String {
    String(decoding: field.prefix(16384).prefix { $0 != 0 }, as: UTF8.self)
  }
}
