import Platform
import Primitives
import Resolution
import Settings

/// A client's TCP, DoT or DoH connection. Releasing it, or `close`, ends it.
package protocol ClientConnection: AnyObject {
  var peer: Endpoint { get }
  /// When the last whole query arrived or the last reply was ready, so that trickling bytes keep
  /// nothing alive.
  var lastActive: Instant { get }
  /// Whether a query is waiting for an upstream.
  var isAnswering: Bool { get }
  func close()
}

/// Owns one loop's client connections, and holds them to `limits.tcp_connections` and `tcp_idle`.
package final class ConnectionTable {
  private let loop: EventLoop
  private let resolver: Resolver
  private let loopCount: Int
  private var connections: [ObjectIdentifier: any ClientConnection] = [:]
  private lazy var timer = Timer(on: loop) { [unowned self] in closeIdle() }

  package init(on loop: EventLoop, resolver: Resolver, loopCount: Int) {
    self.loop = loop
    self.resolver = resolver
    self.loopCount = loopCount
  }

  package var count: Int { connections.count }
  package var idleLimit: Interval { resolver.policy.settings.limits.tcpIdle }

  package func add(_ connection: any ClientConnection) {
    let limit = max(resolver.policy.settings.limits.tcpConnections / loopCount, 1)
    while count >= limit { makeRoom() }
    connections[ObjectIdentifier(connection)] = connection
    timer.arm(noLaterThan: loop.now + idleLimit)
  }

  package func remove(_ connection: any ClientConnection) {
    connections[ObjectIdentifier(connection)] = nil
    if connections.isEmpty { timer.cancel() }
  }

  /// Closes the connection that is missed least: an outsider's, or else the longest idle.
  package func makeRoom() {
    let access = resolver.policy.access
    func rank(_ connection: any ClientConnection) -> (Int, Instant) {
      let worth = !access.allows(connection.peer.address) ? 0 : connection.isAnswering ? 2 : 1
      return (worth, connection.lastActive)
    }
    guard let least = connections.values.min(by: { rank($0) < rank($1) }) else { return }
    resolver.count(.tcpConnections)
    close(least)
  }

  private func closeIdle() {
    let limit = idleLimit
    for connection in connections.values {
      let due = (connection.isAnswering ? loop.now : connection.lastActive) + limit
      // Spaced out, because each look visits every connection.
      if due <= loop.now {
        close(connection)
      } else {
        timer.arm(noLaterThan: max(due, loop.now + .milliseconds(100)))
      }
    }
  }

  private func close(_ connection: any ClientConnection) {
    remove(connection)
    connection.close()
  }
}
