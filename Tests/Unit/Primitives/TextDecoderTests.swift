import Primitives
import Testing

@Suite struct TextDecoderTests {
  @Test func aRunOfNULBytesIsNotTakenForAnEncoding() throws {
    let file = [0, 0, 0, 0] + Array("\nads.test\n".utf8)
    #expect(try TextDecoder.utf8(of: file) == file)
  }

  @Test(arguments: [[97, 0, 98, 0], [0, 97, 0, 98], [97, 0, 0, 0], [0, 0, 0, 97]] as [[UInt8]])
  func wideTextWithoutAMarkIsRefused(file: [UInt8]) {
    #expect(throws: Failure.self) { try TextDecoder.utf8(of: file) }
  }
}
