import Control
import DNSWire
import Platform
import Primitives
import Settings
import Testing

@Suite struct HostNetworkTests {
  private let learning = "{url: network, match_domains: [learned], when: {interface: 'tun*'}}"

  private func network(claiming domains: [String], isTunnel: Bool = true) -> HostNetwork {
    var network = HostNetwork()
    network.interfaces = [NetworkInterface(name: "tun0", index: 4)]
    network.interfaces[0].isTunnel = isTunnel
    network.records[4] = InterfaceRecord(resolvers: ["10.8.0.1"], domains: domains)
    return network
  }

  private func match(_ upstreams: String, on network: HostNetwork) throws -> NetworkMatch {
    let settings = try loadSettings("upstreams: [\(upstreams)]")
    return try #require(network.upstreams(of: settings)[0].networkMatch)
  }

  @Test(arguments: [
    ".", "~.", "com", "COM.", "co.uk", "github.io", "za", "newtld", "arpa", "in-addr.arpa", "onion",
    "a.localhost", "use-application-dns.net", "home.example", "nas.home.example",
  ])
  func anInterfaceCannotClaim(domain: String) throws {
    let found = try match(
      learning + ", {url: 'udp://10.0.0.1', match_domains: [home.example]}",
      on: network(claiming: [domain]))
    #expect(found.learned.isEmpty && found.refused.count == 1)
  }

  @Test(arguments: ["corp.example.com", "example.co.uk", "corp", "internal", "10.in-addr.arpa"])
  func aTunnelCanClaimAndNoOtherInterface(domain: String) throws {
    #expect(try match(learning, on: network(claiming: [domain])).learned.count == 1)
    #expect(try match(learning, on: network(claiming: [domain], isTunnel: false)).learned.isEmpty)
  }

  @Test func oneVPNsDomainsAreWithheldFromTheNextOnTheSameInterface() throws {
    var first = network(claiming: ["corp.example"])
    first.updateHistory(under: try loadSettings("upstreams: [\(learning)]"))
    var second = network(claiming: ["other.example"])
    second.history = first.history
    #expect(try match(learning, on: first).withheld.isEmpty)
    #expect(try match(learning, on: second).withheld.map(\.description) == ["corp.example"])
  }

  @Test func learnedDomainsOutlastAnyEditOfTheConfiguration() throws {
    var network = network(claiming: ["corp.example"])
    network.updateHistory(under: try loadSettings("upstreams: [\(learning)]"))
    network.interfaces = []
    let renamed = "{url: network, match_domains: [learned], when: {interface: tun0}}"
    for upstream in ["quad9", renamed] {
      network.updateHistory(under: try loadSettings("upstreams: [\(upstream)]"))
    }
    #expect(try match(renamed, on: network).withheld.map(\.description) == ["corp.example"])
  }

