import Curl
import Primitives
import Settings
import Trust

/// Fetches one document over HTTP or HTTPS. It blocks, so it belongs on a thread of its own.
package struct Download: Sendable {
  /// Gives a host's addresses. The system's resolver is never asked, because it may be pinion.
  package typealias Resolve = @Sendable (String) -> [IPAddress]

  /// What lets a server answer that nothing has changed (RFC 9110 §13.1).
  package struct Validators: Equatable, Sendable {
    package var entityTag: String?
    package var lastModified: String?

    /// Drops a value that is not safe to send back in a header.
    package init(entityTag: String? = nil, lastModified: String? = nil) {
      func safe(_ text: String) -> String? {
        (1...256).contains(text.utf8.count) && text.utf8.allSatisfy { (0x20..<0x7F).contains($0) }
          ? text : nil
      }
      self.entityTag = entityTag.flatMap(safe)
      self.lastModified = lastModified.flatMap(safe)
    }
  }

  package enum Outcome: Equatable, Sendable {
    case fetched(Validators)
    case unchanged
  }

  private static let redirectLimit = 10

  package var url: WebAddress
  /// The most bytes that the body may have.
  package var limit: Int
  package var validators: Validators
  /// Invites gzip, which the receiver must then recognise and unpack.
  package var acceptsGzip = false
  /// Refuses link-local servers, also behind a name or a redirect.
  package var avoidsLinkLocal = false
  /// `user:password`, which only the URL's own server gets.
  package var credentials: [UInt8]?
  /// What to do if the server asks for a password and there is none.
  package var signInAdvice = "Use an address that needs none"
  private let proxy: ProxyServer?
  private let resolve: Resolve

  package init(
    url: WebAddress, limit: Int, validators: Validators = Validators(), through proxy: ProxyServer?,
    resolve: @escaping Resolve
  ) {
    self.url = url
    self.limit = limit
    self.validators = validators
    self.proxy = proxy
    self.resolve = resolve
  }

  /// After a failure, what `receive` got is incomplete. Messages never show a URL's path.
  package func run(into receive: @escaping (Span<UInt8>) throws(Failure) -> Void) throws(Failure)
    -> Outcome
  {
    var location = url
    for _ in 0...Self.redirectLimit {
      if avoidsLinkLocal, location.mayBeLinkLocal { throw Self.linkLocal(location) }
      let addresses = try addresses(ofFirstHopTo: location)
      // A proxy finds the host by itself, and so this can only go by what the upstreams say of it.
      if avoidsLinkLocal,
        (proxy == nil ? addresses : resolve(location.host)).contains(where: \.isLinkLocal)
      {
        throw Self.linkLocal(location)
      }
      let trust =
        location.scheme == "https"
        ? try TrustContext(host: location.host, policy: TrustPolicy()) : nil
      let tls = trust.map(Verifier.init).map { verifier in
        CurlDownload.TLS(
          makeHandshake: verifier.makeHandshake, explainFailure: { verifier.takeFailure()?.message }
        )
      }
      let reply = try CurlDownload(
        location, limit: limit, tls: tls, proxy: try loadProxy(), receive: receive
      )
      .run(addresses: addresses, headers: headers(for: location))
      switch reply.status {
      case 200:
        return .fetched(Validators(entityTag: reply.entityTag, lastModified: reply.lastModified))
      case 304 where validators != Validators(): return .unchanged
      case 301, 302, 303, 307, 308: location = try Self.follow(reply.redirect, from: location)
      case 401: throw refusal(by: location)
      default: throw Failure("\(location.origin) answered with HTTP status \(reply.status)")
      }
    }
    throw Failure("\(url.origin) redirects more than \(Self.redirectLimit) times")
  }

  /// The whole of a small document.
  package func bytes() throws(Failure) -> [UInt8] {
    var body: [UInt8] = []
    _ = try run { body += Array($0) }
    return body
  }

  private func addresses(ofFirstHopTo location: WebAddress) throws(Failure) -> [IPAddress] {
    let known = proxy?.url.knownEndpoints.map(\.address) ?? [location.address].compactMap { $0 }
    let host = proxy?.url.host ?? location.host
    let addresses = known.isEmpty ? resolve(host) : known
    guard !addresses.isEmpty else { throw Failure("cannot find the address of \(host)") }
    return addresses
  }

  private func loadProxy() throws(Failure) -> CurlDownload.Proxy? {
    guard let proxy else { return nil }
    let credentials = try proxy.credentials().map { ($0.username, $0.password) }
    return CurlDownload.Proxy(url: proxy.url, credentials: credentials)
  }

  private static func linkLocal(_ location: WebAddress) -> Failure {
    Failure(
      "\(location.origin) may be a link-local address, which only the configuration file can name")
  }

  /// Whether `location` is on the URL's own server. That includes the usual move up to HTTPS.
  private func isOwnServer(_ location: WebAddress) -> Bool {
    guard location.host == url.host, location.zone == url.zone else { return false }
    if location.scheme == url.scheme { return location.port == url.port }
    return url.port == 80 && location.scheme == "https" && location.port == 443
  }

  private func refusal(by location: WebAddress) -> Failure {
    let problem =
      if credentials == nil {
        "asks for a password (HTTP status 401). \(signInAdvice)"
      } else if isOwnServer(location) {
        "refused the user name or the password (HTTP status 401). Check both"
      } else {
        "asks for a password (HTTP status 401), which does not follow a redirect to another server. "
          + "If you trust that server, give its URL instead"
      }
    return Failure("\(location.origin) \(problem)")
  }

  private func headers(for location: WebAddress) -> [String] {
    let credentials = isOwnServer(location) ? credentials : nil
    return [
      credentials.map { "Authorization: Basic \(Base64.encode($0))" },
      validators.entityTag.map { "If-None-Match: \($0)" },
      validators.lastModified.map { "If-Modified-Since: \($0)" },
      acceptsGzip ? "Accept-Encoding: gzip" : nil,
    ].compactMap { $0 }
  }

  private static func follow(_ redirect: String?, from location: WebAddress) throws(Failure)
    -> WebAddress
  {
    guard let next = redirect.flatMap({ WebAddress($0) }), ["http", "https"].contains(next.scheme)
    else { throw Failure("\(location.origin) redirects to something that is not a web address") }
    guard next.scheme == "https" || location.scheme == "http" else {
      throw Failure("\(location.origin) redirects from HTTPS down to HTTP, which is not followed")
    }
    return next
  }
}
