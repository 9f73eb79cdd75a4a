import DNSWire

extension Name {
  /// The special-use zones that a home's or an office's own server may answer for.
  package static var privateZones: [String] {
    ["local", "test", "internal", "lan", "home.arpa"] + reverseZones
  }

  /// RFC 6303 and RFC 7793, with both halves of fc00::/7.
  private static var reverseZones: [String] {
    let ranges = (16...31).map { "\($0).172" } + (64...127).map { "\($0).100" }
    let version4 = [
      "0", "10", "127", "168.192", "254.169", "2.0.192", "100.51.198", "113.0.203",
      "255.255.255.255",
    ]
    let zeros = String(repeating: ".0", count: 31)
    let version6 = [
      "0" + zeros, "1" + zeros, "c.f", "d.f", "8.e.f", "9.e.f", "a.e.f", "b.e.f", "8.b.d.0.1.0.0.2",
    ]
    return (ranges + version4).map { $0 + ".in-addr.arpa" } + version6.map { $0 + ".ip6.arpa" }
  }
}
