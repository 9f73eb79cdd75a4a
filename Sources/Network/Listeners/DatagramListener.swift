import DNSWire
import Platform
import Resolution

/// DNS over UDP, on one socket.
package final class DatagramListener: ReplySink {
  private let port: DatagramPort
  private let loop: EventLoop
  private let resolver: Resolver
  private var isFlushDue = false
  /// Not weak: that would slow every retain of a listener, which lives as long as its loop.
  private lazy var flush: () -> Void = { [unowned self] in
    isFlushDue = false
    port.flush()
  }

  package init(_ socket: Socket, on loop: EventLoop, resolver: Resolver) {
    port = DatagramPort(socket)
    self.loop = loop
    self.resolver = resolver
    loop.watchBusy(socket.number) { [unowned self] in receive() }
  }

  deinit { stop() }

  /// Takes no more queries. Replies still leave.
  package func stop() { loop.unwatch(port.socket.number) }

  package func deliver(_ reply: Span<UInt8>, to client: Client) {
    port.queue(reply, to: client.peer, from: client.localAddress)
    guard !isFlushDue else { return }
    isFlushDue = true
    loop.afterEvents(flush)
  }

  private func receive() {
    let resolver = resolver
    let now = loop.now
    _ = port.receive { message, peer, local in
      resolver.handle(
        message, from: Client(peer, channel: .udp, localAddress: local), replyTo: self, at: now)
    }
    // Cached and blocked answers leave before the turn's upstream work.
    port.flush()
  }
}
