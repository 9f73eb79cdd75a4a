import OpenSSL
import Primitives
import PropertyLists

/// Gathers Apple DNS profiles and `Info.plist` files into a pinion configuration.
package struct ProfileImport {
  /// Profiles with fonts or images inside reach a few megabytes.
  package static let sizeLimit = 16 << 20

  /// The private roots that the profiles install.
  package private(set) var roots: [Certificate] = []

  private var upstreams: [ImportedUpstream] = []
  private var domains: [PinnedDomain] = []
  private var notes: [String] = []

  package init() {}

  /// Whether a file starts as a property list or a signed message does.
  package static func recognizes(_ bytes: [UInt8]) -> Bool {
    let isDER = bytes.count > 1 && bytes[0] == 0x30 && bytes[1] >= 0x80
    if isDER || bytes.starts(with: "bplist".utf8) { return true }
    let start = (try? TextDecoder.utf8(of: Array(bytes.prefix(65536)))) ?? []
    guard start.first(where: { $0 > 0x20 }) == UInt8(ascii: "<") else { return false }
    return start.indices.contains { index in
      ["<plist", "<dict"].contains { start[index...].starts(with: $0.utf8) }
    }
  }

  package mutating func add(_ bytes: [UInt8]) throws(Failure) {
    guard !bytes.isEmpty else { throw .usage("it is empty.") }
    guard bytes.count <= Self.sizeLimit else {
      throw .usage("it is larger than the limit of \(Self.sizeLimit >> 20) MiB.")
    }
    let signed = try SignedMessage(opening: bytes)
    let root = try PropertyList(parsing: signed?.content ?? bytes)
    for signer in signed?.signers ?? [] {
      notes.append(
        "the profile is signed as \"\(signer.subject)\". Nobody has checked who that is.")
    }
    let pinned = try PinnedDomain.all(in: root)
    domains += pinned ?? []
    let before = upstreams.count
    for payload in root["PayloadContent"]?.items ?? [root] { try add(payload: payload) }
    guard upstreams.count > before || pinned?.isEmpty == false else {
      throw .usage(
        root["EncryptedPayloadContent"] == nil
          ? "it has neither DNS settings (\(AppleProfile.dnsPayloadType)) nor NSPinnedDomains."
          : "its payloads are encrypted for one device. Export the profile without encryption.")
    }
  }

  private mutating func add(payload: PropertyList) throws(Failure) {
    guard let type = payload["PayloadType"]?.string else { return }
    if type == AppleProfile.dnsPayloadType {
      upstreams.append(try ImportedUpstream(payload))
    } else if [AppleProfile.rootPayloadType, "com.apple.security.pkcs1", "com.apple.security.pem"]
      .contains(type), let found = payload["PayloadContent"]?.data.flatMap(Certificate.parse),
      !found.isEmpty
    {
      roots += found
    } else {
      notes.append("not carried over: a payload of type \(type.quoted).")
    }
  }

  /// The configuration, and what its reader should know. `caFile` is where the caller has
  /// written `roots`, if it has.
  package func configuration(caFile: String?) -> (document: JSON, notes: [String]) {
    var upstreams = upstreams
    var notes = notes
    // With pins alone, each pinned host is taken for a DoH server.
    for domain in domains where self.upstreams.isEmpty {
      guard let guessed = try? ImportedUpstream(Self.payload(forHost: domain.host)) else {
        continue
      }
      upstreams.append(guessed)
      notes.append(
        "no profile names a server, so \(guessed.url) is a guess. Check it, or remove it.")
    }
    let domainsByHost = Dictionary(grouping: domains, by: \.host)
    var unused = Set(domainsByHost.keys)
    for index in upstreams.indices {
      if let nearest = PinnedDomain.nearest(to: upstreams[index].url.host, in: domainsByHost) {
        upstreams[index].pins = nearest.pins
        upstreams[index].leafPins = nearest.leafPins
        unused.remove(nearest.host)
      }
      upstreams[index].caFile = caFile
    }
    var omissions = upstreams.flatMap(\.omissions)
    omissions += unused.sorted().map { "the pins of \($0): it is not one of the DNS servers." }
    omissions += (caFile == nil ? roots : []).map {
      "the root \"\($0.subject)\": give --ca-file to save it and trust it."
    }
    notes += omissions.map { "not carried over: " + $0 }
    if !upstreams.contains(where: \.coversEveryName) {
      notes.append(
        "every upstream has match_domains, so other names will be refused. Add one without, such "
          + "as quad9.")
    }
    return (["upstreams": upstreams], notes)
  }

  private static func payload(forHost host: String) -> PropertyList {
    let settings = PropertyList([
      "DNSProtocol": .string("HTTPS"), "ServerURL": .string("https://\(host)/dns-query"),
    ])
    return PropertyList(["DNSSettings": settings])
  }
}
