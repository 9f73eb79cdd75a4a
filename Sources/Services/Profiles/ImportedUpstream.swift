import Primitives
import PropertyLists
import Settings

/// One DNS payload of a profile, as an item of `upstreams`.
struct ImportedUpstream: JSONConvertible {
  private static let carried = [
    "DNSProtocol", "ServerURL", "ServerName", "ServerAddresses", "SupplementalMatchDomains",
  ]

  private static let advice = [
    "OnDemandRules": "pinion uses it on every network, unless you give it \"when\"",
    "ProhibitDisablement": "it applies to Apple's devices only",
    "PayloadCertificateUUID": "export the identity as PKCS#12, and name it in client_identity",
    "AllowFailover": "pinion never falls back to the network's resolver",
  ]

  let url: WebAddress
  private let addresses: [IPAddress]
  private let matchDomains: [String]
  var caFile: String?
  var pins: [Pin] = []
  var leafPins: [Pin] = []
  /// What the payload says that pinion cannot.
  private(set) var omissions: [String] = []

  init(_ payload: PropertyList) throws(Failure) {
    guard let settings = payload["DNSSettings"] else {
      throw .usage("a DNS payload has no DNSSettings.")
    }
    addresses = try (settings["ServerAddresses"]?.items ?? []).map { item throws(Failure) in
      guard let address = IPAddress(item.string?.trimmed ?? "") else {
        throw .usage("ServerAddresses: \((item.string ?? "").quoted) is not an IP address.")
      }
      return address
    }
    // A domain that is dropped could widen the upstream to every name, so a bad one is an error.
    matchDomains = try (settings["SupplementalMatchDomains"]?.items ?? []).map {
      item throws(Failure) in
      guard let text = item.string?.trimmed, let domain = text.isEmpty ? "" : matchDomain(text)
      else {
        throw .usage(
          "SupplementalMatchDomains: \((item.string ?? "").quoted) is not a domain name.")
      }
      return domain
    }
    url = try Self.url(in: settings, firstAddress: addresses.first)
    let outer = payload.members.filter {
      Self.advice[$0.key] != nil || ($0.key != "DNSSettings" && !$0.key.hasPrefix("Payload"))
    }
    for member in outer + settings.members.filter({ !Self.carried.contains($0.key) })
    where member.value != .boolean(false) && member.value != .array([]) {
      let reason = Self.advice[member.key] ?? "pinion has no such setting"
      omissions.append("\(member.key.printable), of \(url.host): \(reason).")
    }
  }

  var coversEveryName: Bool { matchDomains.isEmpty || matchDomains.contains("") }

  var json: JSON {
    let all: JSON = [
      "url": url.description, "addresses": addresses, "match_domains": matchDomains,
      "ca_file": caFile, "trust_system_roots": caFile.map { _ in true }, "pins": pins,
      "leaf_pins": leafPins,
    ]
    return .object((all.members ?? []).filter { $0.value != .array([]) })
  }

  private static func url(in settings: PropertyList, firstAddress: IPAddress?) throws(Failure)
    -> WebAddress
  {
    let text: String
    switch settings["DNSProtocol"]?.string?.uppercased() {
    case "HTTPS":
      guard let url = settings["ServerURL"]?.string?.trimmed, url.lowercased().hasPrefix("https://")
      else { throw .usage("a payload for HTTPS has no ServerURL that starts with https://.") }
      text = url
    case "TLS":
      guard let host = settings["ServerName"]?.string?.trimmed ?? firstAddress?.bracketed else {
        throw .usage("a payload for TLS has no ServerName.")
      }
      text = "tls://\(IPAddress(host)?.bracketed ?? host)"
    default: throw .usage("a DNS payload's DNSProtocol is neither HTTPS nor TLS.")
    }
    return try UpstreamSettings(presetOrURL: text).url
  }
}
