import DNSWire
import Platform
import Resolution

/// DNS over UDP, on one socket.
package final class DatagramListener: ReplySink {
  private let port: DatagramPort
  private let loop: EventLoop
  private let resolver: Resolver
  /// It holds the port and not the listener, which may be released before the end of the turn.
  private let flush: () -> Void

  package init(_ socket: Socket, on loop: EventLoop, resolver: Resolver) {
    port = DatagramPort(socket)
    flush = port.flush
    self.loop = loop
    self.resolver = resolver
    loop.watchBusy(socket.number) { [unowned self] in receive() }
  }

  deinit { stop() }

  /// Takes no more queries. Replies still leave.
  package func stop() { loop.unwatch(port.socket.number) }

  package func deliver(_ reply: Span<UInt8>, to client: Client) {
    if !port.hasQueued { loop.afterEvents(flush) }
    port.queue(reply, to: client.peer, from: client.localAddress)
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
