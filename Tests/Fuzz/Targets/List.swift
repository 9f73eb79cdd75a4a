import DNSWire
import Filtering
import Primitives
import Settings

/// The input is a list, whose last byte also picks a syntax to force. Only a trusted list rewrites
/// answers, the size of the sort's runs changes nothing, and every verdict can be traced to a line.
func checkList(_ input: [UInt8]) throws -> Bool {
  let forced = ListFormat.allCases[Int(input.last ?? 0) % ListFormat.allCases.count]
  let text = MemoryStore(input)
  let names = names(in: input)
  var hasMatched = false
  for options in [
    ListSource(source: ""), ListSource(source: "", trusted: true),
    ListSource(source: "", subdomains: input.count % 2 == 0, format: forced),
  ] {
    guard let index = try compile(text, options: options) else { continue }
    if options.trusted {
      let merged = try compile(text, options: options, runLength: 1024)
      try require(merged == index, "sorting in short runs gives the same index")
    }
    let list = try CompiledList(opening: MemoryStore(index))
    let filter = try Filter(lists: [("", list)], selections: [ListSelection(lists: [0])])
    for (name, verdict, explained) in try verdicts(of: filter, on: names) {
      try require(verdict == explained, "explain agrees on \(name): \(explained), \(verdict)")
      guard let match = verdict.match else { continue }
      hasMatched = true
      try require(list.rules > 0, "a list that matches \(name) has rules")
      if case .rewritten(_, let rewrite) = verdict, !options.trusted {
        try require(rewrite.records.isEmpty, "an untrusted list gives \(name) no records")
      }
      let origins = try filter.origins(of: [match], for: name, in: text, options: options)
      try require(origins[match] != nil, "the rule that matches \(name) stands on some line")
    }
  }
  return hasMatched
}

/// The index, or nil for a list that is refused.
func compile(_ text: MemoryStore, options: ListSource, runLength: Int? = nil) throws -> [UInt8]? {
  let index = MemoryStore()
  do {
    try ListCompiler.compile(
      text, options: options, into: index, scratch: MemoryStore(), runLength: runLength)
  } catch {
    try require(error.kind == .usage, "a bad list is blamed on the list: \(error)")
    return nil
  }
  var bytes = ByteBuffer()
  try index.read(0..<index.count, into: &bytes)
  return Array(bytes.span)
}

/// Names that a list is likely to match: its first few words, and a name below each.
func names(in text: some Collection<UInt8>) -> [Name] {
  let words = text.split { !($0.isLetter || $0.isDigit || "._-".utf8.contains($0)) }
    .filter { $0.contains(where: \.isLetter) }
    .prefix(8).map { String(decoding: $0, as: UTF8.self) }
  return (words + ["ads.example"]).flatMap { [$0, "www." + $0] }.compactMap { Name($0) }
}

/// The verdicts that queries get and that `explain` gives. Each rule in them can be named.
func verdicts(of filter: Filter, on names: [Name]) throws -> [(Name, Verdict, explained: Verdict)] {
  let matcher = Matcher(filter)
  let client = ClientIdentity(address: .loopbackVersion4)
  return try names.map { name in
    let verdict = matcher.verdict(for: name, type: .a, groups: GroupSet(), client: client)
    let explained = filter.explain(name, type: .a, groups: GroupSet(), client: client)
    for match in explained.beaten + [verdict.match].compactMap(\.self) {
      try require(filter.text(of: match, for: name) != nil, "a rule that matches \(name) has text")
    }
    return (name, verdict, explained.verdict)
  }
}
