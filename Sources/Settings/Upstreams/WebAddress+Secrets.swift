import Primitives

extension WebAddress {
  /// An upstream's URL without the account that may be in its path, or in a NextDNS host name.
  package var withoutSecrets: WebAddress {
    var shown = self
    if !["", "/dns-query"].contains(path) { shown.path = "/***" }
    shown.host = host.withoutProfile
    return shown
  }

  /// How a message names an upstream.
  package var maskedOrigin: String { withoutSecrets.origin }

  /// What an upstream without a `name` is called in logs and metrics.
  var defaultName: String { host.withoutProfile }
}

extension String {
  /// A host name with `***` in place of a NextDNS profile, which is a key.
  package var withoutProfile: String {
    // NextDNS's own hosts, such as `ipv4-anycast.dns1.nextdns.io`.
    let label = prefix { $0 != "." }
    if label.hasSuffix("anycast") || label.hasSuffix("ultralow") { return self }
    let domains = [".dns.nextdns.io", ".dns1.nextdns.io", ".dns2.nextdns.io"]
    return domains.first(where: hasSuffix).map { "***" + $0 } ?? self
  }
}
