import Primitives
import Testing

@testable import Commands

@Suite struct ResolverSurveyTests {
  private static let stub = ["/etc/resolv.conf": "nameserver 127.0.0.53\noptions edns0\n"]
  private static let dropIns = "/etc/systemd/resolved.conf.d"

  private func warnings(listen: String, _ files: [String: String]) throws -> String {
    ResolverSurvey(
      listeners: [try #require(Endpoint(listen, defaultPort: 53))], text: { files[$0] ?? "" },
      names: { folder in
        files.keys.filter { $0.hasPrefix(folder) }.map { String($0.dropFirst(folder.count + 1)) }
      }, isOwn: { $0.address.isLoopback || ["192.168.1.2", "fe80::2%eth0"].contains("\($0)") }
    ).warnings.joined()
  }

  @Test(arguments: [
    ("127.0.0.1", "nameserver 127.0.0.1\n# nameserver 192.0.2.1", ""),
    ("127.0.0.1", "", ""),
    ("::", "nameserver fe80::2%eth0", ""),
    ("0.0.0.0", "nameserver\t192.168.1.2\r\n", ""),
    ("0.0.0.0", "nameserver 192.168.1.1", "192.168.1.1"),
    ("127.0.0.1", "nameserver 127.0.0.1\nnameserver fe80::1%eth0", "fe80::1"),
    ("127.0.0.1:5053", "nameserver 127.0.0.1", "127.0.0.1"),
  ])
  func everyNameServerMustBePinion(listen: String, content: String, stranger: String) throws {
    let text = try warnings(listen: listen, ["/etc/resolv.conf": content])
    #expect(stranger.isEmpty ? text.isEmpty : text.split(separator: " ").contains("\(stranger),"))
  }

  @Test func systemdResolvedNeedsPinionAloneAndEveryDomain() throws {
    var files = Self.stub
    #expect(try warnings(listen: "127.0.0.1:5053", files).hasPrefix("systemd-resolved asks"))
    files["/etc/systemd/resolved.conf"] = "[Resolve]\nDNS=192.0.2.1\n"
    files["\(Self.dropIns)/a.conf"] = "[Resolve]\nDNS=127.0.0.1:5053\n"
    #expect(try warnings(listen: "127.0.0.1:5053", files).hasPrefix("systemd-resolved asks"))
    files["\(Self.dropIns)/b.conf"] = "DNS=\nDNS = 127.0.0.1:5053\n#Domains=~.\n"
    #expect(try warnings(listen: "127.0.0.1:5053", files).hasPrefix("systemd-resolved lacks"))
    files["\(Self.dropIns)/c.conf"] = "Domains=home.arpa ~.\n"
    #expect(try warnings(listen: "127.0.0.1:5053", files).isEmpty)
  }
}
