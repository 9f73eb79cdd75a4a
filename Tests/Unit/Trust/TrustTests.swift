import OpenSSL
import PinUpdates
import Platform
import Primitives
import Settings
import Testing

@testable import Trust

private func pin(_ byte: UInt8) -> Pin { Pin(digest: [UInt8](repeating: byte, count: 32)) }

private let noon = Timestamp(seconds: 1_800_000_000)

@Suite struct PinTests {
  // Digests of 0xFF begin with a slash, like curl's prefix.
  @Test(arguments: [0x00, 0x7B, 0xFF] as [UInt8])
  func everySpellingReadsAsTheSamePin(byte: UInt8) throws {
    let digits = Base64.encode(pin(byte).digest)
    for prefix in ["", "sha256/", "sha256//", " SHA256/"] {
      #expect(try Pin(prefix + digits) == pin(byte))
      #expect(try Pin(prefix + digits.dropLast()) == pin(byte))
    }
  }

  @Test(arguments: ["", "sha256/", "sha256/AAAA", "sha1/2jmj7l5rSw0yVb/vlWAYkK/YBwk=", "é"])
  func aMalformedPinIsAMistakeInUsage(text: String) {
    #expect(#expect(throws: Failure.self) { try Pin(text) }?.kind == .usage)
  }

  @Test func pinsHoldUntilTheMomentTheyExpire() {
    var policy = TrustPolicy()
    policy.pins = [pin(1)]
    policy.pinsExpire = noon
    let before = noon - Interval.milliseconds(1)
    #expect(policy.verdict(on: [pin(2), pin(1)], at: before) == .matched)
    #expect(![.matched, .expired, .unpinned].contains(policy.verdict(on: [pin(2)], at: before)))
    #expect(policy.verdict(on: [pin(2)], at: noon) == .expired)
  }

  @Test func theWarningBeginsThirtyDaysBefore() throws {
    var policy = TrustPolicy()
    policy.pins = [pin(1), pin(2)]
    policy.pinsExpire = noon
    let trust = try TrustContext(host: "dns.example", policy: policy)
    let start = noon - Interval.days(30)
    #expect(trust.warnings(at: start - Interval.seconds(1)).isEmpty)
    #expect(trust.warnings(at: start).count == 1)
  }

  @Test func eachReasonHasItsOwnText() {
    let reasons = TrustFailure.Reason.allCases
    #expect(Set(reasons.map(\.summary.description)).count == reasons.count)
  }
}

@Suite struct PresetTests {
  @Test(arguments: Preset.names)
  func eachPresetHasBothFormsWithBackupPins(name: String) throws {
    let fields = name.fields(":")
    let dotName = ([fields[0] + "-dot"] + fields.dropFirst()).joined(separator: ":")
    let doh = try #require(Preset(named: name))
    let dot = try #require(Preset(named: dotName))
    #expect(doh.url.scheme == "https" && dot.url.scheme == "tls" && doh.name != dot.name)
    #expect(doh.addresses.count >= 2 && doh.addresses == dot.addresses)
    #expect(doh.trust.pins.count >= 2 && doh.trust.pinsExpire != nil && doh.trust == dot.trust)
  }

  @Test func aNextDNSProfileGoesIntoTheURLAndNotTheName() throws {
    let preset = try #require(Preset(named: "nextdns:abc123"))
    #expect(preset.name == "nextdns" && preset.url.description == "https://dns.nextdns.io/abc123")
    #expect(Preset(named: "nextdns-dot:abc123")?.url.host == "abc123.dns.nextdns.io")
    for bad in ["nextdns", "nextdns:", "nextdns:a/b", "quad9:x", "quad"] {
      #expect(Preset(named: bad) == nil)
    }
  }

  private static let mozilla = "/usr/share/ca-certificates/mozilla"

  /// One current root of each operator: the store drops old ones as it is updated.
  @Test(.enabled(if: Files.status(of: mozilla) != nil))
  func theRootPinsAreThoseOfDebiansCertificates() throws {
    let files: [RootOperator: String] = [
      .digiCert: "DigiCert_Global_Root_G3", .google: "GTS_Root_R4",
      .sectigo: "USERTrust_ECC_Certification_Authority",
      .sslCom: "SSL.com_Root_Certification_Authority_ECC",
    ]
    for (company, file) in files {
      let root = try Certificate.load("\(Self.mozilla)/\(file).crt")[0]
      #expect(company.pins.contains(root.pin))
    }
  }
}

@Suite struct PinBundleTests {
  private let signer: BundleSigner

  init() throws { signer = try BundleSigner() }

  private func published(serial: Int) throws -> [UInt8] {
    let bundle = PinBundle(serial: serial, expires: noon, entries: ["a": .init(pins: [pin(1)])])
    return Array(try signer.sign(bundle).json.text.utf8)
  }

  @Test func aBundleIsAcceptedUntilItExpiresAndThenStays() throws {
    var store = BundleStore(key: signer.publicKey, stateFolder: "/nonexistent")
    let before = noon - Interval.seconds(1)
    #expect(try store.offer(published(serial: 2), at: before) == true)
    #expect(try store.offer(published(serial: 2), at: before) == false)
    #expect(throws: Failure.self) { try store.offer(published(serial: 1), at: before) }
    #expect(throws: Failure.self) { try store.offer(published(serial: 3), at: noon) }
    #expect(store.bundle?.serial == 2)
  }

  @Test func noDamageYieldsAnotherBundle() throws {
    let sound = try published(serial: 7)
    let now = noon - Interval.days(1)
    var reference = BundleStore(key: signer.publicKey, stateFolder: "/nonexistent")
    _ = try reference.offer(sound, at: now)
    var random = SeededRandom(seed: 3)
    for offset in sound.indices {
      var damaged = sound
      var store = BundleStore(key: signer.publicKey, stateFolder: "/nonexistent")
      damaged[offset] ^= 1 << UInt8.random(in: 0..<7, using: &random)
      _ = try? store.offer(damaged, at: now)
      #expect(store.bundle == nil || store.bundle == reference.bundle)
    }
  }

  @Test func newPinsReplaceBothListsAndTheKillSwitchKeepsThem() {
    var old = TrustPolicy()
    old.pins = [pin(1)]
    old.leafPins = [pin(2)]
    old.pinsExpire = noon
    old.caFile = "/ca.pem"
    let bundle = PinBundle(
      serial: 1, expires: noon,
      entries: ["named": .init(pins: [pin(3)]), "dns.example": .init(pinMode: .report)])
    var replaced = old
    var reporting = old
    replaced.pins = [pin(3)]
    replaced.leafPins = []
    replaced.pinsExpire = nil
    reporting.pinMode = .report
    #expect(bundle.applied(to: old, name: "named", host: "dns.example") == replaced)
    #expect(bundle.applied(to: old, name: "other", host: "dns.example") == reporting)
    #expect(bundle.applied(to: old, name: "other", host: "other.example") == old)
  }
}
