import HTTPCodecs
import Primitives
import Testing

@Suite struct HTTP1ParserTests {
  private static let stream = Array(
    ("POST /a?b=%41+c HTTP/1.1\r\nHost: x\r\nEmpty:\r\nTransfer-Encoding: chunked\r\n\r\n"
      + "3\r\nabc\r\n2\r\nde\r\n0\r\n\r\nPUT /f HTTP/1.1\r\nContent-Length: 2\r\n\r\ngh").utf8)

  /// Each message as text, and then the status of any refusal.
  private func read(_ bytes: [UInt8], pieceLength: () -> Int) -> [String] {
    let parser = HTTP1Parser(.request, headLimit: 32768, bodyLimit: 65535)
    var rest = bytes[...]
    var seen = [String]()
    while !rest.isEmpty {
      let piece = Array(rest.prefix(pieceLength()))
      let (used, outcome) = parser.read(piece.span)
      rest = rest.dropFirst(used)
      switch outcome {
      case .incomplete: if used == 0 { return seen + ["stuck"] }
      case .refused(let status, _): return seen + ["\(status)"]
      case .complete(let message):
        let body = String(decoding: message.body, as: UTF8.self)
        seen.append("\(message.method) \(message.target) \(message.fields.count) \(body)")
      }
    }
    return seen
  }

  @Test(arguments: [1, 2, 7, 1000])
  func readsPipelinedMessagesHoweverTheyAreSplit(length: Int) {
    #expect(read(Self.stream) { length } == ["POST /a?b=%41+c 3 abcde", "PUT /f 1 gh"])
  }

  @Test func damagedInputIsReadOrRefusedButNeverStalls() {
    var random = SeededRandom(seed: 3)
    for _ in 0..<2000 {
      var bytes = Self.stream
      bytes[Int.random(in: bytes.indices, using: &random)] = .random(in: 0...255, using: &random)
      #expect(!read(bytes) { Int.random(in: 1...40, using: &random) }.contains("stuck"))
    }
  }
}
