import DNSWire
import Filtering
import Primitives
import Settings
import Testing

@Suite struct HostsFileTests {
  @Test func eachLineGivesItsAddressAndNames() throws {
    let text = """
      \u{FEFF}127.0.0.1 localhost\r
      ff02::1 ip6-allnodes
      192.168.7.20\tScanner.lan scanner# upstairs
      fe80::1%eth0 router bad..name
      printer 192.168.7.21
      192.168.7.22
      """
    let file = try HostsFile(reading: MemoryStore(Array(text.utf8)))
    #expect(
      file.entries.map { "\($0.address) \($0.names)" } == [
        "192.168.7.20 [scanner.lan, scanner]", "fe80::1 [router]",
      ])
    #expect(file.examples.map(\.line) == [4, 5, 6] && file.skipped == 3)
    #expect(file.examples.map(\.reason) == [.badName, .notHosts, .notHosts])
  }

  @Test func onlyATrustedListGivesReverseNamesAndTheFirstNameWins() throws {
    let text = "192.168.7.20 b.lan a.lan\n192.168.7.20 a.test\nfd00::5 nas\n0.0.0.0 ads.test"
    let trusted = try SampleFilter(text, options: ListSource(source: "", trusted: true))
    let reverse = Name(reverseOf: try #require(IPAddress("fd00::5")))
    #expect(try trusted.outcome("20.7.168.192.in-addr.arpa", .ptr) == "NOERROR b.lan.")
    #expect(try trusted.outcome("\(reverse)", .ptr) == "NOERROR nas.")
    #expect(try trusted.outcome("0.0.0.0.in-addr.arpa", .ptr) == "unmatched")
    #expect(try SampleFilter(text).outcome("20.7.168.192.in-addr.arpa", .ptr) == "unmatched")
  }
}
