import Primitives

/// Queries from new addresses, which wait while the kernel finds out whose those are. Without the
/// wait, a phone's first query from each new IPv6 address would escape its groups.
struct HeldQueries {
  /// It outlasts the kernel's second solicitation, which a dozing phone may need.
  static var timeout: Interval { .milliseconds(1200) }
  /// How long an address that gave no MAC is not waited for again.
  private static var retryAfter: Interval { .minutes(1) }
  /// Queries that may wait, and addresses that are remembered as silent.
  private static var limit: Int { 256 }

  private var waiters: [Waiter] = []
  private var silent: [IPAddress: Instant] = [:]

  var isEmpty: Bool { waiters.isEmpty }
  var isFull: Bool { waiters.count >= Self.limit }
  var deadline: Instant? { waiters.first.map { $0.request.evaluation.time + Self.timeout } }

  func isWorthWaiting(for address: IPAddress, at now: Instant) -> Bool {
    silent[address].map { now >= $0 + Self.retryAfter } ?? true
  }

  func isWaiting(for address: IPAddress) -> Bool {
    waiters.contains { $0.request.evaluation.client.address == address }
  }

  mutating func add(_ waiter: Waiter) { waiters.append(waiter) }

  /// Takes the queries whose clients are known now, or whose time is up.
  mutating func release(knowing devices: DeviceDirectory, at now: Instant) -> [Waiter] {
    var released: [Waiter] = []
    for var waiter in exchange(&waiters, with: []) {
      // Its MAC may show it to be another device than its address or its `device:` name did.
      waiter.request.evaluation.client.configuredName = nil
      devices.identify(&waiter.request.evaluation.client)
      let evaluation = waiter.request.evaluation
      if !devices.canResolve(evaluation.client) {
        released.append(waiter)
      } else if now >= evaluation.time + Self.timeout {
        if silent.count >= Self.limit { silent.removeAll() }
        silent[evaluation.client.address] = now
        // The answer may be wrong for this device, so it must ask again.
        waiter.request.evaluation.limitTTL(to: now + .seconds(1))
        released.append(waiter)
      } else {
        waiters.append(waiter)
      }
    }
    return released
  }
}
