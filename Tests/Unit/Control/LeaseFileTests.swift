import Primitives
import Resolution
import Settings
import Testing

@testable import Control

@Suite struct LeaseFileTests {
  private static let dnsmasq = """
    1900000000 aa:bb:cc:00:00:01 10.0.0.1 tablet 01:aa:bb:cc:00:00:01
    0 aa:bb:cc:00:00:02 10.0.0.2 * *
    43200 20-00:11:22:33:44:55:66:77 10.0.0.3 clockless *
    duid 00:01:00:01:2c:00:00:00:aa:bb:cc:00:00:09
    1900000000 T1234 fd00::4 phone 00:03:00:01:aa:bb:cc:00:00:04

    """
  private static let kea = """
    address,hwaddr,client_id,valid_lifetime,expire,subnet_id,hostname,state
    10.0.0.1,aa:bb:cc:00:00:01,,3600,1900000000,1,old,0
    10.0.0.2,aa:bb:cc:00:00:02,,3600,1900000000,1,deleted,0
    10.0.0.3,aa:bb:cc:00:00:03,,3600,1900000000,1,reclaimed,2
    10.0.0.1,aa:bb:cc:00:00:01,,4294967295,6000000000,1,a&#x2cb&c.lan.,0
    10.0.0.2,aa:bb:cc:00:00:02,,0,1900000000,1,deleted,0
    address,duid,valid_lifetime,expire,lease_type,hostname,hwaddr,state
    fd00::4,00:03,3600,1900000000,0,phone,aa:bb:cc:00:00:04,0
    fd00:1::,00:03,3600,1900000000,2,prefix,,0

    """

  private func read(_ text: String) throws -> [String] {
    var file = LeaseFile()
    try file.add(text)
    return file.entries.values.map { entry in
      let mac = entry.lease.hardwareAddress?.description ?? "-"
      let end = entry.expiry == .max ? "never" : "\(entry.expiry)"
      return "\(entry.lease.address) \(mac) \(entry.lease.name ?? "-") \(end)"
    }.sorted()
  }

  @Test(arguments: ["\n", "\r\n"]) func readsDnsmasq(lineEnd: String) throws {
    #expect(
      try read(Self.dnsmasq.fields("\n").joined(separator: lineEnd)) == [
        "10.0.0.1 aa:bb:cc:00:00:01 tablet 1900000000", "10.0.0.2 aa:bb:cc:00:00:02 - never",
        "10.0.0.3 - clockless never", "fd00::4 - phone 1900000000",
      ])
  }

  @Test func readsKeaByItsHeaderAndLaterLinesWin() throws {
    #expect(
      try read(Self.kea) == [
        "10.0.0.1 aa:bb:cc:00:00:01 a,b&c.lan never", "fd00::4 aa:bb:cc:00:00:04 phone 1900000000",
      ])
  }

  @Test(arguments: ["*", "", "a\u{1b}[2J", "a\u{202e}b", "10.0.0.9", "device:emma"])
  func aMisleadingNameIsDropped(name: String) { #expect(String(learntName: name) == nil) }

  @Test func tooManyLeasesAreRefused() {
    let lines = (0...LeaseFile.leaseLimit).map { "0 1 fd00::\(String($0, radix: 16)) * *" }
    #expect(throws: Failure.self) { try read(lines.joined(separator: "\n")) }
  }

  @Test(arguments: [dnsmasq, kea]) func damageGivesAnErrorOrCleanNames(sample: String) {
    let pieces = ["\n", ",", " ", "\0", "&#x1b", "&#x", "-", "9999999999999999999", "\u{301}"]
    let long = String(repeating: "x", count: 300)
    var accepted = 0
    for round in 0..<2000 as Range<UInt64> {
      let hash = SeededHash(seed: round)
      var bytes = Array(sample.utf8)
      for step in 0...round % 3 {
        let place = Int(hash(step, 0) % UInt64(bytes.count))
        let piece = (pieces + [long])[Int(hash(step, 1) % UInt64(pieces.count + 1))]
        bytes.replaceSubrange(place..<place + Int(hash(step, 2) % 2), with: piece.utf8)
      }
      var file = LeaseFile()
      guard (try? file.add(String(decoding: bytes, as: UTF8.self))) != nil else { continue }
      accepted += 1
      for name in file.entries.values.compactMap(\.lease.name) {
        #expect(name == name.printable)
        #expect((1...DeviceLabel.longest).contains(name.unicodeScalars.count))
      }
    }
    #expect((100..<1900).contains(accepted))
  }
}
