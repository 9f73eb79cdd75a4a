import DNSWire
import Forwarding
import Primitives
import Settings
import Trust

/// A way to one upstream through a proxy, with the proxy's password loaded.
package struct ProxyTunnel: Equatable, Sendable {

  package internal(set) var proxy: WebAddress
  package let passwordFile: String?
  var credentials: ProxyServer.Credentials?
  /// What the proxy is asked to connect to: the upstream's first address, or else its host.
  let host: String
  let port: UInt16

  package init(to upstream: UpstreamSettings, through server: ProxyServer) throws(Failure) {
    proxy = server.url
    passwordFile = server.passwordFile
    host = upstream.addresses.first?.address.description ?? upstream.url.host
    port = upstream.url.port
    credentials = try server.credentials()
  }

  package var authority: String { "\(IPAddress(host)?.bracketed ?? host):\(port)" }

  private var maskedAuthority: String {
    host == host.withoutProfile ? authority : "\(host.withoutProfile):\(port)"
  }
}

// Each way in which a proxy fails has a `reason` of its own.
extension ProxyTunnel {
  func unreachable(_ cause: String) -> UpstreamError {
    failure(
      "proxy_connect", "cannot connect to the proxy",
      "cannot be reached (\(cause)). Check that it runs there. pinion does not connect without it")
  }

  func refusal(_ cause: String) -> UpstreamError {
    failure(
      "proxy_refused", "the proxy did not connect to the upstream",
      "did not connect to \(maskedAuthority): \(cause)")
  }

  func authenticationFailure(_ problem: String) -> UpstreamError {
    failure("proxy_authentication", "the proxy did not let pinion sign in", problem)
  }

  var signInRefused: UpstreamError {
    authenticationFailure(
      credentials == nil
        ? "wants a password. Set proxy_username and proxy_password_file"
        : "refused the user name or the password. Check proxy_username and proxy_password_file")
  }

  var unknownScheme: UpstreamError {
    authenticationFailure(
      "wants a sign-in such as NTLM or Kerberos, and pinion has only Basic. Put a local proxy that "
        + "has it, such as cntlm or px, in between")
  }

  var nonsense: UpstreamError { protocolFailure("answered with something else than") }
  var hangUp: UpstreamError { protocolFailure("closed the connection without an answer in") }

  var silence: UpstreamError {
    var error = failure(
      "proxy_timeout", "the proxy did not answer in time",
      "did not open a tunnel to \(maskedAuthority) in time. If it is slow, raise \"timeout\". Otherwise check "
        + "its address, and whether it is socks5:// or http://")
    error.scope = .connection
    return error
  }

  private func protocolFailure(_ deed: String) -> UpstreamError {
    let spoken = proxy.scheme == "http" ? "HTTP" : "SOCKS5"
    return failure(
      "proxy_protocol", "the proxy does not speak the expected protocol",
      "\(deed) \(spoken). Check its port, and whether it is socks5:// or http://")
  }

  private func failure(_ reason: String, _ summary: StaticString, _ problem: String)
    -> UpstreamError
  {
    UpstreamError(
      reason, .upstream, summary, code: .noReachableAuthority,
      message: "the proxy \(proxy.origin) \(problem).")
  }
}
