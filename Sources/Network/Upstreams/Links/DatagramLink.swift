import DNSWire
import Forwarding
import Platform
import Primitives
import Settings

/// Clear-text UDP, with TCP after a truncated answer.
///
/// Each query has a random ID and a socket of its own, and so a random port (RFC 5452 §9.2).
final class DatagramLink: UpstreamLink {
  private struct Exchange {
    var socket: Socket
    var ticket: Ticket
    var id: UInt16
  }

  /// Twice the default of `limits.in_flight`, since a late query is sent again.
  private static let socketLimit = 4096
  /// How long queries wait for a look-up, before they go to the address that it may replace.
  private static let lookUpWait = Interval.milliseconds(200)

  private unowned let upstream: Upstream
  private let loop: EventLoop
  private let stream: StreamLink
  private let host: String
  private let interface: String?
  private let addresses: UpstreamAddresses
  /// The one in front is in use.
  private var endpoints: [Endpoint]
  /// The end of the wait for a look-up that is under way.
  private var heldUntil: Instant?
  private var backlog = Backlog()
  private var exchanges: [Int32: Exchange] = [:]
  private var buffer = ByteBuffer()
  private lazy var sender = Timer(on: loop) { [unowned self] in sendBacklog() }
  private lazy var sweeper = Timer(on: loop) { [unowned self] in sweep() }

  init(for upstream: Upstream, dialer: Dialer) {
    self.upstream = upstream
    loop = dialer.loop
    stream = StreamLink(for: upstream, dialer: dialer)
    host = dialer.settings.url.host
    interface = dialer.interface
    addresses = dialer.addresses
    endpoints = addresses.endpoints
  }

  deinit { closeAll() }

  var isLossy: Bool { true }

  func send(_ ticket: Ticket) {
    backlog.add(ticket, for: upstream)
    sender.arm(noLaterThan: loop.now)
  }

  func reset() {
    closeAll()
    backlog = Backlog()
    stream.reset()
    endpoints = Array(endpoints.dropFirst() + endpoints.prefix(1))
  }

  private func lookUpAddresses() {
    heldUntil = endpoints.isEmpty ? .distantFuture : loop.now + Self.lookUpWait
    addresses.lookUp { [weak self] in
      self?.heldUntil = nil
      self?.sendToAddress()
    }
  }

  /// Addresses that are still the upstream's keep their places.
  private func adoptAddresses() {
    let found = addresses.endpoints
    endpoints = endpoints.filter(found.contains) + found.filter { !endpoints.contains($0) }
  }

  private func sendBacklog() {
    if !backlog.isEmpty, addresses.isDue { lookUpAddresses() }
    guard let heldUntil, loop.now < heldUntil else { return sendToAddress() }
    if !endpoints.isEmpty { sender.arm(noLaterThan: heldUntil) }
  }

  private func sendToAddress() {
    if !addresses.isFixed { adoptAddresses() }
    if endpoints.isEmpty, !backlog.isEmpty {
      return upstream.failed(backlog.takeAll(), with: .noAddress(for: host), at: loop.now)
    }
    while exchanges.count < Self.socketLimit, let ticket = backlog.next() {
      let id = UInt16.random(in: 0 ... .max)
      buffer.removeAll()
      guard let endpoint = endpoints.first,
        upstream.appendQuery(for: ticket, id: id, isPadded: false, to: &buffer, at: loop.now)
      else { continue }
      do {
        let socket = try Socket.connecting(.datagram, to: endpoint, through: interface)
        // A few may use the reserve, so that a dead route cannot take every socket from a healthy one.
        guard !socket.isInReserve || exchanges.count < 8 else {
          upstream.failed([ticket], with: .local(Failure("too many open files")), at: loop.now)
          continue
        }
        _ = try socket.send(buffer.span)
        try loop.watch(socket.number, for: .readable) { [unowned self] _ in receive(on: socket) }
        exchanges[socket.number] = Exchange(socket: socket, ticket: ticket, id: id)
      } catch {
        fail(ticket, at: endpoint, because: error)
      }
    }
    if !exchanges.isEmpty { sweeper.arm(noLaterThan: loop.now + .seconds(1)) }
  }

  private func receive(on socket: Socket) {
    guard let exchange = exchanges[socket.number] else { return }
    buffer.removeAll()
    do { _ = try socket.receive(into: &buffer, limit: Header.largestMessage) } catch {
      guard error != .wouldBlock, let endpoint = socket.peerEndpoint else { return }
      close(exchange)
      return fail(exchange.ticket, at: endpoint, because: error)
    }
    buffer.lend { accept($0, for: exchange) }
  }

  private func accept(_ message: Span<UInt8>, for exchange: Exchange) {
    // Anything else may be forged, so the wait for the real answer goes on (RFC 5452 §9.1).
    guard let header = try? Header(reading: message), header.id == exchange.id,
      upstream.accepts(datagram: message, header, for: exchange.ticket)
    else { return }
    close(exchange)
    if header.flags.contains(.truncated), upstream.isWanted(exchange.ticket) {
      upstream.isAlive(at: loop.now)
      stream.send(exchange.ticket)
    } else {
      upstream.received(message, for: exchange.ticket, at: loop.now)
    }
  }

  private func fail(_ ticket: Ticket, at endpoint: Endpoint, because cause: any Error) {
    if endpoints.first == endpoint { endpoints = Array(endpoints.dropFirst()) + [endpoint] }
    addresses.doubt()
    upstream.failed(
      [ticket], with: .unreachable("cannot reach \(endpoint): \(cause)"), at: loop.now)
  }

  private func sweep() {
    for exchange in exchanges.values where !upstream.isWanted(exchange.ticket) { close(exchange) }
    sendBacklog()
  }

  private func close(_ exchange: Exchange) {
    loop.unwatch(exchange.socket.number)
    exchanges[exchange.socket.number] = nil
    if !backlog.isEmpty { sender.arm(noLaterThan: loop.now) }
  }

  private func closeAll() {
    for descriptor in exchanges.keys { loop.unwatch(descriptor) }
    exchanges = [:]
  }
}
