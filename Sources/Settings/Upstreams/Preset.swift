import Primitives

/// A public resolver that a configuration can name in one word.
package struct Preset: Hashable, Sendable {
  /// What `init(named:)` accepts. Each also has other forms, such as `quad9-dot`.
  package static let names = Provider.all.flatMap(\.presetNames) + ["nextdns:PROFILE"]

  /// Every preset that needs no account, in each form that its provider serves.
  package static var all: [Preset] {
    Provider.all.flatMap(\.presetNames).flatMap { name in
      Form.allCases.compactMap { Preset(named: name + $0.suffix) }
    }
  }

  /// A year after the providers' CAs were last reviewed. From then on a binary that nobody has
  /// updated falls back to ordinary validation, instead of locking a household out.
  private static let pinsExpire = Timestamp(year: 2027, month: 12, day: 1)

  /// The preset's name, with its form's suffix. Never a NextDNS profile, which should stay out of logs.
  package let name: String
  package let url: WebAddress
  package let addresses: [IPAddress]
  package let trust: TrustPolicy

  /// Reads `quad9`, `cloudflare-family-dot`, `nextdns:PROFILE`, `nextdns-doq:PROFILE` and so on.
  package init?(named text: some StringProtocol) {
    let fields = text.fields(":")
    name = fields[0].lowercased()
    let (baseName, form) = Form.split(name)
    let arguments = fields.dropFirst().map { String($0) }
    guard let provider = Provider.offering(baseName, arguments: arguments),
      let resolver = provider.resolver(named: baseName), form != .doq || provider.servesDoQ
    else { return nil }
    url = resolver.url(for: form)
    addresses = resolver.addresses.compactMap { IPAddress($0) }
    var trust = TrustPolicy()
    trust.pins = provider.operators.flatMap(\.pins)
    trust.pinsExpire = Self.pinsExpire
    self.trust = trust
  }

  /// The preset for the service at a URL, which may give a host name or an address. It has the
  /// form of the URL's scheme, and for clear text is DoH.
  package init?(serving url: WebAddress) {
    guard url.port == WebAddress(scheme: url.scheme, host: url.host).port else { return nil }
    let suffix = Form.allCases.first { $0.scheme == url.scheme }?.suffix ?? ""
    if let profile = url.nextDNSProfile {
      self.init(named: "nextdns\(suffix):\(profile)")
      return
    }
    guard let resolver = Provider.all.flatMap(\.resolvers).first(where: { $0.serves(url) }) else {
      return nil
    }
    self.init(named: resolver.name + suffix)
  }

  /// As a configuration names it, with a NextDNS profile.
  package var spelling: String { name + (url.nextDNSProfile.map { ":\($0)" } ?? "") }
}

/// A preset's transport. The raw value ends its name.
private enum Form: String, CaseIterable {
  case doh, dot, doq, h3

  var suffix: String { self == .doh ? "" : "-\(rawValue)" }

  var scheme: String {
    switch self {
    case .doh: "https"
    case .dot: "tls"
    case .doq: "quic"
    case .h3: "h3"
    }
  }

  static func split(_ name: String) -> (baseName: String, form: Form) {
    let words = name.fields("-")
    guard let form = words.last.flatMap({ Form(rawValue: String($0)) }) else { return (name, .doh) }
    return (words.dropLast().joined(separator: "-"), form)
  }
}

extension WebAddress {
  fileprivate var nextDNSProfile: Substring? {
    let domain = "dns.nextdns.io"
    if host.hasSuffix("." + domain) { return host.dropLast(domain.count + 1) }
    return host == domain && path != "/dns-query" ? path.dropFirst() : nil
  }
}

/// One of a provider's services. They differ in what they filter.
private struct PublicResolver {
  var name: String
  var host: String
  /// The name for DoT and DoQ, where it is not `host`.
  var dotHost: String?
  var path = "/dns-query"
  var addresses: [String]
  /// Other host names of the same service.
  var aliases: [String] = []

  func serves(_ url: WebAddress) -> Bool {
    guard ["", "/", path].contains(url.path) else { return false }
    if let address = url.address { return addresses.contains { IPAddress($0) == address } }
    return url.host == host || url.host == dotHost || aliases.contains(url.host)
  }

  func url(for form: Form) -> WebAddress {
    switch form {
    case .doh, .h3: WebAddress(scheme: form.scheme, host: host, path: path)
    case .dot, .doq: WebAddress(scheme: form.scheme, host: dotHost ?? host)
    }
  }
}

