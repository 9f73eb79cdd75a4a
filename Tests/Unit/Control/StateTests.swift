import Configuration
import DNSWire
import Filtering
import Platform
import Primitives
import Resolution
import Settings
import Testing
import Trust
import Upstreams

@testable import Control

/// A state on a scripted clock, and what its loops would do with a name.
private final class StateScript: HostState {
  private(set) var state: State
  private(set) var now = Instant(sinceBoot: .hours(1))
  var wallTime = Timestamp(seconds: 1_800_000_000)

  init() throws {
    state = State(try Self.load { _ in }, filter: try SampleFilter("ads.net").filter)
  }

  static func load(_ configure: (inout Settings) -> Void) throws -> LoadedSettings {
    var settings = Settings()
    configure(&settings)
    return try LoadedSettings(EditedSettings(file: settings))
  }

  var timeOfWeek: Interval { .zero }
  var upstreams: [UpstreamSettings] {
    LoopConfiguration(state).forwarding.upstreams.map(\.settingsInForce)
  }

  func solicit(_ neighbour: Peer) {}

  func apply(_ change: State.Change) throws(Failure) { state = try state.applying(change, at: now) }

  func pause(_ client: IPAddress?, for length: Interval) throws(Failure) {
    try apply(.pause(Pause(device: client.map(ClientMatcher.init), until: now + length)))
  }

  func wait(_ length: Interval) {
    now = now + length
    wallTime = wallTime + length
  }

  func explain(_ name: String, from client: String = "192.168.1.2") throws -> Explanation {
    Explanation(
      Question(try #require(Name(name)), .a),
      from: ClientIdentity(address: try #require(IPAddress(client))),
      under: LoopConfiguration(state).policy, host: self, at: now)
  }
}

@Suite struct StateTests {
  private let script: StateScript
  private let name: Name
  private let router = Endpoint(IPAddress(version4: 0xC0A8_0101), port: 53)

  init() throws {
    script = try StateScript()
    name = try #require(Name("shop.net"))
  }

  @Test func aLastingRuleAppliesAgainAfterATimedOne() throws {
    try script.apply(.addRule(ManualRule(.block, name)))
    try script.apply(.addRule(ManualRule(.allow, name, expires: script.now + .minutes(5))))
    #expect(try script.explain("www.shop.net").verdict == .allowed)
    script.wait(.minutes(5))
    #expect(try script.explain("www.shop.net").verdict == .blocked)
  }

  @Test(arguments: [-400, 400]) func durationsIgnoreTheWallClock(days: Int) throws {
    try script.apply(.addRule(ManualRule(.block, name, expires: script.now + .minutes(5))))
    try script.pause(IPAddress("192.168.1.3"), for: .minutes(5))
    script.wallTime = script.wallTime + .days(days)
    try script.apply(.clockSet)
    script.wait(.minutes(4))
    #expect(try script.explain("shop.net").cause == .manualBlock)
    #expect(try script.explain("ads.net", from: "192.168.1.3").cause == .pause)
    script.wait(.minutes(1))
    #expect(try script.explain("shop.net").verdict == .forwarded)
    #expect(try script.explain("ads.net", from: "192.168.1.3").verdict == .blocked)
  }

  @Test func aLastingRuleReplacesTheNamesOthers() throws {
    try script.apply(.addRule(ManualRule(.block, name)))
    try script.apply(.addRule(ManualRule(.block, name, expires: script.now + .minutes(5))))
    try script.apply(.addRule(ManualRule(.allow, name)))
    #expect(script.state.rules == [ManualRule(.allow, name)])
    try script.apply(.removeRules(.domain(CompactName(name)), .everyone))
    #expect(try script.explain("shop.net").verdict == .forwarded)
  }

  @Test func aPauseCoversItsClientUntilItEndsOrIsEnded() throws {
    try script.pause(IPAddress("192.168.1.2"), for: .minutes(1))
    try script.pause(IPAddress("192.168.1.3"), for: .minutes(9))
    #expect(try script.explain("ads.net").cause == .pause)
    #expect(try script.explain("ads.net", from: "192.168.1.4").verdict == .blocked)
    script.wait(.minutes(1))
    #expect(try script.explain("ads.net").verdict == .blocked)
    try script.apply(.resume(ClientMatcher(parsing: "192.168.1.4")))
    #expect(try script.explain("ads.net", from: "192.168.1.3").cause == .pause)
    try script.apply(.resume(nil))
    #expect(script.state.pauses.isEmpty)
  }

  @Test func thePortalBringsItsUpstreamsAndTakesThemAwayAtItsEnd() throws {
    try script.apply(.openPortal([router], .minutes(5)))
    #expect(try script.explain("shop.net").upstreams == ["portal 192.168.1.1"])
    #expect(script.upstreams.map(\.name) == ["quad9", "cloudflare", "portal 192.168.1.1"])
    #expect(script.state.nextExpiry == script.now + .minutes(5))
    script.wait(.minutes(5))
    #expect(try script.explain("shop.net").upstreams == ["quad9", "cloudflare"])
    try script.apply(.expire)
    #expect(script.upstreams.count == 2 && script.state.nextExpiry == nil)
  }

  @Test func aChangeThatIsNotValidLeavesTheStateAlone() throws {
    for number in 0..<State.pauseLimit {
      try script.pause(IPAddress(version4: UInt32(number)), for: .hours(1))
    }

    let changes: [State.Change] = [
      .pause(Pause(until: script.now + .hours(1))), .openPortal([router], .hours(2)),
      .openPortal(Settings.defaultListen, .minutes(1)),
      .addRule(ManualRule(.block, try #require(Name("a*.net")))),
    ]
    for change in changes {
      #expect(#expect(throws: Failure.self) { try script.apply(change) }?.kind == .usage)
    }
    #expect(script.state.pauses.count == State.pauseLimit)
    #expect(script.state.portal == nil && script.state.rules.isEmpty)
  }

  @Test func aReloadKeepsWhatPeopleAskedForAndWhatTheNetworkSaid() throws {
    try script.apply(.addRule(ManualRule(.block, name)))
    try script.apply(.openPortal([router], .minutes(5)))
    #expect(try script.explain("ads.net", from: "2001:db8::5").verdict == .refused)
    try script.apply(.network(NetworkState(onLink: [try #require(IPNetwork("2001:db8::/64"))])))
    let loaded = try StateScript.load { $0.upstreams.removeLast() }
    try script.apply(.reload(loaded, AdminCredentials(), .empty, nil))
    #expect(try script.explain("shop.net").cause == .manualBlock)
    #expect(try script.explain("ads.net", from: "2001:db8::5").cause == .portal)
    #expect(script.upstreams.map(\.name) == ["quad9", "portal 192.168.1.1"])
  }

  @Test func aBundlesPinsReachTheLoopsAndGoWithIt() throws {
    let configured = script.upstreams
    let pin = Pin(digest: Array(repeating: 7, count: 32))
    let entries = try PinBundle.entries(in: [
      "upstreams": ["quad9": ["pins": [pin]] as JSON] as JSON
    ])
    try script.apply(.pinBundle(PinBundle(serial: 1, expires: script.wallTime, entries: entries)))
    #expect(script.upstreams.map(\.trust.pins) == [[pin], configured[1].trust.pins])
    try script.apply(.pinBundle(nil))
    #expect(script.upstreams == configured)
  }
}
