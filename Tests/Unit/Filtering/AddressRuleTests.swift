import DNSWire
import Filtering
import Primitives
import Settings
import Testing

@Suite struct AddressRuleTests {
  private static let probes = [
    "203.0.113.7", "203.0.113.70", "203.0.5.1", "2001:db8::1", "2001:db8::2", "2001:db8:1::1",
  ]
  private static let version6 = "2001:db8::1 2001:db8::2 2001:db8:1::1"

  @Test(arguments: [
    ("||203.0.113.7^", "203.0.113.7", "||203.0.113.7^"),
    ("|203.0.113.7|", "203.0.113.7", "||203.0.113.7^"),
    ("://203.0.113.7", "203.0.113.7", "||203.0.113.7^"),
    ("203.0.113.7 # why", "203.0.113.7", "203.0.113.7"),
    ("||::ffff:203.0.113.7^", "203.0.113.7", "||203.0.113.7^"),
    ("203.0.113.0/24 ; SBL1", "203.0.113.7 203.0.113.70", "203.0.113.0/24"),
    ("||203.0.113.0/27^", "203.0.113.7", "||203.0.113.0/27^"),
    ("||203.0.113.", "203.0.113.7 203.0.113.70", "||203.0.113.0/24^"),
    ("|203.0.*.*^", "203.0.113.7 203.0.113.70 203.0.5.1", "||203.0.0.0/16^"),
    ("||2001:DB8::1^", "2001:db8::1", "||2001:db8::1^"),
    ("||[2001:db8::1]^$important", "2001:db8::1", "||2001:db8::1^$important"),
    ("2001:db8::/64", "2001:db8::1 2001:db8::2", "2001:db8::/64"),
    ("|2001:db8:*", version6, "||2001:db8::/32^"),
    ("||::/0^", version6, "||::/0^"),
    ("24.0.113.0.203.rpz-ip CNAME .", "203.0.113.7 203.0.113.70", "203.0.113.0/24"),
    ("128.1.zz.db8.2001.rpz-ip CNAME .", "2001:db8::1", "2001:db8::1"),
    ("$ORIGIN rpz.\n48.zz.1.db8.2001.rpz-ip.rpz. CNAME *.", "2001:db8:1::1", "2001:db8:1::/48"),
    ("||203.0.113.7^$client=192.0.2.1", "203.0.113.7", "||203.0.113.7^$client=192.0.2.1"),
  ])
  func aRuleBlocksItsAddressesAndIsTracedToItsLine(line: String, blocked: String, usual: String)
    throws
  {
    let text = "203.0.114.7\n" + line
    let sample = try SampleFilter(text)
    let found = try Self.probes.filter { try sample.verdict(address: $0).outcome == "blocked" }
    #expect(found.joined(separator: " ") == blocked && sample.filter.hasAddressRules)

    let address = try #require(found.first)
    let match = try #require(try sample.verdict(address: address).match)
    let reverse = Name(reverseOf: try #require(IPAddress(address)))
    #expect(sample.filter.text(of: match, for: reverse) == usual)
    let origins = try sample.filter.origins(
      of: [match], for: reverse, in: MemoryStore(Array(text.utf8)), options: ListSource(source: ""))
    #expect(origins[match]?.line == text.fields("\n").count)
    #expect(try sample.outcome("\(reverse)", .ptr) == "unmatched")
    #expect(try sample.outcome("203.0.113.7") == "unmatched")
  }

  @Test(arguments: [
    ("0.0.0.0", SkipReason.localAddress), ("10.0.0.0/8", .localAddress), ("::1", .localAddress),
    ("224.0.0.0/3", .localAddress), ("100.64.0.0/10", .localAddress), ("||203.0.113.7/8^", .path),
    ("||203.0.113.7:8080^", .path), ("||203.0.113.7^$popup", .unknownModifier),
    ("||203.0.113.7^$dnsrewrite=192.0.2.1", .address), ("8.1.rpz-ip CNAME .", .notUnderstood),
  ])
  func aDoubtfulLineIsSkipped(line: String, reason: SkipReason) throws {
    let sample = try SampleFilter(line + "\n*\n/./")
    #expect(sample.lists[0].examples.map(\.reason) == [reason] && !sample.filter.hasAddressRules)
    #expect(try sample.verdict(address: "203.0.113.7") == .unmatched)
  }

  @Test(arguments: [
    ("203.0.113.7\n@@||203.0.0.0/16^", "", "", "allowed"),
    ("||203.0.0.0/16^$important\n@@||203.0.113.7^", "", "", "blocked"),
    ("||203.0.113.7^$important", "203.0.113.0/24", "", "allowed"),
    ("", "203.0.113.7", "||203.0.113.0/24^", "blocked"),
    ("||203.0.113.7^", "", "||203.0.113.7^$badfilter", "unmatched"),
    ("||203.0.113.7^$badfilter", "", "||203.0.113.7^", "blocked"),
    ("||203.0.113.7^$dnstype=A\n||203.0.113.7^$dnstype=A,badfilter", "", "", "unmatched"),
    ("||203.0.113.7^$dnstype=HTTPS", "", "", "unmatched"),
    ("203.0.113.7\n@@||203.0.113.0/24^$client=192.0.2.1", "", "", "allowed"),
    ("203.0.113.7\n@@||203.0.113.0/24^$client=192.0.2.2", "", "", "blocked"),
    ("8.0.0.0.203.rpz-ip CNAME .\n32.7.113.0.203.rpz-ip CNAME rpz-passthru.", "", "", "allowed"),
  ])
  func precedenceIsThatOfNames(list: String, allowlist: String, rules: String, outcome: String)
    throws
  {
    let sample = try SampleFilter(list, allowing: allowlist, rules: rules)
    #expect(try sample.verdict(address: "203.0.113.7").outcome == outcome)
  }

  @Test func aSpreadsheetsColumnMayHaveATitleAndQuotes() throws {
    let text = "Our threats\n\"address\"\n\"2001:db8::1\"\n203.0.113.0/24,"
    let sample = try SampleFilter(text)
    #expect(sample.lists[0].rules == 2 && sample.lists[0].examples.last?.reason == .heading)
    #expect(try sample.verdict(address: "2001:db8::1").outcome == "blocked")
    #expect(try sample.verdict(address: "203.0.113.7").outcome == "blocked")
  }

  @Test func aLargeListOnDiskIsExact() throws {
    let addresses = (0..<4000).map { IPAddress(version4: 0xC612_0000 + $0).description }
    let listed = addresses.enumerated().filter { $0.offset % 2 == 0 }.map(\.element)
    let list = try SampleFilter.compile(Array(listed.joined(separator: "\n").utf8))
    let sample = try SampleFilter([list], budget: 0)
    #expect(try addresses.filter { try sample.verdict(address: $0) != .unmatched } == listed)
  }
}

extension SampleFilter {
  func verdict(address: String, groups: GroupSet = GroupSet()) throws -> Verdict {
    let client = ClientIdentity(address: IPAddress(version4: 0xC000_0201))
    let address = try #require(IPAddress(address))
    return Matcher(filter).verdict(for: address, type: .a, groups: groups, client: client)
  }
}
