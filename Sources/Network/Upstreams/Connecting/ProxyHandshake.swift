import Forwarding
import Primitives
import Settings
import Trust

/// Asks a proxy for a tunnel, by SOCKS5 (RFC 1928, RFC 1929) or by CONNECT (RFC 9110 §9.3.6). It does
/// no I/O.
package struct ProxyHandshake {
  package enum Step: Equatable {
    case send([UInt8])
    case wait
    case established
  }

  private enum Awaited { case method, signIn, reply, response }

  /// For the head of an HTTP response. No SOCKS5 reply comes near it.
  static let inputLimit = 16 << 10

  private let tunnel: ProxyTunnel
  private var awaited: Awaited
  private var input: [UInt8] = []

  package init(_ tunnel: ProxyTunnel) {
    self.tunnel = tunnel
    awaited = tunnel.proxy.scheme == "http" ? .response : .method
  }

  /// What to send first.
  package var opening: [UInt8] {
    guard tunnel.proxy.scheme == "http" else {
      // With a password, that is the only method offered: Tor keeps circuits apart by it, and some
      // proxies take the first method that they know.
      return [5, 1, tunnel.credentials == nil ? 0 : 2]
    }
    var lines = ["CONNECT \(tunnel.authority) HTTP/1.1", "Host: \(tunnel.authority)"]
    if let credentials = tunnel.credentials {
      let pair = Array("\(credentials.username):\(credentials.password)".utf8)
      lines.append("Proxy-Authorization: Basic \(Base64.encode(pair))")
    }
    return Array((lines + ["", ""]).joined(separator: "\r\n").utf8)
  }

  /// Takes what has arrived, in pieces of any size.
  package mutating func receive(_ bytes: [UInt8]) throws(UpstreamError) -> Step {
    input += bytes
    let step =
      switch awaited {
      case .method: try readMethod()
      case .signIn: try readSignIn()
      case .reply: try readReply()
      case .response: try readResponse()
      }
    guard step != .wait else { return step }
    // Neither a proxy nor a TLS server speaks out of turn.
    guard input.isEmpty else { throw tunnel.nonsense }
    return step
  }

  // MARK: SOCKS5

  private mutating func readMethod() throws(UpstreamError) -> Step {
    guard input.first ?? 5 == 5 else { throw tunnel.nonsense }
    guard let reply = take(2) else { return .wait }
    switch (reply[1], tunnel.credentials) {
    case (0, _): return request()
    case (2, let credentials?):
      awaited = .signIn
      return .send([1] + counted(credentials.username) + counted(credentials.password))
    case (0xFF, .some):
      throw tunnel.authenticationFailure(
        "takes no password. Remove proxy_username, unless it wants Kerberos, which pinion lacks")
    case (2, nil), (0xFF, nil): throw tunnel.signInRefused
    default: throw tunnel.nonsense
    }
  }

  private mutating func readSignIn() throws(UpstreamError) -> Step {
    guard let reply = take(2) else { return .wait }
    guard reply[1] == 0 else { throw tunnel.signInRefused }
    return request()
  }

  private mutating func request() -> Step {
    awaited = .reply
    let destination =
      IPAddress(tunnel.host).map { [$0.isVersion4 ? 1 : 4] + $0.bytes } ?? [3]
      + counted(tunnel.host)
    return .send([5, 1, 0] + destination + [UInt8(tunnel.port >> 8), UInt8(tunnel.port & 0xFF)])
  }

  private mutating func readReply() throws(UpstreamError) -> Step {
    guard input.first ?? 5 == 5 else { throw tunnel.nonsense }
    guard input.count >= 2 else { return .wait }
    guard input[1] == 0 else { throw tunnel.refusal(Self.cause(ofReply: input[1])) }
    guard input.count >= 5 else { return .wait }
    let addressLength =
      switch input[3] {
      case 1: 4
      case 3: 1 + Int(input[4])
      case 4: 16
      default: throw tunnel.nonsense
      }
    return take(4 + addressLength + 2) == nil ? .wait : .established
  }

  private static func cause(ofReply code: UInt8) -> String {
    switch code {
    case 2: "its rules do not allow that"
    case 3: "the network is unreachable"
    case 4: "the host is unknown or unreachable"
    case 5: "the connection was refused"
    case 6: "that took too long"
    case 8: "it does not take that kind of address"
    default: "SOCKS error \(code)"
    }
  }

  private func counted(_ text: String) -> [UInt8] {
    let bytes = text.utf8.prefix(255)
    return [UInt8(bytes.count)] + bytes
  }

  private mutating func take(_ count: Int) -> [UInt8]? {
    guard input.count >= count else { return nil }
    defer { input.removeFirst(count) }
    return Array(input.prefix(count))
  }

  // MARK: CONNECT

  private mutating func readResponse() throws(UpstreamError) -> Step {
    guard zip(input, "HTTP/1.".utf8).allSatisfy(==) else { throw tunnel.nonsense }
    guard let length = headLength, let head = take(length) else {
      guard input.count < Self.inputLimit else { throw tunnel.nonsense }
      return .wait
    }
    let text = String(decoding: head, as: UTF8.self)
    let words = text.split(maxSplits: 2, whereSeparator: \.isWhitespace)
    switch words.dropFirst().first.flatMap({ UInt16($0) }) ?? 0 {
    case 100..<200: return try readResponse()
    case 200..<300: return .established
    case 407: throw Self.offersOnlyOtherSchemes(text) ? tunnel.unknownScheme : tunnel.signInRefused
    case 401: throw tunnel.signInRefused
    case let status where (300..<600).contains(status):
      let hint =
        status == 403 && tunnel.port != 443 ? ". Many allow only port 443, so only DoH" : ""
      throw tunnel.refusal("HTTP status \(status)\(hint)")
    default: throw tunnel.nonsense
    }
  }

  /// Up to the end of the first empty line.
  private var headLength: Int? {
    let lineFeed = UInt8(ascii: "\n")
    var isLineEmpty = false
    for (offset, byte) in input.prefix(Self.inputLimit).enumerated()
    where byte != UInt8(ascii: "\r") {
      if byte == lineFeed, isLineEmpty { return offset + 1 }
      isLineEmpty = byte == lineFeed
    }
    return nil
  }

  private static func offersOnlyOtherSchemes(_ head: String) -> Bool {
    let challenges = head.lowercased().split(whereSeparator: \.isNewline)
      .filter { $0.hasPrefix("proxy-authenticate:") }
    return !challenges.isEmpty
      && !challenges.contains { $0.split { !$0.isLetter }.contains("basic") }
  }
}
