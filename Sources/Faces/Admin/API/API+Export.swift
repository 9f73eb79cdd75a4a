import Control
import HTTP
import Platform
import Primitives
import QueryLog

// The query log as a download.
extension API {
  static var exportOperations: [Operation] {
    [
      Operation("GET", "queries.csv", queryFilters) { api, call throws(Failure) in
        let scope = try api.reportScope(call)
        let search = try api.search(
          call, in: scope, usualLimit: QueryExport.rowLimit, largestLimit: QueryExport.rowLimit)
        guard !api.isExporting else {
          return call.respond(.error(429, "another download is being made. Wait a moment."))
        }
        api.isExporting = true
        let export = QueryExport(search, client: scope.client, api: api) { response in
          api.isExporting = false
          call.respond(response)
        }
        api.afterFlushingLoops(export.readNext)
      }
    ]
  }
}

/// One download. It reads a few entries at a time, so that only the file itself takes memory.
private final class QueryExport {
  static let rowLimit = 5000
  /// Room for `rowLimit` rows of usual length. The file is held twice while it is sent.
  private static let sizeLimit = 1_000_000
  private static let step = 250

  private let client: String?
  private let limit: Int
  private let api: API
  private let respond: (HTTPResponse) -> Void
  private var search: LogSearch
  private var file = QueryCSV()

  init(_ search: LogSearch, client: String?, api: API, respond: @escaping (HTTPResponse) -> Void) {
    self.search = search
    self.search.limit = Self.step
    self.client = client
    self.api = api
    self.respond = respond
    limit = search.limit
  }

  func readNext() {
    api.controller.queryLog.entries(matching: search, client: client, on: api.loop) { [self] in
      switch $0 {
      case .success(let entries): add(entries)
      case .failure(let failure): respond(HTTPResponse(failure))
      }
    }
  }

  private func add(_ entries: [LogEntry]) {
    for entry in entries {
      guard file.rowCount < limit, file.bytes.count < Self.sizeLimit else {
        return finish(next: search.before)
      }
      file.add(entry)
      search.before = entry.id
    }
    if entries.count < Self.step { finish(next: nil) } else { readNext() }
  }

  /// `next` is the value of `before` that gives the rest. A browser shows no header, so the file's
  /// name has it too.
  private func finish(next: Int?) {
    let suffix = next.map { "-more-before-\($0)" } ?? ""
    let name = "pinion-queries-\(Clock.wall.date)\(suffix).csv"
    var headers: HTTPHeaders = [
      "content-type": "text/csv; charset=utf-8; header=present",
      "content-disposition": "attachment; filename=\"\(name)\"",
    ]
    if let next { headers.add("x-pinion-next", "\(next)") }
    respond(HTTPResponse(headers: headers, body: file.bytes))
  }
}
