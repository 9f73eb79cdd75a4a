import DNSWire
import Primitives
import Settings

/// A file like `/etc/hosts`, read for its addresses and not as a blocklist.
package struct HostsFile: Sendable {
  package struct Entry: Equatable, Sendable {
    package var address: IPAddress
    /// In the order of the line, and never none. `localhost` and its like are left out.
    package var names: [CompactName]
  }

  private static let exampleLimit = 20

  /// One for each line that gives a name, in the order of the file.
  package private(set) var entries: [Entry] = []
  /// How many lines could not be used, in whole or in part.
  package private(set) var skipped = 0
  /// The first few of those.
  package private(set) var examples: [SkippedLine] = []
  private var names = 0

  /// A fault in the text as a whole is a usage failure, which reads like "it is a web page".
  package init(reading text: any ByteStore) throws(Failure) {
    var file = HostsFile()
    try LineReader.read(text) { line, number in file.add(line, number: number) }
    guard file.names <= ListLimits.names else {
      throw .usage("it has more than \(ListLimits.names) names. Give a blocklist in blocking.lists")
    }
    self = file
  }

  private init() {}

  private mutating func add(_ line: Span<UInt8>, number: Int) {
    guard names <= ListLimits.names else { return }
    do { try parse(line) } catch {
      skipped += 1
      guard examples.count < Self.exampleLimit else { return }
      let text = line.trimmed().extracting(first: SkippedLine.textLimit).text
      examples.append(SkippedLine(line: number, text: text, reason: error))
    }
  }

  /// Keeps a line's good names, even if it throws for a bad one.
  private mutating func parse(_ whole: Span<UInt8>) throws(SkipReason) {
    guard whole.count <= LineSplitter.lineLimit else { throw .tooLong }
    let line = whole.beforeHostsComment().trimmed()
    guard !line.isEmpty else { return }
    var offset = 0
    guard let address = LineParser.address(line.word(after: &offset)), offset < line.count else {
      throw .notHosts
    }
    var entry = Entry(address: address, names: [])
    var hasBadName = false
    while offset < line.count {
      let word = line.word(after: &offset)
      guard !LineParser.isLocalName(word) else { continue }
      if let name = Name(listed: word.text) {
        entry.names.append(CompactName(name))
      } else {
        hasBadName = true
      }
    }
    names += entry.names.count
    if !entry.names.isEmpty { entries.append(entry) }
    if hasBadName { throw .badName }
  }
}
