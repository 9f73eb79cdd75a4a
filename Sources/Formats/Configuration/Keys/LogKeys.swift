import DNSWire
import Primitives
import Settings

extension KeyTable {
  var log: Format<LogSettings> {
    let levels: [String: LogLevel] = ["warn": .warning, "err": .error]
    let keys: [Key<LogSettings>] = [
      Key("level", \.level, .choice(synonyms: levels), "The least severe level that is written"),
      Key("format", \.format, .choice(), "The form of a line"),
    ]
    return .mapping(LogSettings(), keys)
  }

  var queryLog: Format<QueryLogSettings> {
    let keys: [Key<QueryLogSettings>] = [
      Key("mode", \.mode, .choice(), "Where queries are kept"),
      Key("privacy", \.privacy, .choice(), "What is left out"),
      Key(
        "retention", \.retention, .duration(.seconds(1) ... .longest), "How long they stay on disk"),
      Key("max_size", \.maximumSize, .size((64 << 10)...(1 << 40)), "Disk space for them"),
      Key(
        "ignore", \.ignored, Format.domain.words(atMost: ListLimits.details),
        "Names under these are counted, but not logged"),
      Key("output", \.output, logOutput.optional, "Also write JSON lines: stdout, or a path"),
    ]
    return .mapping(QueryLogSettings(), keys)
  }

  private var logOutput: Format<QueryLogSettings.Output> {
    let read = { (node: Node) throws(Failure) -> QueryLogSettings.Output in
      let text = node.text?.trimmed.lowercased() ?? ""
      if ["stdout", "/dev/stdout"].contains(text) { return .standardOutput }
      // A bare word, such as syslog or off, is not meant as a file's name.
      guard text.contains(where: { $0 == "/" || $0 == "." }) else {
        throw node.mismatch(expected: "stdout, or a path such as /var/lib/pinion/queries.jsonl")
      }
      return .file(try path.read(node))
    }
    let write = { (output: QueryLogSettings.Output) -> JSON in
      if case .file(let path) = output { .string(path) } else { .string("stdout") }
    }
    return Format(read: read, write: write, schema: path.schema)
  }
}
