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

  static var logOperations: [Operation] {
    let filters = ["search", "client", "result", "type", "since", "before", "after", "limit"]
    return [
      Operation("GET", "queries", filters) { api, call throws(Failure) in
        try api.reportQueries(call)
      },
      Operation("GET", "top", ["limit"]) { api, call throws(Failure) in try api.reportRankings(call)
      },
      Operation("GET", "activity") { api, call in
        api.afterFlushingLoops {
          api.controller.queryLog.activity(
            on: api.loop, completion: call.unwrapping { call.answer(activity($0)) })
        }
      },
    ]
  }

  /// A query that has been answered is in the log by the time that `read` runs.
  private func afterFlushingLoops(_ read: @escaping () -> Void) {
    controller.loops.askResolvers({ $0.flushQueryLog() }, completion: { _ in read() })
  }

  private func reportQueries(_ call: Call) throws(Failure) {
    var search = try search(call)
    let limit = search.limit
    // One more shows whether another page follows.
    search.limit += 1
    let report = call.unwrapping { [self] (found: [LogEntry]) in
      let page = found.prefix(limit)
      controller.clientNames.names(of: page.compactMap(\.client)) { names in
        call.answer([
          "queries": page.map { $0.json(clientName: $0.client.flatMap { names[$0] }) },
          "next": found.count > limit ? page.last?.id : nil,
        ])
      }
    }
    afterFlushingLoops { [self] in
      controller.queryLog.entries(matching: search, on: loop, completion: report)
    }
  }

  private func search(_ call: Call) throws(Failure) -> LogSearch {
    let arguments = call.arguments
    let results = QueryResult.allCases.map(\.name).alternatives
    var search = LogSearch()
    search.text = try arguments.optional("search", as: "part of a name", Self.searchText)
    search.client = arguments.values("client").last.map {
      controller.clientNames.client($0.trimmed)
    }
    search.result = try arguments.optional("result", as: results) { .init(name: $0.lowercased()) }
    search.type = try arguments.type()?.description
    search.since =
      try arguments.optional("since", as: "a length of time, such as 2h, or a date") { text in
        Timestamp(text) ?? Interval(text).map { Clock.wall - $0 }
      } ?? search.since
    search.before = try arguments.number("before", in: 0...Int.max) ?? search.before
    search.after = try arguments.number("after", in: 0...Int.max - 1) ?? search.after
    search.limit = try arguments.number("limit", in: 1...Self.largestPage) ?? search.limit
    // Entries from before the setting changed may still hold what it hides.
    let privacy = controller.state.settings.queryLog.privacy
    if privacy == .hideNames && search.text != nil
      || privacy == .hideClients && search.client != nil
    {
      throw .usage("query_log.privacy is \(privacy.rawValue), so that cannot be searched for.")
    }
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
    let report = call.unwrapping { [self] (top: Rankings) in
      controller.clientNames.names(of: top.clients.map(\.address)) { names in
        call.answer([
          "names": top.names.map { ["name": $0.name, "count": $0.count] as JSON },
          "blocked": top.blocked.map { ["name": $0.name, "count": $0.count] as JSON },
          "clients": top.clients.map {
            [
              "client": $0.address, "client_name": $0.device ?? names[$0.address],
              "count": $0.count,
            ]
              as JSON
          },
        ])
      }
    }
    afterFlushingLoops { [self] in
      controller.queryLog.rankings(limit: limit, on: loop, completion: report)
    }
  }

  private static func activity(_ slots: [ActivitySlot]) -> JSON {
    func total(_ field: (ActivitySlot) -> Int) -> Int { slots.map(field).reduce(0, +) }
    let duration = slots.reduce(into: Histogram()) { $0.add($1.duration) }
    let cached = total(\.cached)
    let sought = total(\.cached) + total(\.missed)
    let most = duration.buckets.first { $0.count > 0 && $0.count * 100 >= duration.count * 95 }
    return [
      "queries": total(\.queries), "blocked": total(\.blocked),
      "cache_hit_rate": sought == 0 ? nil : Double(cached) / Double(sought),
      "latency_ms": ["mean": duration.meanMilliseconds, "p95": most?.limit.inMilliseconds] as JSON,
      "slot_seconds": ActivitySlot.length.wholeSeconds,
      "slots": slots.map {
        ["time": $0.start, "queries": $0.queries, "blocked": $0.blocked] as JSON
      },
    ]
  }
}

extension Histogram {
  var meanMilliseconds: Double? { count == 0 ? nil : (sum / Double(count) * 1e6).rounded() / 1000 }
}
