import DNSWire
import Forwarding
import Platform
import Primitives
import Trust

/// DoT (RFC 7858) or clear-text TCP (RFC 7766): one connection, with queries pipelined on it.
final class StreamLink: DialingLink {
  /// A quarter of the IDs, so that a free one is always near.
  private static let outstandingLimit = 16384
  /// Beyond this the server is not reading, and queries stay in the backlog.
  private static let unsentLimit = 256 << 10

  unowned let upstream: Upstream
  let dialer: Dialer
  private var connection: Connection?
  var backlog = Backlog()
  private var outstanding = OutstandingQueries()
  private var tidyAt = 64

  private var hasAnswered = false

  init(for upstream: Upstream, dialer: Dialer) {
    self.upstream = upstream
    self.dialer = dialer
  }

  var isConnected: Bool { connection != nil }

  func open(_ socket: Socket) throws(UpstreamError) {
    let opened: Connection
    do {
      opened = try Connection(
        dialer.verifier?.stream(over: socket) ?? TCPStream(socket), on: dialer.loop,
        establishingIn: dialer.makeCoroutine())
    } catch { throw .local(error) }
    connection = opened
    hasAnswered = false

    opened.onOpen = { [unowned self] in sendBacklog() }
    opened.onInput = { [unowned self] in $0.takeFrames(receive) }
    opened.onDrain = { [unowned self] in sendBacklog() }
    opened.onClose = { [unowned self] in closed($0) }
  }

  func sendBacklog() {
    guard let connection, connection.isOpen else { return }
    if outstanding.count >= tidyAt {
      outstanding.removeAll { !upstream.isWanted($0) }
      tidyAt = min(outstanding.count * 2 + 256, Self.outstandingLimit)
    }
    while outstanding.count < Self.outstandingLimit, connection.unsentCount < Self.unsentLimit,
      let ticket = backlog.next()
    {
      let id = outstanding.add(ticket)
      connection.write { output in
        let start = output.count
        output.append(bigEndian: UInt16(0))
        guard
          upstream.appendQuery(
            for: ticket, id: id, isPadded: dialer.verifier != nil, to: &output, at: dialer.loop.now)
        else {
          _ = outstanding.remove(id: id)
          return output.truncate(to: start)
        }
        output.store(bigEndian: UInt16(truncatingIfNeeded: output.count - start - 2), at: start)
      }
    }
  }

  private func receive(_ message: Span<UInt8>) -> Bool {
    if message.count >= 2, let ticket = outstanding.remove(id: message.uint16(at: 0)) {
      if !hasAnswered { dialer.noteAnswer() }
      hasAnswered = true
      upstream.received(message, for: ticket, at: dialer.loop.now)
    }
    if !backlog.isEmpty { sendBacklog() }
    return true
  }

  private func closed(_ failure: Failure?) {
    let wasIdle = outstanding.count == 0 && backlog.isEmpty
    fail(with: hasAnswered || wasIdle ? .interrupted : dialer.noteFailure(failure?.message))
  }

  func disconnect() -> [Ticket] {
    connection.take()?.close()
    return exchange(&outstanding, with: OutstandingQueries()).tickets + backlog.takeAll()
  }
}
