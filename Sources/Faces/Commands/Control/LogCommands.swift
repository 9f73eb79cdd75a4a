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
