import Primitives
import Testing

@testable import Upstreams

@Suite struct StreamWindowTests {
  private let start = Instant(sinceBoot: .seconds(1))

  @Test func aStreamThatIsPassedOverHoldsItsPlaceForAMoment() {
    let open = [(number: 0, started: start), (number: 6, started: start + .milliseconds(50))]
    #expect(StreamWindow.span(of: open, next: 8, at: start + .milliseconds(199)) == 8)
    #expect(StreamWindow.span(of: open, next: 8, at: start + .milliseconds(200)) == 2)
    #expect(StreamWindow.span(of: open, next: 8, at: start + .milliseconds(250)) == 0)
  }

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
