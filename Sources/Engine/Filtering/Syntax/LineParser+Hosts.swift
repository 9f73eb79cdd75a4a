import DNSWire
import Primitives
import Settings

// Hosts files, and the configuration syntaxes of dnsmasq and unbound.
extension LineParser {
  static let dnsmasqKeys = ["address", "server", "local"]
  static let unboundKeys = ["local-zone", "local-data", "server"]
  /// Reverse names count among a list's patterns, and must leave room for its forward names.
  private static let reverseNameLimit = 10_000
  private static let localNames = [
    "localhost", "localhost.", "localhost.localdomain", "local", "localhost4", "localhost6",
    "localhost4.localdomain4", "localhost6.localdomain6",
  ]
  private static let blockingZones = [
    "always_nxdomain", "always_null", "always_refuse", "always_nodata", "always_deny", "refuse",
    "deny", "inform_deny", "static", "redirect",
  ]

  /// The entries that hosts files carry for the machine itself.
  static func isLocalName(_ name: Span<UInt8>) -> Bool {
    guard !name.isEmpty else { return false }
    switch name[0].lowercased {
    case "l": return name.starts(with: "local") && name.spells(anyOf: localNames)
    case "b": return name.spells("broadcasthost")
    case "i": return name.starts(with: "ip6-") && !name.contains { $0 == "." }
    default: return false
    }
  }

  static func isHostsAddress(_ word: Span<UInt8>) -> Bool {
    isUsualSinkhole(word) || address(word) != nil
  }

  private static func isUsualSinkhole(_ word: Span<UInt8>) -> Bool {
    word.spells("0.0.0.0") || word.spells("127.0.0.1") || word.spells("::") || word.spells("0")
  }

  /// Drops the zone of `fe80::1%lo0`.
  static func address(_ word: Span<UInt8>) -> IPAddress? {
    guard word.contains(where: { $0 == ":" }) || (!word.isEmpty && word[word.count - 1].isDigit)
    else { return nil }
    return IPAddress(word.extracting(first: word.end { $0 != "%" }).text)
  }

  /// Where a line that gives `word` as an address really sends its names. Nil means nowhere: the
  /// address is a sinkhole, or the list is not trusted.
  func destination(_ word: Span<UInt8>) throws(SkipReason) -> String? {
    if Self.isUsualSinkhole(word) { return nil }
    guard let address = Self.address(word) else { throw .notUnderstood }
    return options.trusted && !address.isUnspecified && !address.isLoopback ? "\(address)" : nil
  }

  /// Blocks a name, or rewrites it to `destination`.
  mutating func add(
    _ name: Span<UInt8>, _ scope: RuleForm.Scope, destination: String?, to sink: some RuleSink
  ) throws(SkipReason) {
    if Self.isLocalName(name) { throw .localName }
    guard let destination else { return try add(name, RuleForm(.listed, scope), to: sink) }
    guard !name.contains(where: { !$0.isNameByte }) else { throw .badName }
    let pattern = RuleForm(.block, scope).text(name: name.text)
    try sink.add(PatternRule(parsing: "\(pattern)$dnsrewrite=\(destination)"))
  }

  /// A line counts as skipped only if none of its names can be used.
  mutating func parseHosts(_ whole: Span<UInt8>, into sink: some RuleSink) throws(SkipReason) {
    let line = whole.beforeHostsComment()
    var offset = 0
    let destination = try destination(line.word(after: &offset))
    var isUsed = false
    var reason = SkipReason.badName
    while offset < line.count {
      let word = line.word(after: &offset)
      let isWildcard = word.starts(with: "*.")
      do {
        try add(
          word.extracting(droppingFirst: isWildcard ? 2 : 0),
          isWildcard || options.subdomains == true ? .nameAndBelow : .exact,
          destination: destination, to: sink)
        isUsed = true
        if let destination, !isWildcard { addReverseName(word, of: destination, to: sink) }
      } catch { reason = error }
    }
    if !isUsed { throw reason }
  }

  /// Leads an address back to the first name that the list gives it.
  private mutating func addReverseName(
    _ word: Span<UInt8>, of destination: String, to sink: some RuleSink
  ) {
    guard reversedAddresses.count < Self.reverseNameLimit, let address = IPAddress(destination),
      let name = Name(listed: word.text), reversedAddresses.insert(address).inserted
    else { return }
    let rule = "|\(Name(reverseOf: address))^$dnsrewrite=NOERROR;PTR;\(name)"
    try? sink.add(PatternRule(parsing: rule))
  }

  mutating func parseDnsmasq(_ line: Span<UInt8>, into sink: some RuleSink) throws(SkipReason) {
    var start = line.end { $0 != "/" } + 1
    var targetStart = line.count
    while line[targetStart - 1] != "/" { targetStart -= 1 }
    let target = line.extracting(droppingFirst: targetStart)
    let isAddress = line.starts(with: "address")
    let isException = !isAddress && target.spells("#")
    var destination: String?
    if !target.isEmpty && !target.spells("#") {
      guard isAddress else { throw .unsupported }
      destination = try self.destination(target)
    }
    var isUsed = false
    var reason = SkipReason.badName
    while start < targetStart {
      let stop = line.end(from: start) { $0 != "/" }
      let isWildcard = line.has("*.", at: start)
      let name = line.extracting(start + (isWildcard ? 2 : line[start] == "." ? 1 : 0)..<stop)
      let scope: RuleForm.Scope = isWildcard ? .below : .nameAndBelow
      do {
        if isException {
          try add(name, RuleForm(.exception, scope), to: sink)
        } else {
          try add(name, scope, destination: destination, to: sink)
        }
        isUsed = true
      } catch { reason = error }
      start = stop + 1
    }
    if !isUsed { throw reason }
  }

  /// Reads a line of unbound's, and returns whether it is a rule rather than `server:`.
  mutating func parseUnbound(_ line: Span<UInt8>, into sink: some RuleSink) throws(SkipReason)
    -> Bool
  {
    if line.spells("server:") { return false }
    let value = line.extracting(droppingFirst: line.end { $0 != ":" } + 1).trimmed()
    if line.starts(with: "local-data") {
      let record = Self.unquoted(value)
      var offset = 0
      let owner = record.word(after: &offset)
      guard let type = Self.recordType(in: record, after: &offset), type == .a || type == .aaaa
      else { throw .unsupported }
      try add(owner, .exact, destination: destination(record.word(after: &offset)), to: sink)
      return true
    }
    var offset = 0
    let name = Self.unquoted(value.word(after: &offset))
    let kind = Self.unquoted(value.word(after: &offset))
    if kind.spells(anyOf: Self.blockingZones) {
      try add(name, .nameAndBelow, destination: nil, to: sink)
    } else if kind.spells("always_transparent") {
      try add(name, RuleForm(.exception, .nameAndBelow), to: sink)
    } else {
      throw .unsupported
    }
    return true
  }

  @_lifetime(copy text)
  private static func unquoted(_ text: Span<UInt8>) -> Span<UInt8> {
    guard text.count >= 2, text[0] == "\"" || text[0] == "'", text[text.count - 1] == text[0] else {
      return text
    }
    return text.extracting(1..<text.count - 1)
  }
}

extension Span<UInt8> {
  /// In a hosts file, a comment may start anywhere.
  @_lifetime(copy self)
  func beforeHostsComment() -> Span<UInt8> { extracting(first: end { $0 != "#" }) }
}
