import DNSWire
import HTTP
import Platform
import Primitives
import Settings

/// Tells pinion's own pages from other sites', for which a browser would also send its cookie and
/// lend its address.
struct BrowserCheck {
  let settings: Settings

  /// Against DNS rebinding: the address bar must show a name that is known to be pinion's.
  func requireOwnHost(_ request: HTTPRequest) throws(HTTPRefusal) {
    try requireOwn(host: request.headers["host"]?.lowercased().hostAndPort?.host ?? "")
  }

  /// Against forged requests as well: a change needs a header that no other origin can set.
  func requireDashboard(_ request: HTTPRequest) throws(HTTPRefusal) {
    try requireOwnHost(request)
    let isOwnPage = ["same-origin", "none"].contains(request.headers["sec-fetch-site"] ?? "none")
    guard isOwnPage, request.method == "GET" || request.headers["x-pinion-dashboard"] != nil else {
      throw HTTPRefusal(403, "this request does not come from the dashboard")
    }
  }

  /// `host` is in lower case.
  func requireOwn(host: String) throws(HTTPRefusal) {
    guard ZonedAddress(host) != nil || isOwnName(host.hasSuffix(".") ? "\(host.dropLast())" : host)
    else {
      throw HTTPRefusal(
        403,
        "pinion does not know itself as \(host.quoted). Use its address, or add this name to admin.hosts."
      )
    }
  }

  private func isOwnName(_ host: String) -> Bool {
    guard !host.isEmpty else { return false }
    if (settings.admin.hosts + Self.ownNames).contains(host) || host == settings.encrypted?.name {
      return true
    }
    guard let name = Name(host), name.description == host else { return false }
    return settings.records.contains { !$0.isWildcard && $0.owner.name == name }
  }

  /// Names that no site on the internet can have.
  private static var ownNames: [String] {
    let name = Environment.hostName.lowercased().prefix { $0 != "." }
    return ["localhost"]
      + (name.isEmpty ? [] : ["", ".local", ".lan", ".home.arpa"].map { name + $0 })
  }
}
