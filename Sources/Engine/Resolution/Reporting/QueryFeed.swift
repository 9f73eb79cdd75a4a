import Primitives
import Synchronization

/// Carries one loop's log entries to the thread that keeps the log.
///
/// The loop only copies bytes into room that is already there. When the reader falls behind and the
/// room is full, entries are dropped and counted.
package final class QueryFeed: Sendable {
  private struct State: ~Copyable {
    var bytes = ByteBuffer(capacity: capacity)
    var count = 0
    var context: QueryBatch.Context?
    var sealed: [QueryBatch] = []
    var dropped = 0

    mutating func seal() {
      guard count > 0, let context else { return }
      sealed.append(QueryBatch(bytes: Array(bytes.span), count: count, context: context))
      bytes.removeAll()
      count = 0
      self.context = nil
    }
  }

  /// About 7,000 entries. Pages that are never written cost nothing.
  private static var capacity: Int { 512 << 10 }

  private let state = Mutex(State())
  private let notify: @Sendable () -> Void

  /// `notify` is called on the loop's thread when there is something to take.
  package init(notify: @escaping @Sendable () -> Void) { self.notify = notify }

  /// Everything since the last call, and how many entries were dropped in that time.
  package func take() -> (batches: [QueryBatch], dropped: Int) {
    state.withLock { state in
      state.seal()
      return (exchange(&state.sealed, with: []), exchange(&state.dropped, with: 0))
    }
  }

  fileprivate func add(_ bytes: Span<UInt8>, count: Int, context: QueryBatch.Context) {
    state.withLock { state in
      if state.context !== context { state.seal() }
      guard state.bytes.count + bytes.count <= Self.capacity, state.sealed.count < 8 else {
        state.dropped += count
        return
      }
      state.bytes.append(bytes)
      state.count += count
      state.context = context
    }
    notify()
  }
}

/// Gathers a loop's log entries, so that the feed's lock is taken once for hundreds of queries.
struct QueryLogBuffer: ~Copyable {
  private static var flushSize: Int { 60 << 10 }
  private static var flushDelay: Interval { .milliseconds(200) }

  var context: QueryBatch.Context
  /// When the entries must leave, if there are any.
  private(set) var deadline: Instant?
  private let feed: QueryFeed?
  private var bytes = ByteBuffer(capacity: 64 << 10)
  private var count = 0
  private var began = Timestamp(milliseconds: 0)
  private var latest = Timestamp(milliseconds: 0)

  init(feed: QueryFeed?, context: QueryBatch.Context) {
    self.feed = feed
    self.context = context
  }

  /// Starts a run of entries, reading the wall clock once for all of them. Returns its deadline.
  mutating func begin(at now: Instant, wallTime: Timestamp) -> Instant {
    // `now` may be older than `wallTime`, by more in one run than in the next. Only a clock that has
    // really been set back may put entries out of order.
    began = latest - wallTime < .seconds(5) ? max(wallTime, latest) : wallTime
    deadline = now + Self.flushDelay
    return now + Self.flushDelay
  }

  mutating func add(
    _ request: @_addressable Request, _ outcome: Outcome, privacy: LogPrivacy, at now: Instant
  ) {
    guard let deadline else { return }
    latest = began + (now - (deadline - Self.flushDelay))
    QueryBatch.append(
      request, outcome, at: latest,
      duration: now - request.evaluation.time, privacy: privacy, to: &bytes)
    count &+= 1
    if bytes.count >= Self.flushSize { flush() }
  }

  mutating func flush() {
    if count > 0 { feed?.add(bytes.span, count: count, context: context) }
    bytes.removeAll()
    count = 0
    deadline = nil
  }
}
