import Primitives
import QUIC
import Testing

@testable import Upstreams

@Suite struct StreamWindowTests {
  private let start = Instant(sinceBoot: .seconds(1))

  @Test func aQuietConnectionsDeathChangesNothing() {
    var window = StreamWindow()
    window.connectionDied(withOpenStreams: 8, at: start)
    #expect(window.size(at: start) == 1024)
  }

  @Test func aBusyConnectionsDeathNarrowsItForFiveMinutes() {
    var window = StreamWindow()
    window.connectionDied(withOpenStreams: 9, at: start)
    #expect(window.size(at: start + .seconds(299)) == 8)
    #expect(window.size(at: start + .seconds(300)) == 1024)
  }

  @Test func itWidensByDoublingUpToItsLimit() {
    var window = StreamWindow()
    window.connectionDied(withOpenStreams: 64, at: start)
    let sizes = (0..<8).map { _ in
      window.widen()
      return window.size(at: start)
    }
    #expect(sizes == [16, 32, 64, 128, 256, 512, 1024, 1024])
  }
}

@Suite struct CertificateMessageTests {
  private static let staple: [UInt8] = [0, 5, 0, 2, 1, 1]
  private static let timestamps: [UInt8] = [0, 18, 0, 3, 7, 8, 9]

  /// A message with one certificate for each list of extensions.
  private func message(_ extensions: [UInt8]...) -> [UInt8] {
    let entries = extensions.flatMap { [0, 0, 1, 0x30, 0, UInt8($0.count)] + $0 }
    return [0, 0, 0, UInt8(entries.count)] + entries
  }

  @Test func onlyTheLeafsTimestampsAreRead() {
    let both = Self.staple + Self.timestamps
    #expect(CertificateMessage.timestampList(in: message(both, [])) == [7, 8, 9])
    #expect(CertificateMessage.timestampList(in: message(Self.staple, both)) == [])
  }

  @Test func aDamagedMessageGivesOnlyItsOwnBytes() {
    let whole = message(Self.staple + Self.timestamps)
    for index in whole.indices {
      #expect(CertificateMessage.timestampList(in: Array(whole[..<index])) == [])
      for byte in UInt8.min ... .max {
        var damaged = whole
        damaged[index] = byte
        let list = CertificateMessage.timestampList(in: damaged)
        #expect(damaged.indices.contains { damaged[$0...].starts(with: list) })
      }
    }
  }
}
