import Primitives

/// The keys `proxy`, `proxy_username` and `proxy_password_file`, at the top or of one upstream.
package struct ProxySettings: Hashable, Sendable {
  package enum Choice: Hashable, CustomStringConvertible, Sendable {
    case direct
    case server(WebAddress)

    /// Reads a proxy's URL, or nothing for no proxy. No message repeats the text, which may hold a
    /// password.
    package init(parsing text: String) throws(Failure) {
      guard !text.isEmpty else {
        self = .direct
        return
      }
      guard !text.contains("@") else {
        throw .usage(
          "a proxy's URL cannot hold a password. Use proxy_username and proxy_password_file.")
      }
      let forms = "Write socks5://HOST:PORT or http://HOST:PORT."
      guard var url = WebAddress(text), url.path.isEmpty || url.path == "/" else {
        throw .usage("this is not a proxy's URL, and pinion reads no PAC file. \(forms)")
      }
      url.path = ""
      // The h asks curl for what pinion always does: to leave names to the proxy.
      if url.scheme == "socks5h" { url.scheme = "socks5" }
      guard url.scheme == "socks5" || url.scheme == "http" else {
        throw .usage("\(url.scheme.quoted) is not a kind of proxy that pinion can use. \(forms)")
      }
      url.explicitPort = url.explicitPort ?? (url.scheme == "socks5" ? 1080 : 80)
      self = .server(url)
    }

    package var url: WebAddress? { if case .server(let url) = self { url } else { nil } }
    package var description: String { url?.origin ?? "" }
  }

  /// Nil leaves an upstream to the general proxy.
  package var choice: Choice?
  package var username: String?
  package var passwordFile: String?

  package init() {}

  /// The proxy that these keys name.
  package var server: ProxyServer? {
    choice?.url.map { ProxyServer(url: $0, username: username, passwordFile: passwordFile) }
  }

  /// `isGiven` says whether there is a proxy for a user name to belong to.
  func validate(isGiven: Bool) throws(InvalidSetting) {
    guard username != nil || passwordFile != nil else { return }
    let keys = [username == nil ? "proxy_password_file" : "proxy_username"]
    guard let username, passwordFile != nil else {
      throw InvalidSetting("give both proxy_username and proxy_password_file.", at: keys)
    }
    guard isGiven else {
      throw InvalidSetting("there is no proxy to sign in to. Set \"proxy\".", at: keys)
    }
    guard !username.contains(":"), username.utf8.count <= ProxyServer.credentialLimit else {
      throw InvalidSetting(
        "a user name has no colon, and at most \(ProxyServer.credentialLimit) bytes.", at: keys)
    }
  }
}

/// A SOCKS5 or HTTP proxy that connections go through.
package struct ProxyServer: Hashable, Sendable {
  /// SOCKS5 gives the user name's and the password's lengths one byte each (RFC 1929).
  package static let credentialLimit = 255

  package var url: WebAddress
  package var username: String?
  package var passwordFile: String?

  package var needsBootstrap: Bool { url.knownEndpoints.isEmpty }
}

extension Settings {
  /// The proxy for an upstream. The general password is sent only to the general proxy.
  package func proxy(for upstream: UpstreamSettings) -> ProxyServer? {
    guard upstream.transport.isEncrypted else { return nil }
    var own = upstream.proxy
    guard own.choice == nil else { return own.server }
    guard own.username != nil else { return proxy.server }
    own.choice = proxy.choice
    return own.server
  }

  /// The hosts that the bootstrap upstreams are asked for. A proxy finds its upstreams by itself.
  package var bootstrapHosts: [String] {
    let direct = upstreams.filter { $0.needsBootstrap && proxy(for: $0) == nil }
    return direct.map(\.url.host) + namedProxies.map(\.url.host)
  }

  func checkProxies() throws(InvalidSetting) {
    try proxy.validate(isGiven: proxy.server != nil)
    for (index, upstream) in upstreams.enumerated() {
      do { try upstream.proxy.validate(isGiven: proxy(for: upstream) != nil) } catch {
        throw InvalidSetting(error.message, at: ["upstreams", "\(index)"])
      }
      if upstream.transport.usesQUIC, proxy(for: upstream) != nil {
        throw InvalidSetting(
          "\(upstream.url.maskedOrigin) uses QUIC, which cannot go through a proxy. Use a tls:// or "
            + "https:// URL, or give this upstream proxy: \"\" to connect directly.",
          at: ["upstreams", "\(index)"])
      }
    }
    if let index = bootstrap.firstIndex(where: { $0.proxy.choice?.url != nil }) {
      throw InvalidSetting(
        "the bootstrap never uses a proxy. Remove the key.", at: ["bootstrap", "\(index)", "proxy"])
    }
  }

  var proxyWarnings: [String] {
    guard let named = namedProxies.first, bootstrap == UpstreamSettings.defaults else { return [] }
    return [
      "the proxy's host \(named.url.host) is looked up at the default bootstrap servers, which are "
        + "public and are reached without the proxy. Give the proxy's address, or set "
        + "\"bootstrap\" to a server that knows it."
    ]
  }

  private var namedProxies: [ProxyServer] {
    ([proxy.server] + upstreams.map(proxy(for:))).compactMap { $0 }.filter(\.needsBootstrap)
  }
}
