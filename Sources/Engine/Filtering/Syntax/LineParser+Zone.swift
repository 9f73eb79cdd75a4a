import DNSWire
import Primitives
import Settings

/// What earlier lines of a response policy zone said. Names are in lower case, without a final dot.
struct ZoneState {
  /// The zone's own name, which is no part of the names that it lists.
  fileprivate var apex: String?
  fileprivate var origin = ""
  /// Counts down inside an SOA's parentheses, so that an unclosed one cannot swallow the list.
  fileprivate var openLines = 0

  mutating func continuesRecord(_ line: Span<UInt8>) -> Bool {
    guard openLines > 0 else { return false }
    let isClosed = line.extracting(first: line.end { $0 != ";" }).contains { $0 == ")" }
    openLines = isClosed ? 0 : openLines - 1
    return true
  }

  fileprivate func fullName(of owner: String) -> String {
    if owner == "@" { return origin }
    if owner.hasSuffix(".") { return owner.dropLast().lowercased() }
    return owner.lowercased() + (origin.isEmpty ? "" : ".\(origin)")
  }

  fileprivate func listedName(of owner: String) -> String {
    let name = fullName(of: owner)
    guard let apex, name.hasSuffix(".\(apex)") else { return name }
    return String(name.dropLast(apex.count + 1))
  }
}

// Response policy zones (draft-vixie-dnsop-dns-rpz).
extension LineParser {
  private static let addressTrigger = ".rpz-ip"
  private static let otherTriggers = [".rpz-nsip", ".rpz-nsdname", ".rpz-client-ip"]

  /// Passes over the optional TTL and class.
  static func recordType(in line: Span<UInt8>, after offset: inout Int) -> RecordType? {
    for _ in 0..<3 {
      let word = line.word(after: &offset)
      if word.spells("cname") { return .cname }
      if word.isEmpty { break }
      if !word[0].isDigit && !word.spells("in") { return RecordType(word.text) }
    }
    return nil
  }

  /// Reads a line of a zone, and returns whether it is a rule rather than the zone's frame.
  mutating func parseZone(_ whole: Span<UInt8>, into sink: some RuleSink) throws(SkipReason) -> Bool
  {
    let line = whole.extracting(first: whole.end { $0 != ";" })
    var offset = 0
    let owner = line.word(after: &offset)
    if owner.spells("$ttl") { return false }
    if owner.spells("$origin") {
      zone.origin = zone.fullName(of: line.word(after: &offset).text)
      if zone.apex == nil && !zone.origin.isEmpty { zone.apex = zone.origin }
      return false
    }
    guard let type = Self.recordType(in: line, after: &offset) else {
      // The zone's NS record usually leaves out its owner.
      if owner.spells("ns") { return false }
      throw owner.starts(with: "$") ? .unsupported : .notUnderstood
    }
    if type == .soa {
      zone.apex = zone.fullName(of: owner.text)
      if line.contains(where: { $0 == "(" }) && !line.contains(where: { $0 == ")" }) {
        zone.openLines = 8
      }
    }
    if type == .soa || type == .ns { return false }
    let target = line.word(after: &offset)
    if zone.origin == zone.apex ?? "" && !owner.ends(with: ".") {
      try addPolicy(for: owner, type: type, target: target, to: sink)
    } else {
      let name = Array(zone.listedName(of: owner.text).utf8)
      try addPolicy(for: name.span, type: type, target: target, to: sink)
    }
    return true
  }

  private mutating func addPolicy(
    for owner: Span<UInt8>, type: RecordType, target: Span<UInt8>, to sink: some RuleSink
  ) throws(SkipReason) {
    for trigger in Self.otherTriggers where owner.ends(with: trigger) { throw .unsupported }
    if owner.ends(with: Self.addressTrigger) {
      let trigger = owner.extracting(droppingLast: Self.addressTrigger.utf8.count)
      guard let network = IPNetwork(responseTrigger: trigger.text) else { throw .notUnderstood }
      guard type == .cname || type == .a || type == .aaaa, !target.isEmpty,
        !target.spells("rpz-tcp-only.")
      else { throw .unsupported }
      return sink.add(network, kind: target.spells("rpz-passthru.") ? .exception : .listed)
    }
    let scope: RuleForm.Scope = owner.starts(with: "*.") ? .below : .exact
    let name = owner.extracting(droppingFirst: scope == .below ? 2 : 0)
    if type == .a || type == .aaaa {
      return try add(name, scope, destination: destination(target), to: sink)
    }
    guard type == .cname, !target.isEmpty else { throw .unsupported }
    if target.spells(".") || target.spells("*.") || target.spells("rpz-drop.") {
      return try add(name, scope, destination: nil, to: sink)
    }
    // A CNAME to the name itself is the older way to write a pass-through.
    let alias = Name(listed: target.text)
    if target.spells("rpz-passthru.") || (alias != nil && alias == Name(listed: name.text)) {
      return try add(name, RuleForm(.exception, scope), to: sink)
    }
    guard let alias, !target.starts(with: "rpz-") else { throw .unsupported }
    try add(name, scope, destination: options.trusted ? "NOERROR;CNAME;\(alias)" : nil, to: sink)
  }
}
