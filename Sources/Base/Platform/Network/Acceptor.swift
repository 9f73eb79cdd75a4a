import Glibc
import Primitives

/// Takes connections from a listening socket, until it is released.
package final class Acceptor {
  private let socket: Socket
  private let loop: EventLoop
  private let onAccept: (Socket, Peer) -> Void
  private lazy var retry = Timer(on: loop) { [unowned self] in
    loop.change(socket.number, to: .readable)
  }

  /// Called when the process is out of descriptors, to close one that can be spared.
  package var onExhaustion: () -> Void = {}

  package init(
    _ socket: Socket, on loop: EventLoop, onAccept: @escaping (Socket, _ peer: Peer) -> Void
  ) throws(Failure) {
    self.socket = socket
    self.loop = loop
    self.onAccept = onAccept
    try loop.watch(socket.number, for: .readable) { [unowned self] _ in acceptSome() }
  }

  deinit { loop.unwatch(socket.number) }

  private func acceptSome() {
    // A flood of connections must leave the loop time for queries.
    for _ in 0..<16 {
      do {
        let (client, peer) = try socket.accept()
        onAccept(client, peer)
      } catch {
        if [EMFILE, ENFILE, ENOBUFS, ENOMEM].contains(error.code) { rest(after: error) }
        return
      }
    }
  }

  /// The connection stays queued and the socket readable, so watching on would spin.
  private func rest(after error: SystemError) {
    Log.warning(
      "cannot accept a connection: \(error). Raise the limit on open files, or lower limits.tcp_connections.",
      limitedBy: "accept")
    onExhaustion()
    loop.change(socket.number, to: [])
    retry.arm(after: .milliseconds(100))
  }
}
