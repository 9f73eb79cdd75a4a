import Primitives

/// Queries from new addresses, which wait while the kernel finds out whose those are. Without the
/// wait, a phone's first query from each new IPv6 address would escape its groups.
struct HeldQueries {
  /// It outlasts the kernel's second solicitation, which a dozing phone may need.
  static var timeout: Interval { .milliseconds(1200) }
  /// An address that has given no MAC for this long is not waited for, until `retryAfter` has passed.
  private static var giveUpAfter: Interval { .seconds(5) }
  private static var retryAfter: Interval { .minutes(1) }
  /// Queries that may wait, and addresses that are remembered as unresolved.
  private static var limit: Int { 256 }
  /// A phone that wakes asks for a few dozen names.
  private static var limitForOneAddress: Int { 64 }

  private var waiters: [Waiter] = []
  /// When the first and the latest wait for an address ended in vain.
  private var unresolved: [IPAddress: ClosedRange<Instant>] = [:]

  var isEmpty: Bool { waiters.isEmpty }

  var deadline: Instant? { waiters.first.map { $0.request.evaluation.time + Self.timeout } }

  func isWorthWaiting(for address: IPAddress, at now: Instant) -> Bool {
    guard let span = unresolved[address], now < span.upperBound + Self.retryAfter else {
      return true
    }
    return span.upperBound - span.lowerBound < Self.giveUpAfter
  }

  /// How many queries from an address wait, or nil if there is no room for another.
  func count(for address: IPAddress) -> Int? {
    let count = waiters.count { $0.request.evaluation.client.address == address }
    return count < Self.limitForOneAddress && waiters.count < Self.limit ? count : nil
  }

  mutating func add(_ waiter: Waiter) { waiters.append(waiter) }

  /// Takes the queries whose clients are known now, or whose time is up.
  mutating func release(knowing devices: DeviceDirectory, at now: Instant) -> [Waiter] {
    var released: [Waiter] = []
    let all = exchange(&waiters, with: [])
    for var waiter in all {
      // Its MAC may show it to be another device than its address or its `device:` name did.
      waiter.request.evaluation.client.configuredName = nil
      devices.identify(&waiter.request.evaluation.client)
      let evaluation = waiter.request.evaluation
      if !devices.canResolve(evaluation.client) {
        released.append(waiter)
      } else if now >= evaluation.time + Self.timeout {
        noteTimeout(for: evaluation.client.address, at: now)
        released.append(waiter)
      } else {
        waiters.append(waiter)
      }
    }
    return released
  }

  private mutating func noteTimeout(for address: IPAddress, at now: Instant) {
    if unresolved.count >= Self.limit { unresolved.removeAll() }
    let recent = unresolved[address].flatMap { now < $0.upperBound + Self.retryAfter ? $0 : nil }
    unresolved[address] = min(recent?.lowerBound ?? now, now)...now
  }
}
