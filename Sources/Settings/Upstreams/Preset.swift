import Primitives

/// A public resolver that a configuration can name in one word.
package struct Preset: Hashable, Sendable {
  /// What `init(named:)` accepts. Each also has a DoT form, such as `quad9-dot`.
  package static let names = ["quad9", "cloudflare", "google", "adguard", "nextdns:PROFILE"]

  /// A year after the providers' CAs were last reviewed. From then on a binary that nobody has
  /// updated falls back to ordinary validation, instead of locking a household out.
  private static let pinsExpire = Timestamp(year: 2027, month: 12, day: 1)

  /// The provider, with `-dot` for DoT. Never a NextDNS profile, which should stay out of logs.
  package let name: String
  package let url: WebAddress
  package let addresses: [IPAddress]
  package let trust: TrustPolicy

  /// Reads `quad9`, `quad9-dot`, `nextdns:PROFILE` or `nextdns-dot:PROFILE`.
  package init?(named text: some StringProtocol) {
    let fields = text.fields(":")
    name = fields[0].lowercased()
    let isDoT = name.hasSuffix("-dot")
    let providerName = isDoT || name.hasSuffix("-doh") ? String(name.dropLast(4)) : name
    guard let provider = Provider(providerName, arguments: fields.dropFirst().map { String($0) })
    else { return nil }
    url =
      isDoT
      ? WebAddress(scheme: "tls", host: provider.dotHost)
      : WebAddress(scheme: "https", host: provider.dohHost, path: provider.path)
    addresses = provider.addresses.compactMap { IPAddress($0) }
    var trust = TrustPolicy()
    trust.pins = provider.operators.flatMap(\.pins)
    trust.pinsExpire = Self.pinsExpire
    self.trust = trust
  }
}

private struct Provider {
  var dohHost: String
  var dotHost: String
  var path = "/dns-query"
  var addresses: [String]
  /// Every CA operator that the provider is known to have used.
  var operators: [RootOperator]
}

extension Provider {
  init?(_ name: String, arguments: [String]) {
    switch (name, arguments.count) {
    case ("quad9", 0):
      self.init(
        dohHost: "dns.quad9.net", dotHost: "dns.quad9.net",
        addresses: ["9.9.9.9", "149.112.112.112", "2620:fe::fe", "2620:fe::9"],
        operators: [.digiCert])
    case ("cloudflare", 0):
      self.init(
        dohHost: "cloudflare-dns.com", dotHost: "one.one.one.one",
        addresses: ["1.1.1.1", "1.0.0.1", "2606:4700:4700::1111", "2606:4700:4700::1001"],
        operators: [.sslCom, .digiCert])
    case ("google", 0):
      self.init(
        dohHost: "dns.google", dotHost: "dns.google",
        addresses: ["8.8.8.8", "8.8.4.4", "2001:4860:4860::8888", "2001:4860:4860::8844"],
        operators: [.google])
    case ("adguard", 0):
      self.init(
        dohHost: "dns.adguard-dns.com", dotHost: "dns.adguard-dns.com",
        addresses: ["94.140.14.14", "94.140.15.15", "2a10:50c0::ad1:ff", "2a10:50c0::ad2:ff"],
        operators: [.sectigo])
    case ("nextdns", 1):
      let profile = arguments[0].lowercased()
      // The profile becomes one label of the DoT name.
      guard (1...63).contains(profile.utf8.count),
        profile.utf8.allSatisfy({ $0.isLetter || $0.isDigit })
      else { return nil }
      self.init(
        dohHost: "dns.nextdns.io", dotHost: "\(profile).dns.nextdns.io", path: "/\(profile)",
        addresses: ["45.90.28.0", "45.90.30.0", "2a07:a8c0::", "2a07:a8c1::"],
        operators: [.sectigo])
    default: return nil
    }
  }
}
