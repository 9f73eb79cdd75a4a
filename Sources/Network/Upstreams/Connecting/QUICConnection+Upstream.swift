import DNSWire
import Forwarding
import Platform
import Primitives
import QUIC
import Settings
import Trust

extension QUICConnection {
  /// Greets a `quic://` or `h3://` upstream, under its verifier.
  convenience init(
    over socket: Socket, to upstream: UpstreamSettings, by verifier: Verifier, on loop: EventLoop
  ) throws {
    try self.init(
      over: socket, to: verifier.trust.host,
      carrying: upstream.transport == .quic ? .doq : .http3(upstream.url, mediaType: dnsMediaType),
      delegate: verifier.makeHandshake(), on: loop)
  }
}

extension Verifier {
  /// Makes a QUIC handshake and nothing more, blocking this thread. For commands.
  package func shakeHandsOverQUIC(
    with upstream: UpstreamSettings, at endpoint: Endpoint, by deadline: Instant
  ) throws {
    let loop = try EventLoop()
    let socket = try Socket.connecting(.datagram, to: endpoint)
    let connection = try QUICConnection(over: socket, to: upstream, by: self, on: loop)
    var problem: String? = UpstreamError.noReplyOverUDP.message
    connection.onEstablished = { _ in
      problem = nil
      loop.stop()
    }
    connection.onClose = {
      problem = $0.cause
      loop.stop()
    }
    let timer = Timer(on: loop) { loop.stop() }
    timer.arm(at: deadline)
    try connection.listen()
    withExtendedLifetime((connection, timer), loop.run)
    if let problem { throw Failure(problem) }
  }
}

extension UpstreamError {
  static var noReplyOverUDP: Self {
    Self(
      "stalled", .connection, "upstream is silent; this network may drop QUIC",
      code: .noReachableAuthority,
      message: "no reply to QUIC. If this network drops UDP, add a tls:// or https:// upstream.")
  }
}
