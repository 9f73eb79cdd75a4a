import DNSWire
import Filtering
import Lists
import Primitives
import Resolution
import Settings
import Testing

@Suite struct DeviceDirectoryTests {
  private let policy: Policy
  private let mac = HardwareAddress("aa:00:00:00:00:01")

  init() throws {
    let settings = try loadSettings(
      """
      state_dir: /dev/null/state
      blocking: {lists: [], rules: [games.net, "@@||games.net^$client=Dad"]}
      devices:
        - {name: Emma, match: [10.0.0.11]}
        - {name: Dad, match: ["aa:00:00:00:00:02", "device:dads-phone"]}
      groups:
        - {name: adults, clients: ["device:grown-up"]}
        - {name: kids, clients: [10.0.0.8/29]}
      """)
    policy = Policy(settings, filter: try ListSet(inspecting: ListSettings(settings)).filter)
  }

  private func neighbourhood(_ addresses: String...) -> Neighbourhood {
    var neighbourhood = Neighbourhood()
    for address in addresses.compactMap({ IPAddress($0) }) {
      neighbourhood.hardwareAddresses[address] = mac
    }
    return neighbourhood
  }

  private func explain(_ address: String, as tag: String = "", in neighbourhood: Neighbourhood)
    throws -> Explanation
  {
    Explanation(
      Question(try #require(Name("games.net")), .a),
      from: ClientIdentity(address: try #require(IPAddress(address)), device: DeviceName(tag)),
      under: policy,
      devices: DeviceDirectory(policy, neighbourhood: neighbourhood), host: Script(),
      at: Instant(sinceBoot: .zero))
  }

  @Test func nobodyGainsByCallingThemselvesSomethingElse() throws {
    #expect(try explain("10.0.0.11", as: "grown-up", in: Neighbourhood()).groups == ["kids"])
    #expect(try explain("10.0.0.99", as: "grown-up", in: Neighbourhood()).groups == ["adults"])
    for address in ["10.0.0.11", "10.0.0.99"] {
      #expect(try explain(address, as: "dad", in: Neighbourhood()).verdict == .blocked)
    }
  }

  @Test func aDeviceKnownByItsAddressCannotTakeAnothersTag() throws {
    let known = neighbourhood("10.0.0.11", "fd00::11")
    let devices = try ["10.0.0.11", "fd00::11", "10.0.0.99"].map {
      try explain($0, as: "dads-phone", in: known).device
    }
    #expect(devices == ["Emma", "Emma", "Dad"])
  }

  @Test func slipsInGroupsAreWarnedOfAndEmojiAreNames() throws {
    let settings = try loadSettings(
      """
      encrypted: {doh_plain: "127.0.0.1:8053", trusted_proxies: 127.0.0.1}
      devices: [{name: "👩\u{200D}💻 Mum", match: 10.0.0.11}]
      groups:
        - name: kids
          clients: ["device:emma"]
          schedule:
      """)
    #expect(settings.warnings.count { $0.contains("in no device's match") } == 1)
    #expect(settings.warnings.count { $0.contains("empty schedule") } == 1)
    #expect("a\u{200D}b".printable == "a\\u{200d}b")
  }

  @Test func aDeviceKeepsItsIPv6AddressesAndItsRangesGroupWhileItsIPv4RowIsGone() throws {
    let before = neighbourhood("10.0.0.11", "fd00::11")
    var after = neighbourhood("fd00::11")
    after.rememberDepartures(since: before)
    #expect(
      try [before, after].map { try explain("fd00::11", in: $0).groups } == [["kids"], ["kids"]])
    var moved = neighbourhood("fd00::11", "10.0.0.77")
    moved.rememberDepartures(since: after)
    #expect(try explain("fd00::11", in: moved).groups == [])
  }

  @Test func anAddressNamesItsWholeDeviceEvenAsleepButNotItsRepeater() throws {
    var asleep = Neighbourhood()
    asleep.rememberDepartures(since: neighbourhood("10.0.0.50"))
    let ids = try [asleep, neighbourhood("10.0.0.50", "10.0.0.11")].map {
      try DeviceDirectory(policy, neighbourhood: $0).id(typed: "10.0.0.50").idText
    }
    #expect(ids == ["aa:00:00:00:00:01", "10.0.0.50"])
  }
}
