import Control
import DNSWire
import Filtering
import Platform
import Primitives

/// Names as people keep them: one on a line, as web addresses, as hosts lines, or in a CSV column.
struct NameFile {
  private static let sizeLimit = 32 << 20
  private static let headings = ["name", "domain", "host", "hostname", "url"]

  /// In the order of the file, with repeats.
  private(set) var names: [CompactName] = []
  /// The numbers of the lines that are neither a name nor a comment.
  private(set) var skipped: [Int] = []
  private var column: (index: Int, separator: Character)?

  init(at path: String) throws(Failure) {
    let text: String
    do { text = try Files.readText(path, limit: Self.sizeLimit) } catch {
      throw .usage(error.message)
    }
    let lines = text.split(omittingEmptySubsequences: false, whereSeparator: \.isNewline)
    for (index, whole) in lines.enumerated() {
      let line = whole.trimmed
      let isBlank = line.allSatisfy { $0.isWhitespace || ",;\"".contains($0) }
      if isBlank || line.hasPrefix("#") || line.hasPrefix("!") { continue }
      if column == nil, index < 10, let found = Self.column(inHeader: whole) {
        // What came before the header was a title.
        column = found
        names = []
        skipped = []
      } else if let found = names(in: whole) {
        names += found
      } else {
        skipped.append(index + 1)
      }
    }
  }

  private static func column(inHeader line: Substring) -> (index: Int, separator: Character)? {
    for separator: Character in [",", ";", "\t"] {
      let cells = line.cells(separatedBy: separator).map { $0.lowercased() }
      if let index = headings.lazy.compactMap({ cells.firstIndex(of: $0) }).first {
        return (index, separator)
      }
    }
    return nil
  }

  private func names(in line: Substring) -> [CompactName]? {
    if let column {
      let cell = line.cells(separatedBy: column.separator).dropFirst(column.index).first
      return cell.flatMap(Self.name).map { [$0] }
    }
    let words = line.split(whereSeparator: \.isWhitespace).prefix { !$0.hasPrefix("#") }
    if let first = words.first, words.count > 1, IPAddress(ignoringZone: String(first)) != nil {
      let hosts = try? HostsFile(reading: MemoryStore(Array(line.utf8)))
      return hosts?.skipped == 0 ? hosts?.entries.flatMap(\.names) : nil
    }
    let content = words.joined(separator: " ")[...]
    let cells = content.cells(separatedBy: content.contains(";") ? ";" : ",")
    // Among other cells, such as a rank, only a dot marks a name.
    let found = cells.filter { cells.count == 1 || $0.contains(".") }.compactMap(Self.name)
    return found.isEmpty ? nil : found
  }

  private static func name(_ text: String) -> CompactName? {
    guard let name = Name(typed: text), name.isHostName else { return nil }
    return CompactName(name)
  }
}

extension Name {
  /// Whether it has only the bytes of a host's name, and is not an address or a number.
  var isHostName: Bool {
    let text = description
    return text.utf8.allSatisfy { $0.isLetter || $0.isDigit || "-_.".utf8.contains($0) }
      && text.split(separator: ".").last?.contains(where: \.isLetter) == true
  }
}

extension Substring {
  /// The cells of one CSV row, without their quotes.
  fileprivate func cells(separatedBy separator: Character) -> [String] {
    var cells = [""]
    var isQuoted = false
    for character in self {
      if character == "\"" {
        isQuoted.toggle()
      } else if character == separator, !isQuoted {
        cells.append("")
      } else {
        cells[cells.count - 1].append(character)
      }
    }
    return cells.map(\.trimmed)
  }
}
