import Forwarding
import Platform
import Primitives

/// Runs a `ProxyHandshake` over a socket that is connected to the proxy. Releasing it calls that off.
final class TunnelOpener {
  typealias Outcome = Result<Socket, UpstreamError>

  private let socket: Socket
  private let tunnel: ProxyTunnel
  private let loop: EventLoop
  private var handshake: ProxyHandshake
  private var completion: ((Outcome) -> Void)?

  /// `completion` never runs inside this call.
  init(
    _ tunnel: ProxyTunnel, over socket: Socket, on loop: EventLoop,
    completion: @escaping (Outcome) -> Void
  ) throws(UpstreamError) {
    self.socket = socket
    self.tunnel = tunnel
    self.loop = loop
    handshake = ProxyHandshake(tunnel)
    try send(handshake.opening)
    do { try loop.watch(socket.number, for: .readable) { [unowned self] _ in read() } } catch {
      throw .local(error)
    }
    self.completion = completion
  }

  deinit { if completion != nil { loop.unwatch(socket.number) } }

  private func read() {
    do {
      switch try handshake.receive(receive()) {
      case .send(let bytes): try send(bytes)
      case .wait: break
      case .established: finish(.success(socket))
      }
    } catch { finish(.failure(error)) }
  }

  private func receive() throws(UpstreamError) -> [UInt8] {
    var buffer = ByteBuffer()
    switch TCPStream(socket).read(into: &buffer, limit: ProxyHandshake.inputLimit) {
    case .moved, .wantsRead, .wantsWrite: return Array(buffer.span)
    case .ended, .failed: throw tunnel.hangUp
    }
  }

  /// A message is far smaller than a socket's buffer, and the last one has been answered.
  private func send(_ bytes: [UInt8]) throws(UpstreamError) {
    guard (try? socket.send(bytes.span)) == bytes.count else { throw tunnel.hangUp }
  }

  private func finish(_ outcome: Outcome) {
    loop.unwatch(socket.number)
    completion.take()?(outcome)
  }
}

extension ProxyTunnel {
  /// Connects through the proxy at `endpoint`, blocking this thread. For commands.
  package func open(at endpoint: Endpoint, by deadline: Instant) throws(Failure) -> Socket {
    let loop = try EventLoop()
    var outcome = TunnelOpener.Outcome.failure(silence)
    do throws(UpstreamError) {
      let socket: Socket
      do { socket = try Socket.connected(to: endpoint, by: deadline) } catch {
        throw unreachable("\(error)")
      }
      let opener = try TunnelOpener(self, over: socket, on: loop) {
        outcome = $0
        loop.stop()
      }
      let timer = Timer(on: loop, action: loop.stop)
      timer.arm(at: deadline)
      withExtendedLifetime((opener, timer), loop.run)
      return try outcome.get()
    } catch { throw Failure(error.message) }
  }
}