  @Test(arguments: [("10.8.0.1", true), ("203.0.113.53", false), ("192.168.1.1", false)])
  func aFullTunnelDoesNotTakeTheHotelsResolver(address: String, isTaken: Bool) throws {
    var network = network(claiming: [])
    network.records = [:]
    network.interfaces[0].routes = ["0.0.0.0/1", "128.0.0.0/1"].compactMap { IPNetwork($0) }
    network.interfaces.append(NetworkInterface(name: "wlan0", index: 5))
    network.interfaces[1].routes = [try #require(IPNetwork("192.168.1.0/24"))]
    network.resolvers = [try #require(ZonedAddress(address))]
    #expect(try match(learning, on: network).holds == isTaken)
  }

  @Test(arguments: ["''", "'http://10.0.0.3'"])
  func anInterfaceGoesWithNoProxyOrOneBeyondIt(proxy: String) throws {
    let vpn = "{url: quad9, proxy: \(proxy), when: {interface: tun0}}"
    let settings = try loadSettings(
      "{proxy: 'socks5://127.0.0.1', upstreams: [\(vpn), \(learning)]}")
    #expect(settings.bootstrapHosts.isEmpty)
  }

  @Test func ofTwoTunnelsTheOneWithARouteToTheUpstreamIsChosen() throws {
    var network = self.network(claiming: [])
    network.interfaces.append(NetworkInterface(name: "tun1", index: 5))
    let upstream = "{url: 'udp://10.0.0.2', when: {interface: 'tun*'}}"
    #expect(try match(upstream, on: network).interface == "tun0")
    network.interfaces[1].routes = [try #require(IPNetwork("10.0.0.0/8"))]
    #expect(try match(upstream, on: network).interface == "tun1")
  }

  @Test func onlyThePreferredDefaultRouteCounts() throws {
    var network = HostNetwork()
    for number: UInt32 in [2, 1] {
      var interface = NetworkInterface(name: "eth\(number)", index: number)
      interface.gateways = [.init(IPAddress(version4: 0x0A00_0000 + number), metric: number)]
      network.interfaces.append(interface)
    }
    #expect(try match("{url: quad9, when: {gateway: 10.0.0.1}}", on: network).holds)
    #expect(try !match("{url: quad9, when: {gateway: 10.0.0.2}}", on: network).holds)
  }

  private func summary(files: [String: String] = [:], bus: BusRecords = BusRecords()) -> String {
    let interfaces = [("wg0", 4), ("wg0.7", 5)].map { NetworkInterface(name: $0, index: $1) }
    let record =
      InterfaceRecord.all(
        of: interfaces, bus: bus, read: { files[$0] },
        list: { folder in files.keys.filter { Files.folder(of: $0) == folder }.map(Files.name) },
        isOwn: \.address.isLoopback)[4] ?? InterfaceRecord()
    return (record.resolvers.map(\.description) + record.domains.map(\.description))
      .joined(separator: " ")
  }

  @Test(arguments: [
    (
      "/run/systemd/netif/links/4",
      "DNS=10.7.0.1:5353#x.example fe80::1\nNTP=10.1.1.1\nDOMAINS=s.example\nROUTE_DOMAINS=r.example .\n",
      "10.7.0.1:5353 [fe80::1%wg0]:53 s.example r.example ."
    ),
    (
      "/run/resolvconf/interfaces/tun.wg0",
      "nameserver 127.0.0.1\r\nnameserver\t10.7.0.1\r\nsearch A.example. *.b \u{1B}[m # c.example\r\n",
      "10.7.0.1:53 a.example"
    ),
    ("/run/resolvconf/interface/wg0.7.dhclient", "nameserver 10.7.0.1\n", ""),
    ("/run/systemd/netif/links/5", "DNS=10.7.0.1\n", ""),
  ])
  func readsTheManagersFiles(path: String, content: String, expected: String) {
    #expect(summary(files: [path: content]) == expected)
  }

  @Test func readsWhatTheManagersSayOverTheBus() {
    let resolved = """
      {"data": [{
        "DNSEx": {"data": [[0, 2, [10, 9, 9, 9], 0, ""], [4, 2, [10, 8, 0, 1], 0, ""], [4, 2, [999], -1, ""]]},
        "Domains": {"data": [[4, "corp.example", false], [2, "hotel.example", false], []]}}]}
      """
    let manager = """
      GENERAL.IP-IFACE:wlan0
      IP4.DOMAIN[1]:hotel.example

      GENERAL.IP-IFACE:wg0
      IP4.SEARCHES[1]:corp.example
      IP4.SEARCHES[2]:~lab.example
      IP6.DNS[1]:fd00::1
      """
    let alone = BusRecords(resolved: "Call failed", networkManager: manager)
    #expect(summary(bus: alone) == "[fd00::1]:53 corp.example lab.example")
    let bus = BusRecords(resolved: resolved, networkManager: manager)
    #expect(summary(bus: bus) == "10.8.0.1:53 corp.example lab.example")
  }
}
