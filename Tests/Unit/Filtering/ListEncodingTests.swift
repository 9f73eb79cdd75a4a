import Primitives
import Testing

@testable import Filtering

@Suite struct ListEncodingTests {
  private static let text = "a.test\r\nbücher.💩\r\rb.test\n\nc.test"
  /// `a.test` and a line feed.
  private static let packed: [UInt8] = [
    0x1F, 0x8B, 0x08, 0x00, 0x00, 0x00, 0x00, 0x00, 0x02, 0x03, 0x4B, 0xD4, 0x2B, 0x49, 0x2D, 0x2E,
    0xE1, 0x02, 0x00, 0xB2, 0x3E, 0x90, 0x70, 0x07, 0x00, 0x00, 0x00,
  ]

  private static func encoded(_ text: String, width: Int, isBigEndian: Bool) -> [UInt8] {
    let units = width == 2 ? text.utf16.map(UInt32.init) : text.unicodeScalars.map(\.value)
    return units.flatMap { unit in
      (0..<width).map {
        UInt8(truncatingIfNeeded: unit >> (8 * (isBigEndian ? width - 1 - $0 : $0)))
      }
    }
  }

  private func lines(of bytes: [UInt8], inPiecesOf size: Int) throws -> [String] {
    var lines: [String] = []
    let splitter = LineSplitter { lines.append($0.trimmed().text) }
    for start in stride(from: 0, to: bytes.count, by: size) {
      let piece = Array(bytes[start...].prefix(size))
      try splitter.add(piece.span)
    }
    try splitter.finish()
    return lines
  }

  @Test(arguments: [1, 3, 7, 1000])
  func everyEncodingGivesTheSameLinesHoweverItArrives(size: Int) throws {
    let mark = "\u{FEFF}"
    let wide = [2, 4].flatMap { width in
      [true, false].map { Self.encoded(mark + Self.text, width: width, isBigEndian: $0) }
    }
    for bytes in wide + [Array((mark + Self.text).utf8), Array(Self.text.utf8)] {
      #expect(
        try lines(of: bytes, inPiecesOf: size) == [
          "a.test", "bücher.💩", "", "b.test", "", "c.test",
        ])
    }
  }

  @Test func textThatIsNotUTF8IsLatin1() throws {
    let list = try SampleFilter.compile([0x62, 0xFC] + Array("cher.test".utf8))
    #expect(try SampleFilter([list]).outcome("xn--bcher-kva.test") == "blocked")
  }

  @Test(arguments: [1, 1000]) func gzipMembersAreJoinedAndPaddingIsIgnored(size: Int) throws {
    #expect(
      try lines(of: Self.packed + Self.packed + [0, 0], inPiecesOf: size) == ["a.test", "a.test"])
  }

  @Test(arguments: [
    (Array(packed.dropLast()), "cut off"), (packed.dropLast(5) + [1, 2, 3, 4, 5], "damaged"),
    (encoded(text, width: 2, isBigEndian: false), "UTF-16 without a byte-order mark"),
    (encoded(text, width: 2, isBigEndian: true), "UTF-16 without a byte-order mark"),
    (Array("PK\u{3}\u{4}a.test".utf8), "zip"),
    (Array("\n <!DOCTYPE html>\na.test".utf8), "web page"),
    (Array("Warning: slow\n<html>\na.test".utf8), "web page"),
  ])
  func whatIsNotAWholeListIsRefused(bytes: [UInt8], cause: String) {
    let failure = #expect(throws: Failure.self) { try SampleFilter.compile(bytes) }
    #expect(failure?.message.contains(cause) == true && failure?.kind == .usage)
  }

  @Test func anOverlongLineCostsOnlyItself() throws {
    let list = try SampleFilter(String(repeating: "x", count: 140_000) + "\na.test").lists[0]
    #expect(list.rules == 1 && list.examples.map(\.reason) == [.tooLong])
  }
}
