import Primitives

/// When to connect to an upstream next, and to which of its addresses first.
struct DialPlan {
  private static let firstDelay = Interval.milliseconds(50)
  /// Short enough that the query which finds the outage over is still answered in time.
  private static let longestDelay = Interval.seconds(1)

  private(set) var order: [Endpoint] = []
  private(set) var notBefore: Instant?
  private var delay = Self.firstDelay

  /// Addresses that are known keep their places. New ones follow, in alternating families.
  mutating func adopt(_ addresses: [Endpoint]) {
    let new = addresses.filter { !order.contains($0) }
    let leaders = new.filter { $0.address.isVersion4 == new.first?.address.isVersion4 }
    let others = new.filter { !leaders.contains($0) }
    order.removeAll { !addresses.contains($0) }
    for index in new.indices {
      order += leaders.dropFirst(index).prefix(1) + others.dropFirst(index).prefix(1)
    }
  }

  mutating func connected(to address: Endpoint) {
    order = order.filter { $0 == address } + order.filter { $0 != address }
  }

  /// Only an answer ends the back-off: a server that accepts and then hangs up is still down.
  mutating func answered() {
    notBefore = nil
    delay = Self.firstDelay
  }

  /// The address in front goes last, because it may win every race and then fail every time.
  mutating func failed(at now: Instant, using random: inout some RandomNumberGenerator) {
    order = Array(order.dropFirst() + order.prefix(1))
    notBefore = now + delay * Int.random(in: 50...100, using: &random) / 100
    delay = min(delay * 2, Self.longestDelay)
  }

  /// The connection went silent or the network changed: try at once, another address first.
  mutating func reset() {
    order = Array(order.dropFirst() + order.prefix(1))
    answered()
  }
}
