import HTTP
import Primitives
import Settings

/// Who made a request and how, seen through the proxies in `admin.trusted_proxies`.
struct Caller {
  let address: IPAddress
  /// Whether the caller's own connection is encrypted, up to pinion or up to a trusted proxy.
  let usesHTTPS: Bool
  /// Such as "Firefox on Android", for the list of sessions.
  var browser: String { Self.browser(userAgent: userAgent) }

  private let userAgent: String

  init(of request: HTTPRequest, from peer: Peer, _ settings: AdminSettings) throws(HTTPRefusal) {
    func isProxy(_ address: IPAddress) -> Bool {
      settings.trustedProxies.contains { $0.contains(address) }
    }
    address = try request.client(connectedFrom: peer, isProxy: isProxy).address
    // The first is the browser's. Forging it changes only the forger's own cookie.
    let scheme = request.headers["x-forwarded-proto"]?.fields(",").first?.trimmed.lowercased()
    usesHTTPS = settings.tls != nil || (isProxy(peer.address) && scheme == "https")
    userAgent = request.headers["user-agent"] ?? ""
  }

  /// Browsers also name those that they descend from, so the tables begin with the descendants.
  static func browser(userAgent: String) -> String {
    let words = userAgent.split { !$0.isLetter }
    func first(of table: KeyValuePairs<Substring, String>) -> String? {
      table.first { words.contains($0.key) }?.value
    }
    let program = first(of: [
      "Edg": "Edge", "EdgA": "Edge", "EdgiOS": "Edge", "OPR": "Opera",
      "SamsungBrowser": "Samsung Internet", "Firefox": "Firefox", "FxiOS": "Firefox",
      "CriOS": "Chrome", "Chrome": "Chrome", "Safari": "Safari",
    ])
    let system = first(of: [
      "iPhone": "iPhone", "iPad": "iPad", "Android": "Android", "CrOS": "ChromeOS",
      "Windows": "Windows", "Macintosh": "Mac", "Linux": "Linux",
    ])
    guard let program else { return String(userAgent.printable.unicodeScalars.prefix(60)) }
    return program + (system.map { " on \($0)" } ?? "")
  }
}
