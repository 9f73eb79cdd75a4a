import Primitives
import Resolution
import Settings
import Testing

@testable import Commands
@testable import QueryLog

@Suite struct DeviceTableTests {
  private let noon = Timestamp(seconds: 1_800_000_000)
  private let table = DeviceTable()
  private let phone = IPAddress(version4: 0x0A00_0002)

  private func version6(_ number: Int) -> IPAddress {
    IPAddress(high: 0xFD00 << 48, low: UInt64(number))
  }

  private func ask(from address: IPAddress, after delay: Interval = .zero) {
    table.count(LogEntry(time: noon + delay, client: address))
  }

  private func learn(_ addresses: [IPAddress], mac: String, name: String? = nil) {
    var neighbourhood = Neighbourhood()
    for address in addresses {
      neighbourhood.hardwareAddresses[address] = HardwareAddress(mac)
      neighbourhood.routerNames[address] = name
    }
    table.adopt(DeviceDirectory(Policy(Settings()), neighbourhood: neighbourhood), at: noon)
  }

  @Test func addressesMergeOnceTheirMACIsKnown() throws {
    ask(from: phone)
    ask(from: version6(1), after: .seconds(1))
    learn([phone, version6(1)], mac: "02:00:00:00:00:01")
    let entry = try #require(table.entries.values.first)
    #expect(table.entries.keys.map(\.idText) == ["02:00:00:00:00:01"])
    #expect(entry.counts.queries == 2)
    #expect(entry.device.addresses == [version6(1), phone])
  }

  @Test func aDeviceKeepsItsNameWhenAnotherTakesItsAddress() {
    learn([phone], mac: "02:00:00:00:00:01", name: "tv")
    ask(from: phone)
    learn([phone], mac: "02:00:00:00:00:02", name: "laptop")
    ask(from: phone)
    #expect(table.entries.values.compactMap(\.device.name).sorted() == ["laptop", "tv"])
  }

  @Test func rotatingAddressesLeaveADeviceItsVersion4Address() {
    let addresses = [phone] + (1...50).map(version6)
    learn(addresses, mac: "02:00:00:00:00:01")
    for address in addresses { ask(from: address) }
    #expect(
      table.entries.values.map(\.device.addresses) == [(44...50).reversed().map(version6) + [phone]]
    )
  }

  @Test func aFloodPushesOutNeitherARegularNorAVersion4Client() {
    ask(from: version6(1))
    ask(from: version6(1), after: .hours(2))
    ask(from: phone)
    for number in 2..<5000 { ask(from: version6(number), after: .hours(3) + .seconds(number)) }
    #expect(table.entries.count <= DeviceTable.capacity)
    for address in [version6(1), phone, version6(4999)] {
      #expect(table.entries[ClientMatcher(address)] != nil)
    }
  }
}

@Suite struct TallyTests {
  @Test func aFrequentNameSurvivesAFlood() {
    var tally = Tally()
    for number in 0..<20_000 { tally.add(number % 100 == 0 ? "often" : "\(number)") }
    #expect(tally.counts.count <= 3000)
    #expect(tally.counts["often"] == 200)
  }
}

@Suite struct TypedTimeTests {
  /// It is 12:00 on 15 January 2027, in a zone that is two hours ahead of UTC.
  private func read(_ text: String) -> String? {
    Timestamp(typed: text, now: Timestamp(seconds: 1_800_007_200)) { _ in .hours(2) }
      .map { "\($0.date) \($0.timeOfDay)" }
  }

  @Test(arguments: [
    ("now", "2027-01-15 10:00:00"), ("2h", "2027-01-15 08:00:00"),
    ("2 days ago", "2027-01-13 10:00:00"), ("-30m", "2027-01-15 09:30:00"),
    ("Today", "2027-01-14 22:00:00"), ("yesterday 9:30 pm", "2027-01-14 19:30:00"),
    ("8:15", "2027-01-15 06:15:00"), ("21:00", "2027-01-14 19:00:00"),
    ("12am", "2027-01-14 22:00:00"), ("2027-01-10", "2027-01-09 22:00:00"),
    ("2027/1/10 8am", "2027-01-10 06:00:00"), ("2027-01-10T08:00", "2027-01-10 06:00:00"),
    ("2027-01-10T08:00Z", "2027-01-10 08:00:00"), ("2027-01-10 08:00-05:00", "2027-01-10 13:00:00"),
  ])
  func isReadOnTheLocalClock(text: String, universal: String) { #expect(read(text) == universal) }

  @Test(arguments: ["", "ago", "soon", "25:00", "13pm", "2027-02-30", "yesterday noon"])
  func isRefused(text: String) { #expect(read(text) == nil) }
}
