import DNSWire
import Primitives

/// A question that has been put to the upstreams, with every client that waits for it. The object
/// is used again for later ones.
final class PendingQuery {
  fileprivate let index: Int
  fileprivate(set) var question: Question
  var key: CacheKey
  /// An index into the policy's routes. It is nil once a new policy has given the name another route,
  /// or none, and then the response is of no use.
  var route: Int?
  fileprivate(set) var isActive = false
  fileprivate(set) var started = Instant(sinceBoot: .zero)
  /// Whether it has taken so long that its clients should have stale data.
  var isSlow = false
  var waiters: [Waiter] = []
  /// Where it is counted against the limit, together with one waiter.
  var share: InFlightLimit.Share?

  fileprivate init(index: Int, question: Question, key: CacheKey) {
    self.index = index
    self.question = question
    self.key = key
  }
}

/// A request that waits for an upstream.
struct Waiter {
  var request: Request
  var sink: any ReplySink
  /// The header, the question in the client's letter case, and any local CNAMEs that led here.
  var replySoFar: [UInt8]
  var answerCount: Int
  /// Where it is counted against the limit, unless it is the one that its query counts for.
  var share: InFlightLimit.Share?
}

/// A loop's pending queries, found by question and route so that identical ones share one.
struct PendingQueries {
  private var all: [PendingQuery] = []
  private var spare: [Int] = []
  private var table = HashIndex()

  var active: [PendingQuery] { all.filter(\.isActive) }

  func find(_ question: @_addressable Question, _ key: CacheKey, route: Int) -> PendingQuery? {
    var candidates = table.candidates(hash: key.hash)
    while let index = table.next(of: &candidates) {
      let query = all[index]
      if query.key == key, query.route == route, query.question == question { return query }
    }
    return nil
  }

  mutating func add(
    _ question: @_addressable Question, _ key: CacheKey, route: Int, at now: Instant
  ) -> PendingQuery {
    let index = spare.popLast() ?? all.count
    if index == all.count { all.append(PendingQuery(index: index, question: question, key: key)) }
    let query = all[index]
    query.question = question
    query.key = key
    query.route = route
    query.started = now
    query.isActive = true
    query.isSlow = false
    table.insert(index, hash: key.hash)
    return query
  }

  /// Lets no more clients join a query. Its object stays untouched until it is `recycle`d.
  mutating func close(_ query: PendingQuery) {
    table.remove(query.index, hash: query.key.hash)
    query.isActive = false
  }

  mutating func recycle(_ query: PendingQuery) {
    // Room for one or two clients is kept. A crowd's is given back.
    query.waiters.removeAll(keepingCapacity: query.waiters.capacity <= 2)
    spare.append(query.index)
  }
}
