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
    let schedule = try Schedule(parsing: [text])
    #expect((inside + outside).filter(schedule.contains) == inside)
    #expect(try Schedule(parsing: [schedule.description]) == schedule)
  }

  @Test(arguments: ["", "mon 9-17", "funday", "mon 25:00-26:00", "09:00", "09:00-10:00 mon", "t"])
  func aBadScheduleIsRefused(text: String) {
    #expect(throws: Failure.self) { try Schedule(parsing: [text]) }
  }

  @Test(arguments: [
    (minute(0, 20), 60), (minute(0, 21), 600), (minute(6, 23), 480), (minute(1, 7), 5 * 1440 + 840),
  ])
  func aScheduleKnowsItsNextEdge(from minute: Int, expected: Int) throws {
    #expect(
      try Schedule(parsing: ["sun,mon 21:00-07:00"]).minutesToNextEdge(from: minute) == expected)
  }

  @Test func theFirstGroupThatMatchesNowWins() throws {
    func group(_ name: String, _ clients: String..., schedule: String? = nil) throws
      -> ListSelection
    {
      ListSelection(
        group: GroupSettings(
          name: name, clients: try clients.map { try ClientMatcher(parsing: $0) },
          schedule: try schedule.map { try Schedule(parsing: [$0]) }))
    }
    let selections = [
      ListSelection(), try group("monday", "192.0.2.0/28", schedule: "mon"),
      try group("tablet", "192.0.2.1", "AA-BB-CC-DD-EE-FF", "device:Tablet"),
    ]
    let filter = try Filter(lists: [], selections: selections)
    #expect(filter.groups.hasSchedules && filter.needsLookUp)
    var client = ClientIdentity(address: try #require(IPAddress("192.0.2.1")))
    func groups(onDay day: Int = 0) -> [String] {
      filter.groups.names(of: filter.groups.membership(of: client, at: .days(day)).groups)
    }
    #expect(groups() == ["monday"] && groups(onDay: 1) == ["tablet"])
    client.address = .loopbackVersion6
    #expect(groups() == [])
    client.device = DeviceName("tablet")
    #expect(groups() == ["tablet"])
    client.device = nil
    client.hardwareAddress = HardwareAddress("aa:bb:cc:dd:ee:ff")
    #expect(groups() == ["tablet"])
  }
}
