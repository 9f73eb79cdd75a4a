import DNSWire
import Platform
import Primitives
import Resolution
import Settings
import Synchronization

/// The record of queries, kept by a thread of its own so that neither DNS nor the health checks ever
/// wait for a disk. The thread sleeps while no queries arrive.
package final class QueryLog: Sendable {
  package struct Health: Sendable {
    /// Entries lost because the log fell behind or could not be written.
    package var dropped = 0
    /// Why entries are not reaching the disk or the output.
    package var error: String?
  }

  private struct Shared {
    var feeds: [QueryFeed] = []
    var tasks: [@Sendable (LogStore) -> Void] = []
    var health = Health()
  }

  /// Requests that may wait for a disk that hangs.
  private static let taskLimit = 256

  private let shared = Mutex(Shared())
  /// Unlike a loop's mailbox, it can be signalled without allocating.
  private let work = Semaphore()

  package init(_ settings: QueryLogSettings, stateFolder: String) throws(Failure) {
    try Thread.detach(name: "pinion-queries") { [self] in
      let store = LogStore(path: Files.join(stateFolder, "queries.db")) { [work] in work.signal() }
      store.configure(settings, at: Clock.now)
      run(store)
    }
  }

  package var health: Health { shared.withLock { $0.health } }

  /// One for each loop.
  package func makeFeed() -> QueryFeed {
    let feed = QueryFeed { [work] in work.signal() }
    shared.withLock { $0.feeds.append(feed) }
    return feed
  }

  package func configure(_ settings: QueryLogSettings) {
    post { $0.configure(settings, at: Clock.now) }
  }

  /// Newest first.
  package func entries(
    matching search: LogSearch, on loop: EventLoop,
    completion: @escaping (Result<[LogEntry], Failure>) -> Void
  ) {
    ask(from: loop, completion) { store throws(Failure) in
      try store.entries(matching: search, at: Clock.now)
    }
  }

  package func activity(
    on loop: EventLoop, completion: @escaping (Result<[ActivitySlot], Failure>) -> Void
  ) {
    ask(from: loop, completion) { $0.statistics.activity(at: Clock.wall) }
  }

  package func rankings(
    limit: Int, on loop: EventLoop, completion: @escaping (Result<Rankings, Failure>) -> Void
  ) {
    ask(from: loop, completion) { $0.statistics.rankings(limit: limit, at: Clock.wall) }
  }

  /// Writes what is waiting. Blocks, but not for as long as a broken disk would.
  package func close() {
    let closed = Promise<Bool>()
    post {
      $0.close(at: Clock.now)
      closed.fulfil(true)
    }
    _ = closed.wait(timeout: .seconds(2))
  }

  private func ask<Answer: Sendable>(
    from loop: EventLoop, _ completion: @escaping (Result<Answer, Failure>) -> Void,
    _ question: @escaping @Sendable (LogStore) throws(Failure) -> Answer
  ) {
    guard shared.withLock({ $0.tasks.count < Self.taskLimit }) else {
      return completion(.failure(Failure("the query log is not answering. Check its disk.")))
    }
    let caller = LoopHandle<(Result<Answer, Failure>) -> Void>(completion, on: loop)
    post { store in caller.finish(with: Result { () throws(Failure) in try question(store) }) }
  }

  private func post(_ task: @escaping @Sendable (LogStore) -> Void) {
    shared.withLock { $0.tasks.append(task) }
    work.signal()
  }

  private func run(_ store: LogStore) {
    while true {
      shared.withLock { $0.health = store.health }
      let now = Clock.now
      if let due = store.deadline(at: now) {
        _ = work.wait(timeout: due - now)
      } else {
        work.wait()
      }
      // Tasks are taken first: whatever reached a feed before a question was asked is then in its answer.
      let (feeds, tasks) = shared.withLock { ($0.feeds, exchange(&$0.tasks, with: [])) }
      for feed in feeds {
        let (batches, dropped) = feed.take()
        store.add(batches, dropped: dropped, at: Clock.now)
      }
      for task in tasks { task(store) }
      store.advance(to: Clock.now)
    }
  }
}
