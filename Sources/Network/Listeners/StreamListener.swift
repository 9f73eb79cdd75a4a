import DNSWire
import Platform
import Primitives
import Resolution
import Trust

/// DNS over TCP (RFC 7766) or TLS (RFC 7858), on one listening socket, until it is released.
package final class StreamListener {
  /// The certificate, or nil for clear text. A new one applies to new connections.
  package var tls: TLSServer?

  private var acceptor: Acceptor?

  package init(
    _ socket: Socket, tls: TLSServer? = nil, on loop: EventLoop, resolver: Resolver,
    table: ConnectionTable
  ) throws(Failure) {
    self.tls = tls
    acceptor = try table.accept(from: socket) { [unowned self] socket, peer in
      let connection = try Connection(self.tls?.stream(over: socket) ?? TCPStream(socket), on: loop)
      let client = Client(peer, channel: self.tls == nil ? .tcp : .tls)
      return StreamSession(
        connection, client, isCertified: self.tls?.demandsClientCertificates == true, on: loop,
        resolver: resolver, table: table)
    }
  }
}

/// One client's connection. Its queries are answered as their answers come, in any order.
private final class StreamSession: ClientConnection, ReplySink {
  /// At either of these, reading pauses until the client has had some replies.
  private static let pipelineLimit = 256
  private static let unsentLimit = 16 << 10

  private(set) var lastActive: Instant

  var chargedBytes: Int?
  /// The connection, until it closes. Queries that still wait keep the session, but none of its memory.
  private var connection: Connection?
  private let client: Client
  private let loop: EventLoop
  private let resolver: Resolver
  private unowned let table: ConnectionTable
  private(set) var device: DeviceName?
  private var pending = 0
  private var hasInputEnded = false

  init(
    _ connection: Connection, _ client: Client, isCertified: Bool, on loop: EventLoop,
    resolver: Resolver,
    table: ConnectionTable
  ) {
    self.connection = connection
    self.client = client
    self.loop = loop
    self.resolver = resolver
    self.table = table
    lastActive = loop.now
    connection.onOpen = { [weak self] in
      self?.device = self?.connection?.stream.device(
        isCertified: isCertified, under: resolver.policy)
    }
    connection.onInput = { [weak self] in self?.receive($0) ?? 0 }
    connection.onDrain = { [weak self] in self?.regulate() }
    connection.onInputEnd = { [weak self] in
      self?.hasInputEnded = true
      self?.regulate()
    }
    connection.onActivity = { [weak self] in
      if let self { self.table.update(self) }
    }
    connection.onClose = { [weak self] _ in
      if let self { self.table.close(self) }
    }
  }

  var peer: Peer { client.peer }
  var channel: Channel { client.channel }
  var isAnswering: Bool { pending > 0 }

  var bufferedBytes: Int { connection?.bufferedBytes ?? 0 }
  var stateBytes: Int { 1024 + (connection?.stream.footprint ?? 0) }

  func close() { connection.take()?.close() }

  func deliver(_ reply: Span<UInt8>, to client: Client) {
    pending -= 1
    lastActive = loop.now
    connection?.write {
      $0.append(bigEndian: UInt16(truncatingIfNeeded: reply.count))
      $0.append(reply)
    }
    regulate()
    // One answer may go to hundreds of connections before any of them has its turn.
    if connection?.unsentCount ?? 0 >= Self.unsentLimit { table.update(self) }
  }

  private func receive(_ input: Span<UInt8>) -> Int {
    input.takeFrames { message in
      pending += 1
      if !resolver.handle(message, from: client, device: device, replyTo: self, at: loop.now) {
        pending -= 1
      }
      regulate()
      return connection?.isReadingPaused == false
    }
  }

  private func regulate() {
    guard let connection else { return }
    connection.isReadingPaused =
      pending >= Self.pipelineLimit || connection.unsentCount >= Self.unsentLimit
    if hasInputEnded, pending == 0 { connection.finish() }
  }
}
