import Primitives
import Settings
import TextTools

/// Turns a list's text into an index.
package final class ListCompiler {
  /// Of a list's unpacked text: about fifty million names.
  package static let sizeLimit = 1 << 30
  /// Patterns stay in memory, at about 300 bytes each and 600 for a regular expression. The largest
  /// published lists have a few thousand.
  static let patternLimit = 100_000
  static let expressionLimit = 20_000
  static let patternsLengthLimit = 8 << 20
  static let examplesLengthLimit = 16384
  private static let examplesPerReason = 2

  private var sorter: EntrySorter
  private var layout = IndexLayout()
  private var namesRead = 0
  private var patterns = ByteBuffer()
  private var patternHashes: Set<Int> = []
  private var expressions = 0
  private var examples = ByteBuffer()
  private var skipsByReason: [SkipReason: Int] = [:]
  private var linesByFormat = FormatTally()
  private var failure: Failure?

  private init(sorter: consuming EntrySorter) { self.sorter = sorter }

  /// `index` and `scratch` start empty. A fault in the list is a usage failure, which reads like
  /// "it is a web page". Any other failure is a store's.
  package static func compile(
    _ source: any ByteStore, options: ListSource, into index: any ByteStore,
    scratch: any ByteStore, runLength: Int? = nil
  ) throws(Failure) {
    let compiler = ListCompiler(
      sorter: EntrySorter(scratch: scratch, runLength: runLength ?? EntrySorter.usualRunLength))
    try ListReader.read(source, options: options, into: compiler) { piece throws(Failure) in
      compiler.layout.source.add(piece)
      if let failure = compiler.failure { throw failure }
    }
    if let failure = compiler.failure { throw failure }
    try compiler.write(to: index)
  }

  private func write(to index: any ByteStore) throws(Failure) {
    layout.format = linesByFormat.commonest
    layout.rules = patternHashes.count
    var writer = IndexWriter(index, layout: layout)
    try sorter.finish { entry, rank throws(Failure) in try writer.add(entry, rank: rank) }
    try writer.finish(patterns: patterns, examples: examples)
  }
}

extension ListCompiler: LineSink {
  func add(name: Span<UInt8>, form: RuleForm) {
    guard failure == nil else { return }
    namesRead += 1
    if namesRead > IndexLayout.nameLimit {
      failure = .usage("it has more than \(IndexLayout.nameLimit) names")
    }
    do { try sorter.add(name: name, forms: form.bit) } catch { failure = error }
  }

  func add(_ network: IPNetwork, kind: RuleForm.Kind) {
    let key = NetworkKey(network)
    add(name: key.span, form: RuleForm(network: kind))
  }

  func add(_ rule: PatternRule) throws(SkipReason) {
    guard !patternHashes.contains(rule.text.hashValue) else { return }
    guard patternHashes.count < Self.patternLimit,
      patterns.count + rule.text.utf8.count < Self.patternsLengthLimit,
      !rule.isExpression || expressions < Self.expressionLimit
    else { throw .tooMany }
    patternHashes.insert(rule.text.hashValue)
    if rule.isExpression { expressions += 1 }
    patterns.append(rule.text + "\n")
  }

  func finish(line: Span<UInt8>, number: Int, outcome: Result<ListFormat?, SkipReason>) {
    switch outcome {
    case .success(let format): if let format { linesByFormat.count(format) }
    case .failure(let reason):
      layout.skipped += 1
      skipsByReason[reason, default: 0] += 1
      guard skipsByReason[reason, default: 0] <= Self.examplesPerReason else { return }
      let text = line.trimmed().extracting(first: SkippedLine.textLimit)
      examples.append(bigEndian: UInt32(clamping: number))
      examples.append(reason.rawValue)
      examples.append(UInt8(text.count))
      examples.append(text)
    }
  }
}

/// Counts lines by syntax. It looks a syntax up only when it changes, which is rare.
private struct FormatTally {
  private var totals: [ListFormat: Int] = [:]
  private var latest = ListFormat.auto
  private var streak = 0

  mutating func count(_ format: ListFormat) {
    if format != latest {
      totals[latest, default: 0] += streak
      latest = format
      streak = 0
    }
    streak += 1
  }

  var commonest: ListFormat {
    let all = totals.merging([latest: streak], uniquingKeysWith: +)
    return ListFormat.allCases.max { all[$0, default: 0] < all[$1, default: 0] } ?? .auto
  }
}
