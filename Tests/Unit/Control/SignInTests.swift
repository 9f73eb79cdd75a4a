import HTTP
import Primitives
import Settings
import Testing

@testable import Admin
@testable import Control

@Suite struct SessionTests {
  private static let start = Timestamp(seconds: 1_800_000_000)
  private let boot = Instant(sinceBoot: .hours(1))
  private var sessions = Sessions()

  private func conditions(
    token: String = "one", password: PasswordHash? = nil, after delay: Interval = .zero
  ) -> Sessions.Conditions {
    Sessions.Conditions(token: AdminToken(token), password: password, now: Self.start + delay)
  }

  private mutating func open(_ grant: Sessions.Grant, _ conditions: Sessions.Conditions) -> String {
    sessions.open(grant, from: .loopbackVersion4, browser: "", under: conditions) ?? ""
  }

  private mutating func id(of cookie: String, _ conditions: Sessions.Conditions) -> String? {
    sessions.resume(cookie: cookie, from: .loopbackVersion4, under: conditions)?.id
  }

  private mutating func works(_ code: String, token: String = "one", after delay: Interval = .zero)
    -> Bool
  {
    sessions.redeem(code: code, under: conditions(token: token), at: boot + delay) != nil
  }

  @Test mutating func aSessionEndsOnTimeAndBelongsToOneToken() {
    let cookie = open(.token, conditions())
    #expect(id(of: cookie, conditions(after: .days(90) - .seconds(1))) != nil)
    #expect(id(of: cookie, conditions(after: .days(90))) == nil)
    #expect(id(of: cookie, conditions(token: "two")) == nil)
  }

  private mutating func adopts(_ cookie: String, _ conditions: Sessions.Conditions) -> Bool {
    sessions.adopt(cookie: cookie, from: .loopbackVersion4, browser: "", under: conditions) != nil
  }

  @Test mutating func soDoesACookieOfAnOlderVersion() {
    let cookie = "1800000000.1c28cce9399b4fe88413aeec33156abdacb3fcbb24b2af1ef415738e47d574fa"
    #expect(adopts(cookie, conditions()) == false)
    #expect(adopts(cookie, conditions(token: "two", after: .seconds(-1))) == false)
    #expect(adopts(cookie, conditions(after: .seconds(-1))) == true)
  }

  @Test mutating func noNumberOfLaterSessionsBringsAnEndedOneBack() {
    let first = open(.token, conditions())
    for second in 1...Sessions.limit + RevokedCookies.limit {
      _ = open(.token, conditions(after: .seconds(second)))
    }
    #expect(sessions.revoked.entries.count == RevokedCookies.limit)
    #expect(adopts(first, conditions(after: .hours(1))) == false)
  }

  @Test mutating func theSessionSeenLongestAgoMakesRoom() {
    let cookies = (0..<Sessions.limit).map { open(.token, conditions(after: .seconds($0))) }
    let later = conditions(after: .hours(1))
    #expect(id(of: cookies[0], later) != nil)
    _ = open(.token, later)
    #expect(sessions.records.count == Sessions.limit)
    #expect(id(of: cookies[0], later) != nil)
    #expect(id(of: cookies[1], later) == nil)
  }

  @Test mutating func aLinkWorksOnceForTenMinutesAndOnlyTheNewestAreKept() {
    let codes = (0...Sessions.linkLimit).map { _ in
      sessions.makeLink(issuer: nil, under: conditions(), at: boot)
    }
    #expect(works(codes[0]) == false)
    #expect(works(codes[1], after: .seconds(599)) == true)
    #expect(works(codes[1]) == false)
    #expect(works(codes[2], after: .minutes(10)) == false)
    #expect(works(codes[3], token: "two") == false)
  }

