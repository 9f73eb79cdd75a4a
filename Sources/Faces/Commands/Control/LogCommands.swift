import Platform
import Primitives
import Resolution

extension Command {
  static var log: Command {
    Command(
      name: "log", summary: "Show the latest queries",
      details: """
        The table has the newest query last. --json prints them newest first, or with --follow one
        object a line as they arrive.
        """,
      arguments: [Argument("TEXT", "Only names that contain this", count: .optional)],
      options: [
        Option("follow", letter: "f", "Keep printing new queries"),
        .loggedClient,
        Option(
          "result", value: "RESULT", "Only those with this result, such as blocked",
          completion: .words(QueryResult.allCases.map(\.name))),
        Option("type", value: "TYPE", "Only this record type"),
        Option("limit", letter: "n", value: "COUNT", "How many (default: 50)"),
      ] + Option.period + [.json]
    ) { invocation throws(Failure) in
      let reader = try LogReader(invocation)
      let limit = try invocation.count("limit", upTo: LogReader.longestRun) ?? 50
      let queries = try reader.queries(limit: limit, after: nil)
      if invocation.has("follow") {
        return try reader.follow(queries, asJSON: invocation.wantsJSON)
      }
      if queries.isEmpty, !invocation.wantsJSON {
        Terminal.printError(try reader.reasonForNothing())
      } else {
        var printer = QueryPrinter()
        invocation.report(["queries": queries]) { printer.text(of: queries) }
      }
      return 0
    }
  }

  static var top: Command {
    Command(
      name: "top", summary: "Show the busiest names and devices, and the lists' hits",
      details: "Without a period, it covers the last 24 hours.",
      options: [
        .loggedClient,
        Option("limit", letter: "n", value: "COUNT", "How many of each (default: 10)"),
      ] + Option.period + [.json]
    ) { invocation throws(Failure) in
      let limit = try invocation.count("limit", upTo: 100)
      let reader = try LogReader(invocation)
      let answer = try reader.rankings(limit: limit)
      let tables = [
        ("names", "NAME"), ("blocked", "BLOCKED NAME"), ("clients", "CLIENT"), ("lists", "LIST"),
      ]
      .filter { !answer[$0.0].elements.isEmpty }.map { key, heading in
        var table = Table("QUERIES", heading)
        for row in answer[key].elements {
          table.add(
            .number(row["count"].shown),
            .init(key == "clients" ? row.clientLabel : row["name"].shown))
        }
        return table.text()
      }
      if tables.isEmpty, !invocation.wantsJSON {
        Terminal.printError(try reader.reasonForNothing())
      } else {
        let start = answer["names_since"].asLocalTime
        let note =
          start.isEmpty ? [] : [Style.faint.applied(to: "Names are known from \(start) on.")]
        invocation.report(answer) { (tables + note).joined(separator: "\n\n") }
      }
      return 0
    }
  }
}

extension Option {
  fileprivate static var loggedClient: Option {
    Option("client", value: "DEVICE", "Only this device's, by name, address or MAC address")
  }
}

extension Invocation {
  func count(_ name: String, upTo limit: Int) throws(Failure) -> Int? {
    try value(name, as: "a number from 1 to \(limit)") {
      Int($0).flatMap { (1...limit).contains($0) ? $0 : nil }
    }
  }
}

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

/// Prints runs of queries as one table, whose columns only ever grow.
private struct QueryPrinter {
  /// One long name should not push every other row off the screen.
  private static let widestColumn = 48

  private var widths = [0, 15, 9, 5, 32, 8]
  private var needsHeadings = true

  /// Takes them newest first.
  mutating func text(of queries: [JSON]) -> String {
    let headings = ["TIME", "CLIENT", "RESULT", "TYPE", "NAME", "TOOK", "WHY"]
    let rows =
      (exchange(&needsHeadings, with: false) ? [headings] : []) + queries.reversed().map(Self.cells)
    for row in rows { widths = zip(widths, row).map { max($0, min($1.count, Self.widestColumn)) } }
    let lines = rows.map { row in
      var cells = zip(row, widths).enumerated().map { index, column in
        let padding = String(repeating: " ", count: max(column.1 - column.0.count, 0))
        return index == 5 ? padding + column.0 : column.0 + padding
      }
      cells[2] = Self.style(ofResult: row[2]).applied(to: cells[2])
      let line = (cells + row.suffix(1).filter { !$0.isEmpty }).joined(separator: "  ")
      return row == headings ? Style.heading.applied(to: line) : line
    }
    return lines.joined(separator: "\n")
  }

  private static func cells(_ query: JSON) -> [String] {
    let client = query["client_name"] == .null ? query["client"] : query["client_name"]
    let reasons = [
      query["upstream"].shown, query["list"] == .null ? query["cause"].shown : query["list"].shown,
      query["rule"].shown, query["alias"] == .null ? "" : "via \(query["alias"].shown)",
      query["response_code"] == .string("NOERROR") ? "" : query["response_code"].shown,
    ]
    return [
      query["time"].asLocalTime, client.string?.printable ?? "hidden",
      query["result"].shown, query["type"].shown, query["name"].string?.printable ?? "hidden",
      query["duration_ms"].asMilliseconds, reasons.filter { !$0.isEmpty }.joined(separator: " "),
    ]
  }

  private static func style(ofResult result: String) -> Style {
    switch result {
    case "blocked": .bad
    case "failed", "stale", "refused", "malformed": .warning
    default: .plain
    }
  }
}
