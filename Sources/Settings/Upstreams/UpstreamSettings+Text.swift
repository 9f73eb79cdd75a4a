import Primitives

extension UpstreamSettings {
  static let defaults = ["quad9", "cloudflare"].compactMap { try? Self(presetOrURL: $0) }

  /// Reads a preset's name, a DNS stamp or a URL. `tls://IP#NAME`, as systemd-resolved and
  /// unbound write it, connects to the address and expects the name.
  package init(presetOrURL text: String) throws(Failure) {
    if let preset = Preset(named: text) {
      self.init(preset)
      return
    }
    if text.lowercased().hasPrefix(DNSStamp.prefix) {
      let stamp = try DNSStamp(text)
      try self.init(presetOrURL: stamp.url.description)
      addresses = stamp.addresses
      spelling.hasStampHashes = stamp.hasHashes
      return
    }
    if text.lowercased() == WebAddress.network.scheme {
      self.init(name: WebAddress.network.scheme, url: .network)
      return
    }
    // A DoH URI template (RFC 8484 §3) only adds the parameter of a GET.
    let parts = (text.hasSuffix("{?dns}") ? String(text.dropLast(6)) : text).fields("#")
    guard var url = WebAddress(parts[0]), parts.count <= 2 else { throw Self.notAnUpstream(text) }
    try url.prepareAsUpstream()
    var addresses: [ZonedAddress] = []
    if parts.count == 2 {
      guard let address = url.zonedAddress, url.isEncrypted,
        let host = WebAddress("tls://\(parts[1])")?.host, host == parts[1].lowercased()
      else {
        throw .usage("a # can only join an address to its name: tls://9.9.9.9#dns.quad9.net.")
      }
      addresses = [address]
      url.host = host
      url.zone = nil
    }
    self.init(name: url.defaultName, url: url)
    self.addresses = addresses
  }

  package var needsBootstrap: Bool { knownAddresses.isEmpty && !usesNetworkResolver }

  var stampWarning: String? {
    guard spelling.hasStampHashes, trust.pins.isEmpty, trust.leafPins.isEmpty else { return nil }
    return "upstream \(name): the certificate hashes in its stamp do not become pins, so any valid "
      + "certificate for its name is accepted. Add \"pins\", from \"pinion pins URL\"."
  }

  private static func notAnUpstream(_ text: String) -> Failure {
    // The text is not repeated, since it holds a profile.
    if text.lowercased().includes("nextdns"), text.contains(":") || text.contains(".") {
      return .usage(
        "that is not a form of NextDNS. Write nextdns:PROFILE, or nextdns-dot:PROFILE for DoT.")
    }
    if let endpoint = Endpoint(text, defaultPort: 53) {
      return .usage(
        "\(text.quoted) does not say how to connect. Write tls://\(endpoint.host.bracketed) to "
          + "encrypt, or udp://\(endpoint) for clear text.")
    }
    if let url = WebAddress("udp://\(text)"), url.explicitPort != nil, url.path.isEmpty {
      return .usage(
        "\(text.quoted) does not say how to connect. Write tls://\(url.host) to encrypt, or "
          + "\(url) for clear text.")
    }
    if text.contains("@") {
      return .usage(
        "an upstream's URL cannot hold an @. Write tls://ADDRESS:PORT#NAME, without a password.")
    }
    if text.lowercased().hasSuffix("-doq"), let other = Preset(named: text.dropLast(4) + "-h3") {
      return .usage("that provider does not serve DoQ. For QUIC, use \(other.name).")
    }
    let hint =
      text.contains("/") || text.contains(".")
      ? nil : (Preset.names + Preset.all.map(\.name) + ["network"]).suggestion(for: text)
    return .usage(
      "\(text.quoted) is neither a preset nor a URL."
        + (hint ?? " Use \(Preset.names.alternatives), or a URL such as tls://dns.example or "
          + "https://dns.example/dns-query."))
  }
}

extension WebAddress {
  fileprivate var isEncrypted: Bool {
    UpstreamSettings.Transport(rawValue: scheme)?.isEncrypted == true
  }

  fileprivate mutating func prepareAsUpstream() throws(Failure) {
    if path == "/" { path = "" }
    switch scheme {
    case "https", "h3":
      if path.isEmpty { path = "/dns-query" }
    case "tls", "quic", "udp", "tcp":
      guard path.isEmpty else {
        throw .usage("\(maskedOrigin) cannot have a path. Remove it, or use https:// or h3://.")
      }
      // A slip such as 192.168.1 would otherwise be looked up as a name.
      guard address != nil || !host.utf8.allSatisfy({ $0.isDigit || $0 == UInt8(ascii: ".") })
      else {
        throw .usage("\(origin) has neither an IP address nor a host name. Check its numbers.")
      }
    case "http": throw .usage("\(maskedOrigin) would send queries in clear text. Use https://.")
    default:
      throw .usage(
        "\(scheme.quoted) is not a protocol that pinion speaks. "
          + "Use https://, tls://, quic://, h3://, udp:// or tcp://.")
    }
  }
}
