import DNSWire
import HTTP
import Platform
import Primitives
import Resolution
import Settings
import Trust

/// DNS over HTTPS (RFC 8484) on one listening socket, until it is released. It serves nothing else.
package final class DoHListener {
  /// The certificate, or nil behind a reverse proxy. A new one applies to new connections.
  package var tls: TLSServer?

  private var acceptor: Acceptor?

  package init(
    _ socket: Socket, tls: TLSServer?, on loop: EventLoop, resolver: Resolver,
    table: ConnectionTable
  ) throws(Failure) {
    self.tls = tls
    acceptor = try table.accept(from: socket) { [unowned self] socket, peer in
      DoHConnection(
        try Connection(self.tls?.stream(over: socket) ?? TCPStream(socket), on: loop), from: peer,
        isCertified: self.tls?.demandsClientCertificates == true, on: loop, resolver: resolver,
        table: table)
    }
  }
}

/// One client's connection: a handshake, and then the version of HTTP that it chose there. Without
/// TLS, that is HTTP/1.1.
private final class DoHConnection: ClientConnection {
  private static var limits: HTTPLimits {
    var limits = HTTPLimits()
    // Ten times the URL of the longest name's query, padded.
    limits.head = 8 << 10
    // The table closes idle connections, by a limit that a reload may change.
    limits.idle = .longest
    return limits
  }

  let peer: Peer
  let channel = Channel.https
  private(set) var device: DeviceName?
  var chargedBytes: Int?

  private let connection: Connection
  /// The client must show a certificate, which then is all that can name its device.
  private let isCertified: Bool
  private let loop: EventLoop
  private let resolver: Resolver
  private unowned let table: ConnectionTable
  private let accepted: Instant
  private var session: (any HTTPSession)?
  /// The device that the handshake names.
  private var handshakeDevice: DeviceName?

  init(
    _ connection: Connection, from peer: Peer, isCertified: Bool, on loop: EventLoop,
    resolver: Resolver, table: ConnectionTable
  ) {
    self.connection = connection
    self.peer = peer
    self.isCertified = isCertified
    self.loop = loop
    self.resolver = resolver
    self.table = table
    accepted = loop.now
    connection.onOpen = { [weak self] in self?.beginSession() }
    connection.onActivity = { [weak self] in self?.updateTable() }
    connection.onClose = { [weak self] _ in self?.leaveTable() }
  }

  var lastActive: Instant { session?.lastActive ?? accepted }
  var isAnswering: Bool { session?.isAnswering ?? false }

  var bufferedBytes: Int { connection.bufferedBytes + (session?.bufferedBytes ?? 0) }
  var stateBytes: Int { connection.stream.footprint + (session?.stateBytes ?? 0) }

  func close() {
    (session as? HTTP2Session)?.sayGoodbye()
    connection.close()
  }

  private func beginSession() {
    handshakeDevice = connection.stream.device(isCertified: isCertified, under: resolver.policy)
    device = handshakeDevice
    let handler: HTTPHandler = { [weak self] in self?.serve($0, respond: $1) }
    session =
      connection.stream.applicationProtocol == "h2"
      ? HTTP2Session(connection, on: loop, limits: Self.limits, handler: handler)
      : HTTP1Session(connection, on: loop, limits: Self.limits, handler: handler)
    session?.onClose = { [weak self] in self?.leaveTable() }
    session?.onLimit = { [weak self] in self?.resolver.count(.dohRequests) }
  }

  private func serve(_ request: HTTPRequest, respond: @escaping (HTTPResponse) -> Void) {
    do throws(HTTPRefusal) {
      let query = try DoHRequest(request)
      let client = try request.client(connectedFrom: peer) { [resolver] address in
        resolver.policy.settings.encrypted?.trustedProxies.contains { $0.contains(address) } == true
      }
      let responder = DoHResponder { [weak self] in
        respond($0)
        // One answer may go to hundreds of connections before any of them has its turn.
        self?.updateTable()
      }
      device = isCertified ? handshakeDevice : query.device ?? handshakeDevice
      let isQuery = resolver.handle(
        query.message.span, from: Client(client, channel: channel), device: device,
        replyTo: responder,
        at: loop.now)
      if !isQuery { throw .init(400, "This is not a DNS query.") }
    } catch {
      let response = HTTPResponse(status: error.status, text: error.reason + "\n")
      respond(error.status == 405 ? response.adding("allow", "GET, POST") : response)
    }
  }

  private func updateTable() { table.update(self) }
  private func leaveTable() { table.remove(self) }
}

private protocol HTTPSession: AnyObject {
  var lastActive: Instant { get }
  var isAnswering: Bool { get }
  var bufferedBytes: Int { get }
  var stateBytes: Int { get }
  var onClose: () -> Void { get set }
  var onLimit: () -> Void { get set }
}

extension HTTP1Session: HTTPSession {}
extension HTTP2Session: HTTPSession {}
