import Platform
import Primitives
import Resolution
import Settings

/// Answers questions from a `LogStore`, on the log's thread.
///
/// A ranking may have to read millions of rows. It does so a step at a time, so that new entries and
/// other questions get their turn.
final class LogReports {
  typealias Completion = (Result<Rankings, Failure>) -> Void

  private struct Scan {
    var search: LogSearch
    var selection: ClientSelection?
    var limit: Int
    var completion: Completion
    var tally = RowTally()

    var period: Period { Period(since: search.since, until: search.until) }
  }

  private static let scanLimit = 16

  private let store: LogStore
  /// Only the first is under way, so only it holds a tally.
  private var scans: [Scan] = []

  init(_ store: LogStore) { self.store = store }

  var isBusy: Bool { !scans.isEmpty }

  func entries(matching search: LogSearch, client: String?) throws(Failure) -> [LogEntry] {
    var search = search
    search.client = try selection(typed: client)?.rows
    return try store.entries(matching: search, at: Clock.now)
  }

  func recentBlocks(of device: ClientMatcher) -> [RecentBlock] {
    let directory = store.history.devices.directory
    return store.recentBlocks?.blocks(of: device, directory: directory, at: Clock.wall) ?? []
  }

  func devices(in scope: ReportScope) throws(Failure) -> [DeviceTotal] {
    try store.history.deviceTotals(in: scope.period(at: Clock.wall))
  }

  func activity(in scope: ReportScope) throws(Failure) -> Activity {
    let now = Clock.wall
    return try store.history.activity(
      of: try selection(typed: scope.client)?.devices, since: scope.since,
      until: scope.period(at: now).until, at: now)
  }

  func rank(_ scope: ReportScope, limit: Int, completion: @escaping Completion) {
    do throws(Failure) {
      let now = Clock.wall
      let period = scope.period(at: now)
      if isBestAnsweredByCounters(scope, at: now) {
        return completion(.success(try rankingsOfCounters(in: period, limit: limit, at: now)))
      }
      guard scans.count < Self.scanLimit else {
        throw Failure("the query log is busy with other rankings. Try again in a moment.")
      }
      let selection = try selection(typed: scope.client)
      var search = LogSearch()
      search.client = selection?.rows
      search.since = period.since
      search.until = period.until
      scans.append(Scan(search: search, selection: selection, limit: limit, completion: completion))
    } catch { completion(.failure(error)) }
  }

  /// Does one short step of the oldest ranking.
  func advance() {
    guard !scans.isEmpty else { return }
    var scan = scans.removeFirst()
    do throws(Failure) {
      guard let cursor = try store.tally(scan.search, into: &scan.tally, at: Clock.now) else {
        return scan.completion(.success(try rankings(of: scan)))
      }
      scan.search.before = cursor
      scans.insert(scan, at: 0)
    } catch { scan.completion(.failure(error)) }
  }

  private func selection(typed text: String?) throws(Failure) -> ClientSelection? {
    guard let text else { return nil }
    do throws(Failure) {
      return try store.history.devices.selection(typed: text) { client throws(Failure) in
        var search = LogSearch()
        search.client = client
        search.limit = 1
        return try !store.entries(matching: search, at: Clock.now).isEmpty
      }
    } catch { throw error.within("client") }
  }

  /// The counters have the last day's names, which is more than the rows in memory have.
  private func isBestAnsweredByCounters(_ scope: ReportScope, at now: Timestamp) -> Bool {
    guard scope.client == nil, scope.until == nil else { return false }
    let length = scope.since.map { now - $0 } ?? .days(1)
    return length >= .days(1) && (length < .days(1) + .minutes(1) || !store.isOnDisk)
  }

  private func rankingsOfCounters(in period: Period, limit: Int, at now: Timestamp) throws(Failure)
    -> Rankings
  {
    let start = max(now - .days(1) - .minutes(1), try store.topNamesStart())
    return Rankings(
      names: store.topNames.ranking(ofBlocked: false, limit: limit, at: now),
      blocked: store.topNames.ranking(ofBlocked: true, limit: limit, at: now),
      clients: Self.busiest(try store.history.deviceTotals(in: period), limit: limit),
      lists: Tally(try store.history.listHits(in: period)).ranking(limit: limit),
      namesSince: start > period.since ? start : nil)
  }

  private func rankings(of scan: Scan) throws(Failure) -> Rankings {
    let oldest = try store.oldestTime()
    let isCovered = oldest <= scan.period.since
    var clients = try store.history.deviceTotals(in: scan.period)
    if let selection = scan.selection {
      clients.removeAll { !selection.devices.contains($0.device.id) }
    }
    // Totals are by the hour, which is too coarse for a short period.
    let prefersRows = isCovered && scan.period.length < .days(1)
    for index in clients.indices where prefersRows {
      let counts = clients[index].device.rowIDs.compactMap { scan.tally.deviceIDs.counts[$0] }
      clients[index].counts = QueryCounts(queries: counts.reduce(0, +), blocked: 0)
    }
    // The totals do not say which device a list's hits were for.
    let hidesNames = store.privacy == .hideNames
    let lists =
      scan.selection != nil || (prefersRows && !hidesNames)
      ? scan.tally.lists : Tally(try store.history.listHits(in: scan.period))
    return Rankings(
      names: hidesNames ? [] : scan.tally.names.ranking(limit: scan.limit),
      blocked: hidesNames ? [] : scan.tally.blocked.ranking(limit: scan.limit),
      clients: Self.busiest(clients, limit: scan.limit), lists: lists.ranking(limit: scan.limit),
      namesSince: isCovered ? nil : oldest)
  }

  private static func busiest(_ totals: [DeviceTotal], limit: Int) -> [DeviceTotal] {
    let active = totals.filter { $0.counts.queries > 0 }
    return Array(active.sorted { $0.counts.queries > $1.counts.queries }.prefix(limit))
  }
}
