import DNSWire
import Platform
import Primitives
import Resolution
import Settings

/// A client's TCP, DoT or DoH connection. Releasing it, or `close`, ends it.
package protocol ClientConnection: AnyObject {
  var peer: Peer { get }
  var channel: Channel { get }
  /// The device that its client last gave as its name.
  var device: DeviceName? { get }
  /// When the last whole query arrived or the last reply was ready, so that trickling bytes keep
  /// nothing alive.
  var lastActive: Instant { get }
  /// Whether a query is waiting for an upstream.
  var isAnswering: Bool { get }
  /// The memory of its unsent replies and unfinished queries.
  var bufferedBytes: Int { get }
  /// The memory of its TLS and HTTP state.
  var stateBytes: Int { get }
  /// The table's note of what it has counted for this connection, or nil while it is not in the table.
  var chargedBytes: Int? { get set }
  func close()
}

/// Owns one loop's client connections, and holds them to `limits.tcp_connections`, to `tcp_idle`, to
/// the loop's memory budget and to the descriptors that there are.
///
/// Connections report to it while the resolver delivers, so it calls nothing of that but `count`.
package final class ConnectionTable {
  /// More than this in a connection's buffers is a backlog, not a message or two on their way.
  private static let backlogBytes = 32 << 10

  private let loop: EventLoop
  private let resolver: Resolver
  private let budget: MemoryBudget
  private var access: AccessControl
  private var limit = 1
  private var idleLimit = Interval.zero
  private var connections: [ObjectIdentifier: any ClientConnection] = [:]
  private var countsByClient: [IPAddress: Int] = [:]
  private lazy var timer = Timer(on: loop) { [unowned self] in closeIdle() }

  package init(on loop: EventLoop, resolver: Resolver, budget: MemoryBudget) {
    self.loop = loop
    self.resolver = resolver
    self.budget = budget
    access = resolver.policy.access
    budget.onExcess = { [weak self] in self?.keepWithinBudget() }
  }

  /// Takes this loop's part of the limits. Whoever raises them gets more memory in proportion.
  package func adopt(_ policy: Policy, loopCount: Int) {
    let limits = policy.settings.limits
    let usual = Limits()
    access = policy.access
    limit = max(limits.tcpConnections / loopCount, 1)
    idleLimit = limits.tcpIdle
    budget.limit = max(
      MemoryBudget.usual, MemoryBudget.usual / usual.tcpConnections * limit,
      MemoryBudget.usual / usual.inFlight * (limits.inFlight / loopCount))
  }

  /// Accepts connections from a listening socket into the table, until the result is released.
  func accept(
    from listener: Socket, _ open: @escaping (Socket, Peer) throws -> any ClientConnection
  ) throws(Failure) -> Acceptor {
    let acceptor = try Acceptor(listener, on: loop) { [unowned self] socket, peer in
      guard let socket = outsideReserve(socket), let connection = try? open(socket, peer) else {
        return
      }
      if connections.count >= limit, isOutranked(connection) {
        resolver.count(.tcpConnections)
        return connection.close()
      }
      while connections.count >= limit { makeRoom(for: .tcpConnections) }
      connections[ObjectIdentifier(connection)] = connection
      countsByClient[peer.address, default: 0] += 1
      connection.chargedBytes = 0
      update(connection)
      timer.arm(noLaterThan: loop.now + idleLimit)
    }
    acceptor.onExhaustion = { [unowned self] in makeRoom(for: .tcpConnections) }
    return acceptor
  }

  /// Counts what a connection holds now. This may close it, or others.
  func update(_ connection: some ClientConnection) {
    guard let charged = connection.chargedBytes else { return }
    let held = connection.bufferedBytes + connection.stateBytes
    guard held != charged else { return }
    connection.chargedBytes = held
    budget.clientBytes += held - charged
    keepWithinBudget()
  }

  func remove(_ connection: any ClientConnection) {
    guard let charged = connection.chargedBytes.take() else { return }
    let address = connection.peer.address
    budget.clientBytes -= charged
    budget.noteFreed(charged)
    countsByClient[address] = countsByClient[address].flatMap { $0 > 1 ? $0 - 1 : nil }
    connections[ObjectIdentifier(connection)] = nil
    if connections.isEmpty { timer.cancel() }
  }

  func close(_ connection: any ClientConnection) {
    remove(connection)
    connection.close()
  }

  private func outsideReserve(_ socket: Socket) -> Socket? {
    guard socket.isInReserve else { return socket }
    makeRoom(for: .tcpConnections)
    return socket.renumbered().flatMap { $0.isInReserve ? nil : $0 }
  }

  private func keepWithinBudget() {
    while budget.isExceeded, !connections.isEmpty { makeRoom(for: .memory) }
  }

  /// 0 for a client that is refused, 1 for a stranger who may ask, and 2 for one of the household.
  private func priority(of connection: any ClientConnection) -> Int {
    let address = connection.peer.address
    guard access.allows(address, over: connection.channel, as: connection.device) else { return 0 }
    return access.isKnown(address, as: connection.device) ? 2 : 1
  }

  /// Whether making room for a newcomer would close a connection that matters more.
  private func isOutranked(_ newcomer: any ClientConnection) -> Bool {
    let own = priority(of: newcomer)
    return connections.values.allSatisfy { priority(of: $0) > own }
  }

  /// Closes the connection that is missed least: an outsider's; or the one with the largest backlog;
  /// or the longest idle of the client that has the most.
  private func makeRoom(for reason: Limit) {
    let ranked = connections.values.lazy.map { [self] connection in
      let address = connection.peer.address
      let backlog =
        reason == .memory && connection.bufferedBytes > Self.backlogBytes
        ? connection.bufferedBytes : 0
      let rank = (
        priority(of: connection), -backlog, -(countsByClient[address] ?? 0),
        connection.isAnswering ? 1 : 0, connection.lastActive
      )
      return (connection: connection, rank: rank)
    }
    guard let least = ranked.min(by: { $0.rank < $1.rank }) else { return }
    resolver.count(reason)
    close(least.connection)
  }

  private func closeIdle() {
    for connection in connections.values {
      let due = (connection.isAnswering ? loop.now : connection.lastActive) + idleLimit
      // Spaced out, because each look visits every connection.
      if due <= loop.now {
        close(connection)
      } else {
        timer.arm(noLaterThan: max(due, loop.now + .milliseconds(100)))
      }
    }
  }
}
