/// The memory that one loop's client connections and DoH and QUIC requests may hold between them.
///
/// Each holder says what it holds. Requests wait when they have used their part, and clients'
/// connections are closed when all together are over the limit.
package final class MemoryBudget {
  /// What is left of 50 MB beside the code, a million names, a full cache and the queries in flight.
  package static var usual: Int { 8 << 20 }

  // Each DoH query reads these several times, and no access to them spans a call.
  @exclusivity(unchecked) package var limit = usual

  @exclusivity(unchecked) package var clientBytes = 0
  @exclusivity(unchecked) package private(set) var upstreamBytes = 0

  /// Called when upstreams' requests have taken the total over the limit.
  package var onExcess: () -> Void = {}
  private var freedBytes = 0

  package init() {}

  /// Whether clients must give way. They always keep an eighth.
  package var isExceeded: Bool { clientBytes + upstreamBytes > limit && clientBytes > limit / 8 }

  /// Whether another request to an upstream may start. Those may have a quarter whatever clients hold,
  /// and beyond that what is free, less an eighth. One that is not bulk may take half of that eighth.
  package func hasRoomForUpstream(isBulk: Bool) -> Bool {
    let share = max(limit / 4, limit - limit / 8 - clientBytes)
    return upstreamBytes < share + (isBulk ? 0 : limit / 16)
  }

  /// Notes that a connection or spare requests have gone. `malloc` would keep their memory in pieces
  /// that the next holder cannot use, so each megabyte is given back to the kernel.
  package func noteFreed(_ count: Int) {
    freedBytes += count
    guard freedBytes >= 1 << 20 else { return }
    freedBytes = 0
    ServerProcess.trimMemory()
  }

  package func addUpstreamBytes(_ count: Int) {
    upstreamBytes += count
    if count > 0, isExceeded { onExcess() }
  }
}
