/// A QR code drawn with half blocks, two rows of modules to a line.
struct TerminalQRCode {
  /// The light margin that a scanner needs, in modules (ISO/IEC 18004).
  private static let quietZone = 4

  private let modules: [[Bool]]

  /// In each row, "1" is a dark module.
  init(rows: [String]) { modules = rows.map { $0.map { $0 == "1" } } }

  /// The blocks are the light modules. Colour makes them white on black whatever the terminal's
  /// theme. Without it, a light terminal shows the negative.
  func text(coloured: Bool) -> String {
    let span = -Self.quietZone..<modules.count + Self.quietZone
    let lines = stride(from: span.lowerBound, to: span.upperBound, by: 2).map { row in
      let blocks = span.map { column -> Character in
        switch (isDark(row, column), isDark(row + 1, column)) {
        case (false, false): "█"
        case (false, true): "▀"
        case (true, false): "▄"
        case (true, true): " "
        }
      }
      // Themes redefine the first sixteen colours, but not these two.
      return coloured ? "\u{1B}[38;5;231;48;5;16m\(String(blocks))\u{1B}[0m" : String(blocks)
    }
    return lines.joined(separator: "\n")
  }

  private func isDark(_ row: Int, _ column: Int) -> Bool {
    modules.indices.contains(row) && modules[row].indices.contains(column) && modules[row][column]
  }
}
