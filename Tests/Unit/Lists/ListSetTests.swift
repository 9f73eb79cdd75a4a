import DNSWire
import Filtering
import Platform
import Primitives
import Settings
import Testing

@testable import Lists

@Suite struct ListSetTests {
  @Test func aListThatGroupsShareIsPlannedOnceAndNamesStayDistinct() throws {
    let first = ListSource(source: "/a/hosts")
    let second = ListSource(source: "/b/hosts")
    let url = ListSource(source: "https://lists.example/v1/ads.txt?key=secret")
    var settings = Settings()
    settings.stateFolder = "/nonexistent"
    settings.blocking.sources = RuleSources(lists: [first, url], rules: ["a.test"])
    settings.groups = [
      GroupSettings(name: "kids", lists: [second, first, ListSource(source: "oisd-big")]),
      GroupSettings(name: "guests", allowlists: [first], rules: ["b.test"]),
    ]
    let plan = try ListPlan(ListSettings(settings))
    #expect(
      plan.lists.map(\.name) == [
        "hosts", "ads.txt", "rules", "hosts-2", "oisd-big", "rules:guests",
      ])
    #expect(plan.selections.map(\.lists) == [[0, 1], [3, 0, 4], [0, 1]])
    #expect(plan.selections.map(\.rules) == [2, 2, 5])
    #expect(plan.lists[1].shownSource == "https://lists.example/v1/ads.txt")
  }

  @Test func blockedAddressesApplyToAGroupWithRulesOfItsOwn() throws {
    var settings = Settings()
    settings.stateFolder = "/nonexistent"
    settings.blocking.addresses = [try #require(IPNetwork("203.0.113.0/24"))]
    let client = ClientIdentity(address: .loopbackVersion4)
    settings.groups = [
      GroupSettings(
        name: "kids", clients: [ClientMatcher(client.address)], lists: [],
        rules: ["@@||203.0.113.8^"])
    ]
    let matcher = Matcher(try ListSet(inspecting: ListSettings(settings)).filter)
    let kids = matcher.filter.groups.membership(of: client, at: .zero).groups
    let outcomes = ["203.0.113.7", "203.0.113.8"].compactMap { IPAddress($0) }.flatMap { address in
      [GroupSet(), kids].map {
        matcher.verdict(for: address, type: .a, groups: $0, client: client).outcome
      }
    }
    #expect(outcomes == ["blocked", "blocked", "blocked", "allowed"])
  }

  @Test func theLimitOnListsCountsEachOnceAcrossGroups() throws {
    var settings = Settings()
    settings.stateFolder = "/nonexistent"
    settings.blocking.sources.lists = []
    settings.groups = (0..<2000).map {
      GroupSettings(lists: [ListSource(source: "/\($0 % ListLimits.sources)/hosts")])
    }
    #expect(try ListPlan(ListSettings(settings)).lists.last?.name == "hosts-500")
    settings.groups[1999].rules = ["a.test"]
    let failure = #expect(throws: Failure.self) {
      try ListPlan(ListSettings(settings))
    }
    #expect(failure?.message.contains("more than 500 different lists") == true)
  }

  @Test func theEmbeddedFilesAreWellFormed() throws {
    let status = try ListManager.inspect(ListSettings(Settings()))[0]
    #expect(status.name == "builtin" && status.rules > 200 && status.skipped == 0)
    #expect(CatalogueEntry.all.contains { $0.name == "hagezi-pro" })
    for entry in CatalogueEntry.all {
      #expect(WebAddress(entry.url)?.scheme == "https" && WebAddress(entry.home) != nil)
      #expect(!entry.terms.isEmpty && !ListSource(source: entry.name).isFile)
    }
  }

  @Test func aFilterWhosePagesWereReleasedStillGivesTheRightVerdicts() throws {
    let file = try File(uniqueWithPrefix: "/tmp/pinion-list-")
    defer { Files.remove(file.path) }
    let text = Array((0..<500).map { "n\($0 * 2).test\n" }.joined().utf8)
    try file.write(text.span)
    var settings = Settings()
    settings.stateFolder = "/nonexistent"
    settings.blocking.sources.lists = [ListSource(source: file.path)]
    let matcher = Matcher(try ListSet(inspecting: ListSettings(settings)).filter)
    matcher.filter.releasePages()
    let client = ClientIdentity(address: .loopbackVersion4)
    let outcomes = (0..<1000).compactMap { Name("n\($0).test") }.map {
      matcher.verdict(for: $0, type: .a, groups: GroupSet(), client: client).outcome
    }
    #expect(outcomes == (0..<1000).map { $0 % 2 == 0 ? "blocked" : "unmatched" })
  }

  @Test(arguments: [
    ("/nowhere/hagezi_pro", "hagezi-pro"), ("/tmp", "a folder"),
    ("ftp://lists.example/a", "https://"),
    ("https://user:se/secret@lists.example/a", "%2F"), ("/user:secret@lists.example/a", "https://"),
  ])
  func aBadSourceIsExplained(source: String, hint: String) {
    let failure = #expect(throws: Failure.self) { try ListSource(source: source).validate() }
    #expect(failure?.message.contains(hint) == true && failure?.message.contains("secret") == false)
  }
}

@Suite struct RefreshPlanTests {
  private let start = Instant(sinceBoot: .hours(1))

  @Test func aRestartWaitsOutTheRestOfTheIntervalWithJitter() throws {
    var random = SeededRandom(seed: 1)
    let waits = try (0..<20).map { _ in
      let plan = RefreshPlan(age: .hours(4), now: start, using: &random)
      return try #require(plan.due(refresh: .hours(10), now: start)) - start
    }
    #expect(waits.allSatisfy { (.hours(5) ... .hours(6)).contains($0) } && Set(waits).count > 10)
  }

  @Test(arguments: [nil, Interval.hours(-1)])
  func aListOfUnknownAgeIsDueAtOnce(age: Interval?) {
    var random = SeededRandom(seed: 1)
    #expect(
      RefreshPlan(age: age, now: start, using: &random).due(refresh: .zero, now: start) == start)
  }

  @Test func retriesBackOffToAnHourUntilASuccess() throws {
    var random = SeededRandom(seed: 1)
    var plan = RefreshPlan(age: nil, now: start, using: &random)
    for attempt in 0..<70 {
      plan.finished(isSuccess: false, at: start, using: &random)
      let full = Interval.seconds(min(2 << min(attempt, 12), 3600))
      let wait = try #require(plan.due(refresh: .hours(24), now: start)) - start
      #expect((full / 10 * 9...full).contains(wait))
    }
    #expect(try #require(plan.due(refresh: .seconds(1), now: start)) <= start + .seconds(1))
    plan.finished(isSuccess: true, at: start, using: &random)
    #expect(plan.failures == 70 && plan.due(refresh: .zero, now: start) == nil)
  }
}
