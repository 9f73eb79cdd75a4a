import Primitives

extension WebAddress {
  /// An upstream's URL without the account that may be in its path, or in a NextDNS host name.
  package var withoutSecrets: WebAddress {
    var shown = self
    if mayHaveAccountInPath { shown.path = "/***" }
    shown.host = host.withoutProfile
    return shown
  }

  /// How a message names an upstream.
  package var maskedOrigin: String { withoutSecrets.origin }

  /// What an upstream without a `name` is called in logs and metrics. With the account in the path,
  /// a host such as `anycast.dns.nextdns.io` holds no secret.
  var defaultName: String { mayHaveAccountInPath ? host : host.withoutProfile }

  private var mayHaveAccountInPath: Bool { !["", "/dns-query"].contains(path) }
}

extension String {
  /// A host name with `***` in place of a NextDNS profile, which is a key.
  package var withoutProfile: String {
    let domains = [".dns.nextdns.io", ".dns1.nextdns.io", ".dns2.nextdns.io"]
    return domains.first(where: hasSuffix).map { "***" + $0 } ?? self
  }
}
