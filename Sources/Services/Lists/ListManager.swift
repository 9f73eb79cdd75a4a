import Downloads
import Filtering
import Platform
import Primitives
import Settings
import Synchronization

/// Keeps the running proxy's filter up to date. It lives on the control loop, and hands everything
/// slow to other threads.
package final class ListManager {
  /// New settings with their lists loaded, but not yet in force.
  package struct Prepared: Sendable {
    fileprivate let set: ListSet
  }

  private final class ByteCount: Sendable {
    let value = Atomic(0)
  }

  /// So that one slow publisher does not hold up the rest.
  private static let downloadLimit = 3

  /// Called with each new filter that a download brings.
  package var onChange: (Filter) -> Void = { _ in }

  private let loop: EventLoop
  private let resolve: Download.Resolve
  private var set: ListSet
  /// Plans, requests and downloads are all kept by their subscription's key.
  private var refreshes: [String: RefreshPlan] = [:]
  private var requested: Set<String> = []
  private var downloading: [String: ByteCount] = [:]
  private var waiters: [(keys: Set<String>, completion: ([ListStatus]) -> Void)] = []
  private var isRebuilding = false
  private var uniqueRules: [String: Int]?
  /// Downloads in a row that could not be stored.
  private var storeFailures: [String: Int] = [:]
  /// Counts commits, so that a filter built for older settings is dropped.
  private var generation = 0
  private var timer: Timer?
  private lazy var storing = RetryTimer(on: loop) { [weak self] in self?.storeLists() }
  private lazy var rebuilding = RetryTimer(on: loop) { [weak self] in self?.advance() }
  private var random = SystemRandomNumberGenerator()

  /// Blocks until every list that is available without a network is in force.
  package init(_ settings: ListSettings, loop: EventLoop, resolve: @escaping Download.Resolve)
    throws(Failure)
  {
    let store = ListStore(stateFolder: settings.stateFolder, isWritable: true)
    store.removeLeftovers()
    set = try ListSet(settings, loader: ListLoader(store: store, isUrgent: true))
    self.loop = loop
    self.resolve = resolve
    adoptPlan()
    logChanges(since: [])
  }

  /// Loads the lists as `init` does, without writing to the state folder.
  package static func inspect(_ settings: ListSettings) throws(Failure) -> [ListStatus] {
    let set = try ListSet(inspecting: settings)
    return set.statuses + set.disabledStatuses
  }

  package var filter: Filter { self.set.filter }

  /// The lists in force, for work on another thread.
  package var lists: ListSet { self.set }

  /// The files whose change calls for a reload.
  package var localPaths: [String] {
    self.set.plan.lists.compactMap { $0.path ?? $0.options.passwordFile }
  }

  package var statuses: [ListStatus] {
    zip(set.plan.lists, set.statuses).map { list, status in
      var status = status
      status.failures = refreshes[list.key]?.failures ?? 0
      status.received = downloading[list.key]?.value.load(ordering: .relaxed) ?? 0
      status.isUpdating =
        downloading[list.key] != nil || requested.contains(list.key)
        || (isRebuilding && !set.isInForce(list))
      return status
    }
  }

  /// For each list by name, how many of its rules no other has. It is worked out once for each filter.
  package func countUniqueRules(completion: @escaping ([String: Int]) -> Void) {
    if let uniqueRules { return completion(uniqueRules) }
    loop.offload { [filter] in
      Dictionary(uniqueKeysWithValues: zip(filter.listNames, (try? filter.uniqueRules()) ?? []))
    } completion: { [weak self, counted = ObjectIdentifier(filter)] counts in
      if let self, ObjectIdentifier(filter) == counted { uniqueRules = counts }
      completion(counts)
    }
  }

  /// Begins downloading. Call it once `resolve` works.
  package func start() {
    timer = Timer(on: loop) { [weak self] in self?.advance() }
    advance()
  }

  package func stop() { timer = nil }

  /// Reads the local lists again. Nothing changes until `commit`.
  package func prepare(
    _ settings: ListSettings, completion: @escaping (Result<Prepared, Failure>) -> Void
  ) {
    let loader = Self.loader(for: settings)
    let current = set
    loop.offload(
      {
        Result { () throws(Failure) in
          Prepared(set: try ListSet(settings, loader: loader, after: current))
        }
      }, completion: completion)
  }

  /// Puts prepared lists in force. It does not call `onChange`: the caller reads `filter`.
  package func commit(_ prepared: Prepared) {
    generation += 1
    install(prepared.set)
    adoptPlan()
    // The reload may have brought the right password, which should not wait for the next retry.
    for list in set.plan.lists where list.options.hasCredentials && list.url != nil {
      if set.loaded[list.key]?.lastError != nil { requested.insert(list.key) }
    }
    advance()
  }

  /// Downloads every subscription, and reports once the results are in force.
  package func refreshNow(completion: @escaping ([ListStatus]) -> Void) {
    requested.formUnion(Set(refreshes.keys).subtracting(downloading.keys))
    waiters.append((Set(refreshes.keys), completion))
    advance()
  }

  private static func loader(for settings: ListSettings) -> ListLoader {
    ListLoader(
      store: ListStore(stateFolder: settings.stateFolder, isWritable: true), isUrgent: false)
  }

  private func adoptPlan() {
    var plans: [String: RefreshPlan] = [:]
    for list in set.plan.lists where list.url != nil {
      let age = set.loaded[list.key]?.updated.map { Clock.wall - $0 }
      plans[list.key] = refreshes[list.key] ?? RefreshPlan(age: age, now: Clock.now, using: &random)
    }
    refreshes = plans
    requested.formIntersection(plans.keys)
    let store = Self.loader(for: set.plan.settings).store
    let keys = Set(set.loaded.keys).union(set.plan.disabled.map(\.key))
    // Removing a large file takes a while.
    loop.offload({ store.removeAll(except: keys) }, completion: { _ in })
  }

  /// Puts a set in force. Downloads that ended while it was being made are not lost.
  private func install(_ next: ListSet) {
    let old = set
    let before = set.statuses
    set = next
    for list in next.plan.lists where list.url != nil {
      if let latest = old.loaded[list.key], latest.compiled != nil { set.loaded[list.key] = latest }
    }
    guard old.filter !== next.filter else { return }
    uniqueRules = nil
    logChanges(since: before)
  }

  /// Starts whatever is due, and sleeps until more is.
  private func advance() {
    if !set.isFilterCurrent && !isRebuilding { rebuild() }
    let now = Clock.now
    timer?.cancel()
    for list in set.plan.lists where timer != nil && downloading[list.key] == nil {
      let planned = refreshes[list.key]?.due(refresh: set.plan.settings.refresh, now: now)
      guard let due = requested.contains(list.key) ? now : planned else { continue }
      if due > now {
        timer?.arm(noLaterThan: due)
      } else if downloading.count < Self.downloadLimit {
        download(list)
      }
    }
    guard !isRebuilding else { return }
    let waiting = waiters.map { (keys: $0.keys.intersection(refreshes.keys), completion: $0.1) }
    waiters = waiting.filter { !$0.keys.isEmpty }
    for waiter in waiting where waiter.keys.isEmpty { waiter.completion(statuses) }
  }

  private func download(_ list: PlannedList) {
    requested.remove(list.key)
    let received = ByteCount()
    downloading[list.key] = received
    let loader = Self.loader(for: set.plan.settings)
    let current = set.loaded[list.key] ?? .init()
    loop.offload { [resolve, proxy = set.plan.settings.proxy] in
      loader.update(list, current: current, through: proxy, resolve: resolve) {
        received.value.store($0, ordering: .relaxed)
      }
    } completion: { [weak self] in
      self?.finishDownload(of: list, with: $0)
    }
  }

  private func finishDownload(of list: PlannedList, with result: LoadedList) {
    downloading[list.key] = nil
    for index in waiters.indices { waiters[index].keys.remove(list.key) }
    if refreshes[list.key] != nil {
      set.loaded[list.key] = result
      refreshes[list.key]?.finished(
        isSuccess: result.lastError == nil, at: Clock.now, using: &random)
    }
    storeFailures[list.key] = result.unstoredSize.map { _ in storeFailures[list.key, default: 0] + 1
    }
    if result.unstoredSize != nil { storing.failed() }
    if let failure = list.status(of: result, inForce: result.compiled).updateFailure {
      Log.warning("list \(list.name): \(failure)", limitedBy: list.key)
    }
    advance()
  }

  /// Downloads again the lists that the state folder had no room for, once it has. A copy, its index and
  /// the compiler's scratch file take up to four times the download. If room was not the
  /// cause, a few attempts are enough, and the next refresh tries again.
  private func storeLists() {
    let missing = set.loaded.filter {
      refreshes[$0.key] != nil && $0.value.lastError == nil && storeFailures[$0.key, default: 0] < 4
    }
    .compactMapValues(\.unstoredSize)
    guard !missing.isEmpty else { return storing.succeeded() }
    let store = Self.loader(for: set.plan.settings).store
    loop.offload {
      missing.filter { store.hasRoom(for: 4 * $0.value) }.map(\.key)
    } completion: { [weak self] keys in
      guard let self else { return }
      requested.formUnion(keys.filter { self.refreshes[$0] != nil && self.downloading[$0] == nil })
      storing.failed()
      advance()
    }
  }

  private func rebuild() {
    isRebuilding = true
    loop.offload { [set] in
      Result { () throws(Failure) in try set.rebuilt() }
    } completion: { [weak self, generation] result in
      guard let self else { return }
      switch result {
      case .success(let next):
        if generation == self.generation {
          install(next)
          onChange(next.filter)
        }
        isRebuilding = false
        rebuilding.succeeded()
        advance()
      case .failure(let failure):
        Log.error("cannot put the updated lists in force: \(failure)", limitedBy: "rebuild")
        isRebuilding = false
        rebuilding.failed()
        for waiter in exchange(&waiters, with: []) { waiter.completion(statuses) }
      }
    }
  }

  private func logChanges(since before: [ListStatus]) {
    for status in set.statuses where status.isLoaded {
      let old = before.first { $0.name == status.name && $0.isLoaded }
      guard old?.rules != status.rules || old?.skipped != status.skipped else { continue }
      Log.info("list \(status.name): \(status.rules) rules, \(status.skipped) lines skipped")
      if let warning = status.warning { Log.warning(warning) }
    }
  }
}
