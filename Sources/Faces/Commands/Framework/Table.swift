import Platform
import Primitives

/// A meaning that a terminal shows as a colour. The words must carry it too.
package enum Style: String, Sendable {
  case plain = ""
  case heading = "1"
  case faint = "2"
  case bad = "31"
  case good = "32"
  case warning = "33"

  /// Colours the text if standard output is a terminal that wants it.
  package func applied(to text: String, coloured: Bool = Terminal.showsColour) -> String {
    coloured && self != .plain ? "\u{1B}[\(rawValue)m\(text)\u{1B}[0m" : text
  }
}

/// Aligned columns. Cells are escaped, so they may hold untrusted text.
package struct Table {
  package struct Cell: ExpressibleByStringInterpolation {
    let text: String
    let style: Style
    var isNumber = false

    package init(_ text: String, _ style: Style = .plain) {
      self.text = text.printable
      self.style = style
    }

    package init(stringLiteral text: String) { self.init(text) }

    /// A column that holds a number is aligned to the right.
    package static func number(_ value: some CustomStringConvertible, _ style: Style = .plain)
      -> Cell
    {
      var cell = Cell(value.description, style)
      cell.isNumber = true
      return cell
    }
  }

  private var rows: [[Cell]]

  /// Without headings, the table has no first row of them.
  package init(_ headings: String...) {
    rows = headings.isEmpty ? [] : [headings.map { Cell($0, .heading) }]
  }

  package mutating func add(_ cells: Cell...) { rows.append(cells) }

  /// Without a final newline.
  package func text(indent: Int = 0, coloured: Bool = Terminal.showsColour) -> String {
    let columns = (0..<(rows.map(\.count).max() ?? 0)).map { column in
      let cells = rows.compactMap { $0.dropFirst(column).first }
      return (width: cells.map(\.text.count).max() ?? 0, isNumeric: cells.contains { $0.isNumber })
    }
    let lines = rows.map { row in
      var line = ""
      var gap = indent
      for (cell, column) in zip(row, columns) {
        let padding = column.width - cell.text.count
        if column.isNumeric { gap += padding }
        if !cell.text.isEmpty {
          line += String(repeating: " ", count: gap)
          line += cell.style.applied(to: cell.text, coloured: coloured)
          gap = 0
        }
        gap += column.isNumeric ? 2 : padding + 2
      }
      return line
    }
    return lines.joined(separator: "\n")
  }
}
