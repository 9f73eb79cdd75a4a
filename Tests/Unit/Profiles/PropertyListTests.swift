import Configuration
import Primitives
import PropertyLists
import Testing

@testable import Profiles

@Suite struct PropertyListTests {
  private let sample = PropertyList([
    "PayloadType": .string(AppleProfile.dnsPayloadType), "Text": .string("<é> & \"'"),
    "Number": .integer(7), "Flag": .boolean(true), "Data": .data([0, 255, 10]),
    "DNSSettings": PropertyList([
      "DNSProtocol": .string("TLS"), "ServerName": .string("dns.example"),
      "ServerAddresses": PropertyList(strings: ["192.0.2.1"]),
    ]),
  ])

  /// `{"a": ["b", 1]}`.
  private let binary: [UInt8] =
    Array("bplist00".utf8) + [0xD1, 1, 2, 0x51, 0x61, 0xA2, 3, 4, 0x51, 0x62, 0x10, 1]
    + [8, 11, 13, 16, 18] + [0, 0, 0, 0, 0, 0, 1, 1]
    + [5, 0, 20].flatMap { (last: UInt8) in [0, 0, 0, 0, 0, 0, 0, last] }

  @Test func bothFormsAreRead() throws {
    #expect(try PropertyList(parsing: sample.xml) == sample)
    #expect(try PropertyList(parsing: [0xEF, 0xBB, 0xBF] + sample.xml) == sample)
    #expect(try PropertyList(parsing: binary)["a"] == .array([.string("b"), .integer(1)]))
  }

  @Test func entitiesAreRefusedOnlyWhereOneTextHasTooMany() throws {
    func xml(texts: Int, entities: Int) -> [UInt8] {
      let text = "<string>" + String(repeating: "&amp;", count: entities) + "</string>"
      return Array("<plist><array>\(String(repeating: text, count: texts))</array></plist>".utf8)
    }
    #expect(try PropertyList(parsing: xml(texts: 50, entities: 1000)).items.count == 50)
    let failure = #expect(throws: Failure.self) {
      try PropertyList(parsing: xml(texts: 1, entities: 50_000))
    }
    #expect(failure?.message.contains("XML entities") == true)
  }

  @Test func damageIsImportedOrRefusedAsAMistakeInUsage() {
    var random = SeededRandom(seed: 7)
    for sound in [sample.xml, binary] {
      for round in 0..<1000 {
        var damaged = Array(sound.prefix(round < sound.count ? round : sound.count))
        if let offset = damaged.indices.randomElement(using: &random) {
          damaged[offset] = .random(in: 0...255, using: &random)
        }
        var gathered = ProfileImport()
        do {
          try gathered.add(damaged)
          #expect(
            gathered.configuration(caFile: nil).document.yaml.hasPrefix("upstreams:\n  - url: "))
        } catch {
          #expect(error.kind == .usage)
        }
      }
    }
  }
}
