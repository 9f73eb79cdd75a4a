import Control
import DNSWire
import Platform
import Primitives
import QueryLog
import Resolution
import Settings

// The routes that read the query log.
extension API {
  private static let largestPage = 1000

  static let queryFilters = [
    "client", "since", "until", "search", "result", "type", "before", "after", "limit",
  ]

  static var logOperations: [Operation] {
    let scope = ["client", "since", "until"]
    return [
      Operation("GET", "queries", queryFilters) { api, call throws(Failure) in
        try api.reportQueries(call)
      },
      Operation("GET", "top", scope + ["limit"]) { api, call throws(Failure) in
        try api.reportRankings(call)
      },
      Operation("GET", "activity", scope) { api, call throws(Failure) in
        let scope = try api.reportScope(call)
        api.afterFlushingLoops {
          api.controller.queryLog.activity(
            in: scope, on: api.loop, completion: call.unwrapping { call.answer(activity($0)) })
        }
      },
    ]
  }

  /// Reads `client`, `since` and `until`.
  func reportScope(_ call: Call) throws(Failure) -> ReportScope {
    let now = Clock.wall
    func time(_ name: String) throws(Failure) -> Timestamp? {
      try call.arguments.optional(name, as: "a length of time, such as 2h, or a date") { text in
        Timestamp(text) ?? Interval(text).map { now - $0 }
      }
    }
    let scope = ReportScope(
      client: call.arguments.values("client").last?.trimmed, since: try time("since"),
      until: try time("until"))
    if let since = scope.since, let until = scope.until, since > until {
      throw .usage("since, \(since), is later than until, \(until). Swap them.")
    }
    if scope.client != nil { try refuseSearch(under: .hideClients) }
    return scope
  }

  /// Entries from before the setting changed may still hold what it hides.
  private func refuseSearch(under privacy: QueryLogSettings.Privacy) throws(Failure) {
    guard controller.state.settings.queryLog.privacy == privacy else { return }
    throw .usage("query_log.privacy is \(privacy.rawValue), so that cannot be searched for.")
  }

  /// Gives the router a moment to name these clients, and passes on the directory that results.
  func afterNaming(_ addresses: [IPAddress], _ report: @escaping (DeviceDirectory) -> Void) {
    controller.clientNames.lookUp(addresses) { [self] in
      report(controller.configuration.devices)
    }
  }

  /// A query that has been answered is in the log by the time that `read` runs.
  func afterFlushingLoops(_ read: @escaping () -> Void) {
    controller.loops.askResolvers({ $0.flushQueryLog() }, completion: { _ in read() })
  }

  private func reportQueries(_ call: Call) throws(Failure) {
    let scope = try reportScope(call)
    var search = try search(call, in: scope, usualLimit: 100, largestLimit: Self.largestPage)
    let limit = search.limit
    // One more shows whether another page follows.
    search.limit += 1
    let report = call.unwrapping { [self] (found: [LogEntry]) in
      let page = found.prefix(limit)
      afterNaming(page.compactMap(\.client)) { directory in
        call.answer([
          "queries": page.map {
            $0.json(laterName: directory.name(of: $0.client, ifStill: $0.deviceID))
          },
          "next": found.count > limit ? page.last?.id : nil,
        ])
      }
    }
    afterFlushingLoops { [self] in
      controller.queryLog.entries(
        matching: search, client: scope.client, on: loop, completion: report)
    }
  }

  func search(_ call: Call, in scope: ReportScope, usualLimit: Int, largestLimit: Int)
    throws(Failure) -> LogSearch
  {
    let arguments = call.arguments
    let results = QueryResult.allCases.map(\.name).alternatives
    var search = LogSearch()
    search.text = try arguments.optional("search", as: "part of a name", Self.searchText)
    search.result = try arguments.optional("result", as: results) { .init(name: $0.lowercased()) }
    search.type = try arguments.type()?.description
    search.before = try arguments.number("before", in: 0...Int.max) ?? search.before
    search.after = try arguments.number("after", in: 0...Int.max - 1) ?? search.after
    search.limit = try arguments.number("limit", in: 1...largestLimit) ?? usualLimit
    search.since = scope.since ?? search.since
    search.until = scope.until ?? search.until
    if search.text != nil { try refuseSearch(under: .hideNames) }
    return search
  }

  /// The text as it would stand in a logged name.
  private static func searchText(_ text: String) -> String? {
    let part = text.trimmed.lowercased()
    if part.hasPrefix("http://") || part.hasPrefix("https://") || !part.allSatisfy(\.isASCII) {
      return Name(typed: part)?.description ?? part
    }
    return part.utf8.count <= 1024 && !part.utf8.contains(0) ? part : nil
  }

  private func reportRankings(_ call: Call) throws(Failure) {
    let limit = try call.arguments.number("limit", in: 1...Rankings.longest) ?? 10
    let scope = try reportScope(call)
    func counts(_ ranking: Rankings.Ranking) -> [JSON] {
      ranking.map { ["name": $0.name, "count": $0.count] }
    }
    let report = call.unwrapping { [self] (top: Rankings) in
      afterNaming(top.clients.compactMap(\.device.addresses.first)) { directory in
        call.answer([
          "names": counts(top.names), "blocked": counts(top.blocked),
          "clients": top.clients.map { Self.client($0, in: directory) },
          "lists": counts(top.lists), "names_since": top.namesSince,
        ])
      }
    }
    afterFlushingLoops { [self] in
      controller.queryLog.rankings(in: scope, limit: limit, on: loop, completion: report)
    }
  }

  private static func client(_ total: DeviceTotal, in directory: DeviceDirectory) -> JSON {
    let device = total.device
    let name = directory.name(of: device)
    let address = device.addresses.first(where: \.isVersion4) ?? device.addresses.first
    return [
      "client": address?.description ?? device.id.idText,
      "client_name": device.isConfigured ? name : device.tag ?? name, "device": name,
      "device_id": device.id.idText, "count": total.counts.queries,
    ]
  }

  private static func activity(_ activity: Activity) -> JSON {
    let total = activity.slots.reduce(into: QueryCounts()) { $0.add($1.counts) }
    let performance = activity.performance
    let latency: JSON = [
      "mean": performance.meanLatency?.inMilliseconds,
      "p95": performance.usualLatency?.inMilliseconds,
    ]
    return [
      "queries": total.queries, "blocked": total.blocked,
      "cache_hit_rate": performance.cacheHitRate, "latency_ms": latency,
      "slot_seconds": activity.slotLength.wholeSeconds,
      "slots": activity.slots.map {
        ["time": $0.start, "queries": $0.counts.queries, "blocked": $0.counts.blocked] as JSON
      },
    ]
  }
}

extension Histogram {
  var meanMilliseconds: Double? { count == 0 ? nil : (sum / Double(count) * 1e6).rounded() / 1000 }
}
