import Platform
import Primitives

/// Serves HTTP/1.1 to a bounded number of connections from its listening sockets.
package final class HTTPServer {
  /// Far above a few browsers, which open six each, and a few scrapers.
  package static let connectionLimit = 64

  /// What all unfinished requests together may hold: one of the largest, and several usual ones.
  private var requestBudget: Int { limits.body + (1 << 20) }

  /// Wraps each new connection. Replace it to serve TLS, or a new certificate.
  package var makeStream: (Socket) throws(Failure) -> any ByteStream = { TCPStream($0) }
  /// Connections closed because they were too slow, too large or too many.
  package private(set) var limitHits = 0

  private let loop: EventLoop
  private let limits: HTTPLimits
  private let makeHandler: (Peer) -> HTTPHandler
  private var acceptors: [Int32: Acceptor] = [:]
  private var sessions: [ObjectIdentifier: HTTP1Session] = [:]

  /// `makeHandler` is called once for each connection.
  package init(
    on loop: EventLoop, limits: HTTPLimits = HTTPLimits(),
    makeHandler: @escaping (_ peer: Peer) -> HTTPHandler
  ) {
    self.loop = loop
    self.limits = limits
    self.makeHandler = makeHandler
  }

  /// Accepts from these sockets, and no longer from others.
  package func listen(on sockets: [Socket]) throws(Failure) {
    acceptors = acceptors.filter { number, _ in sockets.contains { $0.number == number } }
    for socket in sockets where acceptors[socket.number] == nil {
      let acceptor = try Acceptor(socket, on: loop) { [unowned self] in accept($0, from: $1) }
      acceptor.onExhaustion = { [unowned self] in closeLongestIdle() }
      acceptors[socket.number] = acceptor
    }
  }

  private func accept(_ socket: Socket, from peer: Peer) {
    if sessions.count >= Self.connectionLimit { closeLongestIdle() }
    guard let connection = try? Connection(makeStream(socket), on: loop) else { return }
    let session = HTTP1Session(connection, on: loop, limits: limits, handler: makeHandler(peer))
    let key = ObjectIdentifier(session)
    session.onClose = { [weak self] in self?.sessions[key] = nil }
    session.onLimit = { [weak self] in self?.limitHits += 1 }
    connection.onActivity = { [weak self] in self?.keepWithinBudget() }
    sessions[key] = session
  }

  private func keepWithinBudget() {
    guard sessions.values.reduce(0, { $0 + $1.bufferedBytes }) > requestBudget,
      let largest = sessions.max(by: { $0.value.bufferedBytes < $1.value.bufferedBytes })
    else { return }
    sessions[largest.key] = nil
    limitHits += 1
  }

  /// Refusing the newcomer instead would let idle connections shut out the health check.
  private func closeLongestIdle() {
    func rank(_ session: HTTP1Session) -> (Int, Instant) {
      (session.isAnswering ? 1 : 0, session.lastActive)
    }
    guard let oldest = sessions.min(by: { rank($0.value) < rank($1.value) }) else { return }
    sessions[oldest.key] = nil
    limitHits += 1
  }
}
