import Primitives

/// Prints runs of queries as one table, whose columns only ever grow.
struct QueryPrinter {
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
