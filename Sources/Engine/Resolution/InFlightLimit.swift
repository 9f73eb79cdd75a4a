import Primitives

/// Holds a loop to its part of `limits.in_flight`, so that no route or client can starve another.
///
/// Anyone may use the first seven eighths. The next sixteenth is for a client that has little waiting
/// on the route in question, and the last also needs a route that holds under half of all. Counts are
/// kept by hash, as in stochastic fair queueing, so the memory is fixed.
struct InFlightLimit {
  /// Where one query is counted.
  struct Share {
    fileprivate var flow: UInt16
    fileprivate var route: UInt16
  }

  private static var buckets: Int { 1024 }

  var limit = 1
  private var total = 0
  private var flows = [Int32](repeating: 0, count: buckets)
  private var routes = [Int32](repeating: 0, count: buckets)
  private let hash: SeededHash

  init(hash: SeededHash) { self.hash = hash }

  func share(of client: IPAddress, on route: Int) -> Share {
    let flow = hash(client.high &+ UInt64(route), client.low)
    return Share(flow: UInt16(flow % UInt64(Self.buckets)), route: UInt16(route % Self.buckets))
  }

  func hasRoom(for share: Share) -> Bool {
    let reserve = limit / 16
    if total < limit - 2 * reserve { return true }
    guard total < limit, isLight(share) else { return false }
    return total < limit - reserve || Int(routes[Int(share.route)]) * 2 < total
  }

  /// Whether the client has little waiting on the route.
  func isLight(_ share: Share) -> Bool { flows[Int(share.flow)] < max(limit / 64, 1) }

  mutating func take(_ share: Share) { add(1, to: share) }
  mutating func release(_ share: Share) { add(-1, to: share) }

  private mutating func add(_ count: Int32, to share: Share) {
    total += Int(count)
    flows[Int(share.flow)] += count
    routes[Int(share.route)] += count
  }
}
