import Primitives
import Settings

/// Receives the rules of a list.
protocol RuleSink: AnyObject {
  /// `name` is in lower-case wire format, without the root.
  func add(name: Span<UInt8>, form: RuleForm)
  func add(_ network: IPNetwork, kind: RuleForm.Kind)
  func add(_ rule: PatternRule) throws(SkipReason)
}

/// Tells each line's syntax and turns the line into rules. The syntaxes with more to them than a
/// name are in its extensions.
struct LineParser: ~Copyable {
  /// A shorter fragment, such as `ad.`, is in too many names: here, upload.wikimedia.org.
  private static let shortestFragment = 3

  let options: ListSource
  var dialect: Dialect
  var zone = ZoneState()
  /// The addresses of a trusted hosts list that have been given a reverse name.
  var reversedAddresses: Set<IPAddress> = []
  private var isFirstEntry = true
  private var hasRule = false
  private var name = ByteBuffer()

  init(options: ListSource, dialect: Dialect) {
    self.options = options
    self.dialect = dialect
  }

  /// Returns the line's syntax, or nil for a line that is not meant to hold a rule.
  mutating func parse(_ rawLine: Span<UInt8>, into sink: some RuleSink) throws(SkipReason)
    -> ListFormat?
  {
    guard rawLine.count <= LineSplitter.lineLimit else { throw .tooLong }
    let whole = rawLine.trimmed()
    guard !whole.isEmpty, try !isComment(whole) else { return nil }
    defer { isFirstEntry = false }
    if zone.continuesRecord(whole) { return nil }
    let nameEnd = whole.end { $0.isNameByte }
    let line = nameEnd == whole.count ? whole : Self.withoutComment(whole, nameEnd: nameEnd)
    if nameEnd < line.count, !dialect.isForBrowsers, options.format != .regex,
      let cell = Self.loneCell(in: line)
    {
      return try parse(line.extracting(cell), into: sink)
    }
    if let network = bareNetwork(line) {
      guard network.isSafeToBlock else { throw .localAddress }
      sink.add(network, kind: .listed)
      hasRule = true
      return .names
    }
    var format = try format(of: line, nameEnd: nameEnd)
    if format == .names || format == .wildcard, !line.isEmpty, dialect.isFragment(line) {
      let literal = line.indices.count { line[$0] != "*" && line[$0] != "." }
      guard literal >= Self.shortestFragment else { throw .tooWide }
      format = .adblock
    }
    switch format {
    case .names, .wildcard, .auto: try parseName(line, into: sink)
    case .hosts: try parseHosts(line, into: sink)
    case .adblock: try parseAdblock(line, into: sink)
    case .regex: try parsePiHole(line.text, into: sink)
    case .dnsmasq: try parseDnsmasq(line, into: sink)
    case .unbound: return try parseUnbound(line, into: sink) ? format : nil
    case .rpz: return try parseZone(line, into: sink) ? format : nil
    }
    hasRule = true
    return format
  }

  mutating func add(_ text: Span<UInt8>, _ form: RuleForm, to sink: some RuleSink)
    throws(SkipReason)
  {
    try name.setName(text)
    sink.add(name: name.span, form: form)
  }

  /// The address or CIDR range that is all of a line, as in lists of threats.
  private func bareNetwork(_ line: Span<UInt8>) -> IPNetwork? {
    guard !line.isEmpty, line[line.count - 1].isDigit || line[0] == ":" || line.has(":", at: 4),
      [.auto, .names, .wildcard, .adblock].contains(options.format)
    else { return nil }
    return IPNetwork(listed: line.text[...])
  }

  private mutating func isComment(_ line: Span<UInt8>) throws(SkipReason) -> Bool {
    switch line[0] {
    case "#":
      if dialect.isForBrowsers, Self.isCosmetic(line, at: 0) { throw .cosmetic }
      return true
    case "!":
      dialect.read(comment: line)
      return true
    case ";": return true
    case "/": return line.spells("//") || line.starts(with: "// ")
    case "[": return dialect.read(header: line)
    default: return false
    }
  }

  /// `##`, `#@#`, `#?#`, `#$#`, `#%#` and their combinations, before a selector or script.
  private static func isCosmetic(_ line: Span<UInt8>, at mark: Int) -> Bool {
    let close = line.end(from: mark + 1) { $0 == "@" || $0 == "?" || $0 == "$" || $0 == "%" }
    guard close < line.count, line[close] == "#" else { return false }
    // At the start of a line, `## Title` and a row of hashes are comments.
    let selector = line.end(from: close) { $0 == "#" }
    return mark > 0 || (selector < line.count && !line[selector].isBlank)
  }

  /// A comment starts after a blank, or with a single `#` right after a name.
  @_lifetime(copy line)
  private static func withoutComment(_ line: Span<UInt8>, nameEnd: Int) -> Span<UInt8> {
    if line[nameEnd] == "#", !isCosmetic(line, at: nameEnd) {
      return line.extracting(first: nameEnd)
    }
    var offset = nameEnd
    while offset < line.count {
      let blank = line.end(from: offset) { !$0.isBlank }
      offset = line.end(from: blank) { $0.isBlank }
      guard offset < line.count else { break }
      if line[offset] == "#" || line[offset] == "!" || line[offset] == ";"
        || (line[offset] == "/" && line.has("//", at: offset))
      {
        return line.extracting(first: blank)
      }
    }
    return line
  }

