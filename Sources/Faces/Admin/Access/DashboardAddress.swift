import Primitives
import Settings

/// Where a browser finds the dashboard.
struct DashboardAddress {
  /// Ends in a slash.
  let url: String
  /// In lower case, and without brackets.
  let host: String

  /// Whether only this host can open it.
  var isLoopback: Bool { host == "localhost" || IPAddress(host)?.isLoopback == true }

  /// Reads an address that a person or a browser gave, such as `https://dns.home.example/pinion`.
  init?(_ text: String) {
    guard text.utf8.count <= 512, let address = WebAddress(text),
      ["http", "https"].contains(address.scheme), !address.path.contains("?")
    else { return nil }
    url = address.description + (address.path.hasSuffix("/") ? "" : "/")
    host = address.host
  }

  /// The listener's address that a phone is likeliest to reach, or else its loopback one.
  init?(_ settings: AdminSettings, hostAddresses: [IPAddress]) {
    let bound = settings.listen.flatMap { endpoint in
      guard endpoint.address.isUnspecified else { return [endpoint] }
      return hostAddresses.filter { $0.isVersion4 == endpoint.address.isVersion4 }
        .map { Endpoint($0, port: endpoint.port) }
    }
    // No browser takes the zone that a link-local address needs.
    let remote = bound.filter { !$0.address.isLoopback && !$0.address.needsZone }
    let best = remote.first(where: \.address.isVersion4) ?? remote.first
    guard let endpoint = best ?? settings.listen.first?.reachable else { return nil }
    if settings.tls == nil {
      self.init("http://\(endpoint)")
    } else if best != nil, let name = settings.hosts.first {
      // A certificate is seldom for an address.
      self.init("https://\(name):\(endpoint.port)")
    } else {
      self.init("https://\(endpoint)")
    }
  }
}