  @Test mutating func nothingThatCameFromAPasswordOutlastsIt() throws {
    let old = try PasswordHash(of: "the old password")
    let before = conditions(password: old)
    let after = conditions(password: try PasswordHash(of: "the new password"))
    let issuer = id(of: open(.password(old), before), before)
    let used = sessions.makeLink(issuer: issuer, under: before, at: boot)
    let unused = sessions.makeLink(issuer: issuer, under: before, at: boot)
    let grant = sessions.redeem(code: used, under: before, at: boot)
    _ = open(try #require(grant), before)
    #expect(sessions.all(under: before).count == 2)
    #expect(sessions.all(under: after).isEmpty)
    #expect(sessions.redeem(code: unused, under: after, at: boot) == nil)
    #expect(open(.password(old), after) == "")
  }
}

@Suite struct PasswordThrottleTests {
  private let start = Instant(sinceBoot: .hours(1))

  @Test func oneGuesserLeavesRoomForTheOwner() {
    var throttle = PasswordThrottle()
    let guesses = (0..<3600).count { throttle.admit(.loopbackVersion4, at: start + .seconds($0)) }
    #expect(guesses == 245)
    #expect(throttle.admit(.loopbackVersion6, at: start + .seconds(3599)) == true)
  }

  @Test func manyGuessersShareOneLimit() {
    var throttle = PasswordThrottle()
    let guesses = (0..<3600).count {
      throttle.admit(IPAddress(version4: 0x0A00_0000 + UInt32($0)), at: start + .seconds($0))
    }
    #expect(guesses == 749)
  }

  @Test func rightPasswordsCostNothing() {
    var throttle = PasswordThrottle()
    for _ in 0..<100 {
      #expect(throttle.admit(.loopbackVersion4, at: start) == true)
      throttle.refund(.loopbackVersion4)
    }
  }
}

@Suite struct DashboardAddressTests {
  @Test(arguments: [
    (["0.0.0.0:80"], "http://192.168.1.2:80/"), (["[::]:80"], "http://[fd00::2]:80/"),
    (["[::]:80", "0.0.0.0:81"], "http://192.168.1.2:81/"),
    (["127.0.0.1:80", "10.0.0.1:81"], "http://10.0.0.1:81/"),
    (["127.0.0.1:80", "[fe80::1%eth0]:81"], "http://127.0.0.1:80/"),
  ])
  func prefersWhatAPhoneCanReach(listen: [String], expected: String) {
    var settings = AdminSettings()
    settings.listen = listen.compactMap { Endpoint($0, defaultPort: 1) }
    let addresses = ["fd00::2", "192.168.1.2"].compactMap { IPAddress($0) }
    #expect(DashboardAddress(settings, hostAddresses: addresses)?.url == expected)
  }

  @Test func httpsUsesAName() {
    var settings = AdminSettings()
    settings.listen = [Endpoint(IPAddress(version4: 0x0A00_0001), port: 8443)]
    settings.certificate = "chain.pem"
    settings.key = "key.pem"
    settings.hosts = ["dns.example"]
    #expect(DashboardAddress(settings, hostAddresses: [])?.url == "https://dns.example:8443/")
  }
}

@Suite struct CallerTests {
  @Test(arguments: [
    ("Mozilla/5.0 (Linux; Android 10; K) Chrome/126.0 Mobile Safari/537.36", "Chrome on Android"),
    ("Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) Safari/604.1", "Safari on iPhone"),
    ("Mozilla/5.0 (Windows NT 10.0) Chrome/126.0 Safari/537.36 Edg/126.0", "Edge on Windows"),
    ("curl/8\u{1B}[2J", #"curl/8\u{1b}[2J"#),
  ])
  func namesTheBrowser(userAgent: String, expected: String) {
    #expect(Caller.browser(userAgent: userAgent) == expected)
  }

  @Test(arguments: [
    "backup", "queries.csv", "devices", "requests", "activity?client=a", "settings/new", "status/",
  ])
  func theReadTokenGetsOnlyWhatIsNamed(route: String) {
    #expect(!ReadAccess.allows(HTTPRequest(method: "GET", target: API.prefix + route)))
  }
}