  /// Where the name or address is in `"a.test"` or `a.test,`, as spreadsheets save a column.
  private static func loneCell(in line: Span<UInt8>) -> Range<Int>? {
    guard !line.isEmpty, line[0] == "\"" || line[line.count - 1] == "," else { return nil }
    let quote = line[0] == "\"" ? 1 : 0
    let stop = line.end(from: quote) { $0.isNameByte || "*:/".utf8.contains($0) }
    guard stop > quote, line[quote] != "/", quote == 0 || line.has("\"", at: stop),
      line.end(from: stop + quote, while: { $0 == "," }) == line.count
    else { return nil }
    return quote..<stop
  }

  private func format(of line: Span<UInt8>, nameEnd: Int) throws(SkipReason) -> ListFormat {
    if options.format == .regex { return .regex }
    let found = nameEnd == line.count ? .names : try detectFormat(of: line, nameEnd: nameEnd)
    switch options.format {
    case .auto, .adblock, found: return found
    case .names, .wildcard: if found == .names || found == .wildcard { return found }
    default: break
    }
    throw .notUnderstood
  }

  private func detectFormat(of line: Span<UInt8>, nameEnd: Int) throws(SkipReason) -> ListFormat {
    let firstEnd = line.end(from: nameEnd) { !$0.isBlank }
    let first = line.extracting(first: firstEnd)
    let mark = first.end(from: nameEnd) { $0 != "#" }
    if mark < firstEnd, Self.isCosmetic(line, at: mark) { throw .cosmetic }
    if line[0] == "|" || line.starts(with: "@@") || line[0] == "/" { return .adblock }
    if Self.hasModifier(first, from: nameEnd) { return .adblock }
    if line[nameEnd] == "=", line.has("=/", at: nameEnd),
      line.extracting(first: nameEnd).spells(anyOf: Self.dnsmasqKeys)
    {
      return .dnsmasq
    }
    if line[nameEnd] == ":", line.extracting(first: nameEnd).spells(anyOf: Self.unboundKeys) {
      return .unbound
    }
    if firstEnd < line.count {
      if Self.isHostsAddress(first) { return .hosts }
      if !first.contains(where: { $0 == "=" }) { return .rpz }
    }
    if line[0] == "=", line.end(from: 1, while: { $0.isNameByte }) == line.count { return .names }
    if dialect.isForBrowsers { return .adblock }
    if Self.isExpression(line) { return .regex }
    return line.contains { !$0.isNameByte && $0 != "*" } ? .adblock : .wildcard
  }

  /// Whether a word goes on like `$client=`, whose value may hold spaces, brackets and backslashes.
  private static func hasModifier(_ word: Span<UInt8>, from start: Int) -> Bool {
    let dollar = word.end(from: start) { $0 != "$" }
    guard dollar < word.count else { return false }
    return word.has("important,", at: dollar + 1)
      || RuleConditions.keys.contains { word.has("\($0)=", at: dollar + 1) }
  }

  /// A line that only a regular expression would spell this way, with nothing of a URL in it.
  private static func isExpression(_ line: Span<UInt8>) -> Bool {
    let body = line.extracting(first: line.end { $0 != ";" })
    if body.contains(where: { "/&%\"".utf8.contains($0) }) || line[0] == "<" { return false }
    if body.contains(where: { "\\[(".utf8.contains($0) }) { return true }
    if body.contains(where: { $0 == "=" }) { return false }
    if body.count < line.count || line[0] == "^" || line.ends(with: "$") { return true }
    if body.contains(where: { $0 == "^" || $0 == "$" }) || line.ends(with: "|") { return false }
    return line.starts(with: ".*") || body.contains { "+?{|".utf8.contains($0) }
  }

  private static let headings = [
    "domain", "domains", "host", "hosts", "hostname", "name", "names", "site", "url", "website",
    "address", "addresses", "ip", "ips", "ip_address", "cidr",
  ]

  private mutating func parseName(_ line: Span<UInt8>, into sink: some RuleSink) throws(SkipReason)
  {
    let hasDot = line.contains { $0 == "." }
    // A lone word is a top-level domain, unless it is a spreadsheet's title or a server's "Error".
    if !hasDot, isFirstEntry, line[0].lowercased != line[0] { throw .heading }
    if !hasDot, !hasRule, line.spells(anyOf: Self.headings) { throw .heading }
    if dialect.isPieceOfURL(line) { throw .path }
    if Self.isLocalName(line) { throw .localName }
    // No adblock list means a top-level domain by `shop` or `.shop`.
    if line[0] != "=", !line.contains(where: { $0 == "*" }),
      !line.extracting(droppingFirst: 1).contains(where: { $0 == "." }), dialect.isDeclaredAdblock()
    {
      throw .loneWord
    }
    var scope = options.subdomains == false ? RuleForm.Scope.exact : .nameAndBelow
    var start = 0
    if line[0] == "=" {
      start = 1
      scope = .exact
    } else if line[0] == "." || (line[0] == "*" && line.starts(with: "*.")) {
      start = line[0] == "." ? 1 : 2
      scope = .nameAndBelow
    }
    let text = line.extracting(droppingFirst: start)
    guard text.contains(where: { $0 == "*" }) else {
      return try add(text, RuleForm(.listed, scope), to: sink)
    }
    try sink.add(PatternRule(parsing: (scope == .exact ? "|" : "||") + text.text + "^"))
  }
}
