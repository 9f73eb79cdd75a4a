import Platform
import Primitives

/// Reads the running proxy's query log, with a command's filters.
struct LogReader {
  /// The most entries in one listing, which is held in memory. For more, read queries.db with sqlite3.
  static let longestRun = 100_000

  private let admin: AdminClient
  private let filters: [String: String?]

  init(_ invocation: Invocation) throws(Failure) {
    var filters = try invocation.period()
    filters["client"] = try invocation.client()
    filters["search"] = invocation.value("TEXT")
    for name in ["result", "type"] { filters[name] = invocation.value(name) }
    self.filters = filters
    admin = try invocation.admin()
  }

  func rankings(limit: Int?) throws(Failure) -> JSON {
    try admin.call("GET", "top", filters.merging(["limit": limit?.description]) { $1 })
  }

  /// Newest first.
  func queries(limit: Int, after: JSON?) throws(Failure) -> [JSON] {
    var queries: [JSON] = []
    var before: Int? = nil
    repeat {
      let range = [
        "limit": "\(min(limit - queries.count, 1000))", "before": before?.description,
        "after": after?["id"].shown,
      ]
      let page = try admin.call("GET", "queries", filters.merging(range) { $1 })
      queries += page["queries"].elements
      before = page["next"].integer
    } while before != nil && queries.count < limit
    return queries
  }

  /// Ends when nobody reads the output any more, or the proxy has gone.
  func follow(_ first: [JSON], asJSON: Bool) throws(Failure) -> Int32 {
    var fresh = first
    var newest = first.first
    var printer = QueryPrinter()
    while true {
      if !fresh.isEmpty {
        let text =
          asJSON ? fresh.reversed().map(\.text).joined(separator: "\n") : printer.text(of: fresh)
        guard Terminal.print(text) else { return 0 }
      }
      Clock.sleep(.milliseconds(500))
      fresh = try queries(limit: 10_000, after: newest)
      newest = fresh.first ?? newest
    }
  }

  func reasonForNothing() throws(Failure) -> String {
    if try admin.call("GET", "status")["query_log"]["mode"] == .string("off") {
      return "The query log is off. Set query_log.mode to memory or disk."
    }
    return filters.values.contains { $0 != nil } ? "No query matches." : "No queries yet."
  }
}
