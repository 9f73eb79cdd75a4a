import Primitives
import QueryLog

/// Entries of the query log as an RFC 4180 file, in which no cell can become a formula.
struct QueryCSV {
  /// Fields of the API's rows, after the time. The ID is left out: a spreadsheet would round it.
  private static let fields = [
    "device", "client", "name", "type", "result", "response_code", "service", "cause", "alias",
    "rule", "list", "upstream", "transport", "duration_ms", "device_id",
  ]
  /// With their full-width and small forms, which some spreadsheets read as the same.
  private static let formulaStarts = Set("=+-@＝＋－＠﹦﹢﹣﹫−".unicodeScalars)

  /// Without a byte order mark, Excel would not take the file for UTF-8.
  private(set) var bytes = Array("\u{FEFF}".utf8)
  private(set) var rowCount = 0

  init() { addLine(["time_utc"] + Self.fields) }

  mutating func add(_ entry: LogEntry) {
    let row = entry.json()
    let cells = Self.fields.map { field in
      let value = row[field == "device" ? "client_name" : field]
      return value == .null ? "" : value.string ?? value.text
    }
    addLine(["\(entry.time.date) \(entry.time.timeOfDay)"] + cells)
    rowCount += 1
  }

  /// Puts an apostrophe before whatever would start a formula. That may also be after a semicolon
  /// or a comma, since a spreadsheet that expects another separator starts a new cell there.
  static func cell(_ text: String) -> String {
    var cell = String.UnicodeScalarView()
    var isAtStart = true
    for scalar in text.unicodeScalars {
      let category = scalar.properties.generalCategory
      let isBlank = scalar.properties.isWhitespace || category == .control || category == .format
      if isAtStart, formulaStarts.contains(scalar) { cell.append("'") }
      if scalar == "\"" { cell.append(scalar) }
      cell.append(category == .control ? " " : scalar)
      isAtStart = scalar == ";" || scalar == "," || (isAtStart && (isBlank || scalar == "\""))
    }
    let needsQuotes = cell.contains { $0 == "\"" || $0 == "," || $0 == ";" }
    return needsQuotes ? "\"\(String(cell))\"" : String(cell)
  }

  private mutating func addLine(_ cells: [String]) {
    bytes += cells.map(Self.cell).joined(separator: ",").utf8
    bytes += "\r\n".utf8
  }
}