/// An organisation that runs public resolvers, all of which get the same pins.
private struct Provider {
  /// Every CA operator that the provider is known to have used.
  var operators: [RootOperator]
  /// Every provider serves the other forms.
  var servesDoQ = false
  var resolvers: [PublicResolver]

  var presetNames: [String] { resolvers.map(\.name) }

  func resolver(named name: String) -> PublicResolver? {
    resolvers.first { $0.name == name }
  }

  /// The provider of a preset. The arguments are what follows a colon; only NextDNS takes one.
  static func offering(_ name: String, arguments: [String]) -> Provider? {
    switch (name, arguments.count) {
    case ("nextdns", 1): nextDNS(profile: arguments[0].lowercased())
    case (_, 0): all.first { $0.presetNames.contains(name) }
    default: nil
    }
  }
}

extension Provider {
  /// The providers that need no account.
  static let all = [quad9, cloudflare, google, adGuard]

  private static let quad9 = Provider(
    operators: [.digiCert], servesDoQ: true,
    resolvers: [
      PublicResolver(
        name: "quad9", host: "dns.quad9.net",
        addresses: ["9.9.9.9", "149.112.112.112", "2620:fe::fe", "2620:fe::9"],
        aliases: ["dns9.quad9.net"]),
      PublicResolver(
        name: "quad9-unfiltered", host: "dns10.quad9.net",
        addresses: ["9.9.9.10", "149.112.112.10", "2620:fe::10", "2620:fe::fe:10"]),
    ])

  private static let cloudflare = Provider(
    operators: [.sslCom, .digiCert],
    resolvers: [
      PublicResolver(
        name: "cloudflare", host: "cloudflare-dns.com", dotHost: "one.one.one.one",
        addresses: ["1.1.1.1", "1.0.0.1", "2606:4700:4700::1111", "2606:4700:4700::1001"],
        aliases: ["dns.cloudflare.com", "1dot1dot1dot1.cloudflare-dns.com"]),
      PublicResolver(
        name: "cloudflare-security", host: "security.cloudflare-dns.com",
        addresses: ["1.1.1.2", "1.0.0.2", "2606:4700:4700::1112", "2606:4700:4700::1002"]),
      PublicResolver(
        name: "cloudflare-family", host: "family.cloudflare-dns.com",
        addresses: ["1.1.1.3", "1.0.0.3", "2606:4700:4700::1113", "2606:4700:4700::1003"]),
    ])

  private static let google = Provider(
    operators: [.google],
    resolvers: [
      PublicResolver(
        name: "google", host: "dns.google",
        addresses: ["8.8.8.8", "8.8.4.4", "2001:4860:4860::8888", "2001:4860:4860::8844"],
        aliases: ["dns.google.com"])
    ])

  private static let adGuard = Provider(
    operators: [.sectigo], servesDoQ: true,
    resolvers: [
      PublicResolver(
        name: "adguard", host: "dns.adguard-dns.com",
        addresses: ["94.140.14.14", "94.140.15.15", "2a10:50c0::ad1:ff", "2a10:50c0::ad2:ff"],
        aliases: ["dns.adguard.com"]),
      PublicResolver(
        name: "adguard-family", host: "family.adguard-dns.com",
        addresses: ["94.140.14.15", "94.140.15.16", "2a10:50c0::bad1:ff", "2a10:50c0::bad2:ff"],
        aliases: ["dns-family.adguard.com"]),
      PublicResolver(
        name: "adguard-unfiltered", host: "unfiltered.adguard-dns.com",
        addresses: ["94.140.14.140", "94.140.14.141", "2a10:50c0::1:ff", "2a10:50c0::2:ff"],
        aliases: ["dns-unfiltered.adguard.com"]),
    ])

  private static func nextDNS(profile: String) -> Provider? {
    // The profile becomes one label of the DoT name.
    guard (1...63).contains(profile.utf8.count),
      profile.utf8.allSatisfy({ $0.isLetter || $0.isDigit })
    else { return nil }
    let resolver = PublicResolver(
      name: "nextdns", host: "dns.nextdns.io", dotHost: "\(profile).dns.nextdns.io",
      path: "/\(profile)", addresses: ["45.90.28.0", "45.90.30.0", "2a07:a8c0::", "2a07:a8c1::"])
    return Provider(operators: [.sectigo], servesDoQ: true, resolvers: [resolver])
  }
}
