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
    var tasks: [@Sendable (LogStore, LogReports) -> Void] = []
    /// The latest, if the thread has not taken it yet.
    var directory: DeviceDirectory?
    /// Not a task, because those run after the entries that came with them.
    var keepsRecentBlocks = false
    var health = Health()
  }

  /// Requests that may wait for a disk that hangs.
  private static let taskLimit = 256

  private let shared = Mutex(Shared())
  /// Unlike a loop's mailbox, it can be signalled without allocating.
  private let work = Semaphore()

  package init(_ settings: QueryLogSettings, stateFolder: String) throws(Failure) {
    try Thread.detach(name: "pinion-queries") { [self] in
      let store = LogStore(folder: stateFolder) { [work] in work.signal() }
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
    post { store, _ in store.configure(settings, at: Clock.now) }
  }

  /// Starts the record of each device's blocks, or ends and forgets it.
  package func keepRecentBlocks(_ isWanted: Bool) {
    shared.withLock { $0.keepsRecentBlocks = isWanted }
    work.signal()
  }

  /// Newest first. `device` is a `Device.id`.
  package func recentBlocks(
    of device: ClientMatcher, on loop: EventLoop,
    completion: @escaping (Result<[RecentBlock], Failure>) -> Void
  ) {
    ask(from: loop, completion) { $0.recentBlocks(of: device) }
  }

  /// Says which device each client is from now on.
  package func adopt(_ directory: DeviceDirectory) {
    shared.withLock { $0.directory = directory }
    work.signal()
  }

  /// Newest first. `client` is any way of naming a device.
  package func entries(
    matching search: LogSearch, client: String?, on loop: EventLoop,
    completion: @escaping (Result<[LogEntry], Failure>) -> Void
  ) {
    ask(from: loop, completion) { reports throws(Failure) in
      try reports.entries(matching: search, client: client)
    }
  }

  /// The most recently seen first.
  package func devices(
    in scope: ReportScope, on loop: EventLoop,
    completion: @escaping (Result<[DeviceTotal], Failure>) -> Void
  ) {
    ask(from: loop, completion) { reports throws(Failure) in try reports.devices(in: scope) }
  }

  package func activity(
    in scope: ReportScope, on loop: EventLoop,
    completion: @escaping (Result<Activity, Failure>) -> Void
  ) {
    ask(from: loop, completion) { reports throws(Failure) in try reports.activity(in: scope) }
  }

  package func rankings(
    in scope: ReportScope, limit: Int, on loop: EventLoop,
    completion: @escaping (Result<Rankings, Failure>) -> Void
  ) {
    begin(from: loop, completion) { $0.rank(scope, limit: limit, completion: $1) }
  }

  /// Writes what is waiting. Blocks, but not for as long as a broken disk would.
  package func close() {
    let closed = Promise<Bool>()
    post { store, _ in
      store.close(at: Clock.now)
      closed.fulfil(true)
    }
    _ = closed.wait(timeout: .seconds(2))
  }

  private func ask<Answer: Sendable>(
    from loop: EventLoop, _ completion: @escaping (Result<Answer, Failure>) -> Void,
    _ question: @escaping @Sendable (LogReports) throws(Failure) -> Answer
  ) {
    begin(from: loop, completion) { reports, finish in
      finish(Result { () throws(Failure) in try question(reports) })
    }
  }

  /// Starts work on the log's thread, which may finish in a later turn.
  private func begin<Answer: Sendable>(
    from loop: EventLoop, _ completion: @escaping (Result<Answer, Failure>) -> Void,
    _ start: @escaping @Sendable (LogReports, @escaping (Result<Answer, Failure>) -> Void) -> Void
  ) {
    guard shared.withLock({ $0.tasks.count < Self.taskLimit }) else {
      return completion(.failure(Failure("the query log is not answering. Check its disk.")))
    }
    let caller = LoopHandle<(Result<Answer, Failure>) -> Void>(completion, on: loop)
    post { _, reports in start(reports) { caller.finish(with: $0) } }
  }

  private func post(_ task: @escaping @Sendable (LogStore, LogReports) -> Void) {
    shared.withLock { $0.tasks.append(task) }
    work.signal()
  }

  private func run(_ store: LogStore) {
    let reports = LogReports(store)
    while true {
      shared.withLock { $0.health = store.health }
      let now = Clock.now
      if let due = reports.isBusy ? now : store.deadline(at: now) {
        _ = work.wait(timeout: due - now)
      } else {
        work.wait()
      }
      // Tasks are taken first: whatever reached a feed before a question was asked is then in its answer.
      let (feeds, tasks) = shared.withLock { ($0.feeds, exchange(&$0.tasks, with: [])) }
      if let directory = shared.withLock({ $0.directory.take() }) {
        store.adopt(directory, at: Clock.now)
      }
      let keepsRecentBlocks = shared.withLock { $0.keepsRecentBlocks }
      store.recentBlocks = keepsRecentBlocks ? store.recentBlocks ?? RecentBlocks() : nil
      for feed in feeds {
        let (batches, dropped) = feed.take()
        store.add(batches, dropped: dropped, at: Clock.now)
      }
      for task in tasks { task(store, reports) }
      reports.advance()
      store.advance(to: Clock.now)
    }
  }
}
