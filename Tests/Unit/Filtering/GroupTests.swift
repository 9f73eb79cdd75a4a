import Filtering
import Primitives
import Settings
import Testing

@Suite struct GroupTests {
  private static func minute(_ day: Int, _ hour: Int, _ minute: Int = 0) -> Int {
    (day * 24 + hour) * 60 + minute
  }

  @Test(arguments: [
    ("mon-fri 08:00-17:00", [minute(0, 8), minute(4, 16, 59)], [minute(0, 17), minute(5, 9)]),
    ("Sun - Thu 21:00 – 7:00", [minute(0, 6, 59), minute(4, 0)], [minute(4, 22), minute(6, 6)]),
    ("22:00-06:00", [minute(0, 0), minute(6, 23)], [minute(3, 6)]),
    ("weekends", [minute(5, 0), minute(6, 23, 59)], [minute(0, 0), minute(4, 23, 59)]),
    ("tuesday, thu 09:00-10:00 23:00-24:00; sat", [minute(3, 23), minute(5, 4)], [minute(2, 9)]),
  ])
  func schedulesCoverTheirPeriods(text: String, inside: [Int], outside: [Int]) throws {
    let schedule = try Schedule(parsing: text)
    #expect((inside + outside).filter(schedule.contains) == inside)
    #expect(try Schedule(parsing: schedule.description) == schedule)
  }

  @Test(arguments: ["", "mon 9-17", "funday", "mon 25:00-26:00", "09:00", "09:00-10:00 mon", "t"])
  func aBadScheduleIsRefused(text: String) {
    #expect(throws: Failure.self) { try Schedule(parsing: text) }
  }

  @Test func theFirstGroupThatMatchesNowWins() throws {
    func group(_ clients: String..., schedule: String? = nil) throws -> ListSelection {
      ListSelection(
        group: GroupSettings(
          clients: try clients.map { try ClientMatcher(parsing: $0) },
          schedule: try schedule.map { try Schedule(parsing: $0) }))
    }
    let selections = [
      ListSelection(), try group("192.0.2.0/28", schedule: "mon"),
      try group("192.0.2.1", "AA-BB-CC-DD-EE-FF", "device:Tablet"),
    ]
    let matcher = Matcher(try Filter(lists: [], selections: selections))
    #expect(matcher.filter.hasSchedules && matcher.filter.needsLookUp)
    var client = ClientIdentity(address: try #require(IPAddress("192.0.2.1")))
    #expect([0, Self.minute(1, 0)].map { matcher.group(of: client, minuteOfWeek: $0) } == [1, 2])
    client.address = .loopbackVersion6
    #expect(matcher.group(of: client, minuteOfWeek: 0) == 0)
    client.device = DeviceName("tablet")
    #expect(matcher.group(of: client, minuteOfWeek: 0) == 2)
    client.device = nil
    client.hardwareAddress = HardwareAddress("aa:bb:cc:dd:ee:ff")
    #expect(matcher.group(of: client, minuteOfWeek: 0) == 2)
  }
}
