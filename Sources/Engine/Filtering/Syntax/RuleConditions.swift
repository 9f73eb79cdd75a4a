import DNSWire
import Primitives
import Settings

/// The modifiers that narrow a rule, or replace its effect. Few rules have any.
final class RuleConditions: Sendable {
  enum Rewriting: Equatable {
    case answer(Rewrite)
    /// An exception's bare `$dnsrewrite`, which turns off every rewrite for its names.
    case any
  }

  let rewrite: Rewriting?
  private let types: Selection<RecordType>
  private let clients: Selection<ClientMatcher>
  private let sparedDomains: SuffixMap<Bool>?

  init(_ modifiers: [String], isException: Bool) throws(SkipReason) {
    var values: [Substring: Substring] = [:]
    for modifier in modifiers {
      let key = modifier.prefix { $0 != "=" }
      guard ["dnstype", "client", "denyallow", "dnsrewrite"].contains(key) else {
        throw .unknownModifier
      }
      guard values.updateValue(modifier.dropFirst(key.count + 1), forKey: key) == nil else {
        throw .badModifier
      }
    }
    types = try Selection(values["dnstype"]) { RecordType($0) }
    clients = try Selection(values["client"], read: Self.client)
    let spared = try Selection(values["denyallow"]) { Name(listed: $0).map(CompactName.init) }
    guard spared.excluded.isEmpty else { throw .badModifier }
    var domains = SuffixMap<Bool>()
    for domain in spared.included { domains.insert(true, for: domain.name) }
    sparedDomains = domains.isEmpty ? nil : domains
    if let text = values["dnsrewrite"] {
      guard let rewriting = text.isEmpty && isException ? .any : Self.rewriting(text) else {
        throw .badModifier
      }
      rewrite = rewriting
    } else {
      rewrite = nil
    }
  }

  var needsHardwareAddress: Bool {
    (clients.included + clients.excluded).contains(where: \.needsHardwareAddress)
  }

  func hold(for name: Name, type: RecordType, client: ClientIdentity) -> Bool {
    types.admits { $0 == type } && clients.admits { $0.matches(client) }
      && sparedDomains?.closest(to: name) == nil
  }

  /// AdGuard's client names are device names here.
  private static func client(_ text: Substring) -> ClientMatcher? {
    let isQuoted = text.count > 2 && text.first == text.last && "'\"".contains(text.first ?? " ")
    let name = String(isQuoted ? text.dropFirst().dropLast() : text)
    let isBadAddress = name.allSatisfy { $0.isNumber || $0 == "." }
    return (try? ClientMatcher(parsing: name))
      ?? (isBadAddress ? nil : DeviceName(name).map { .device($0) })
  }

  /// An address, a response code, a name, or `RCODE;TYPE;VALUE`.
  private static func rewriting(_ text: Substring) -> Rewriting? {
    let parts = text.split(separator: ";", maxSplits: 2, omittingEmptySubsequences: false)
    if let code = ResponseCode(parts[0]) {
      // A larger code needs EDNS, which the client may not speak.
      guard code.rawValue < 16 else { return nil }
      if parts.dropFirst().allSatisfy(\.isEmpty) { return .answer(Rewrite(responseCode: code)) }
      guard parts.count == 3, code == .noError, let type = RecordType(parts[1]),
        let record = try? RecordData(type: type, text: String(parts[2]))
      else { return nil }
      return .answer(Rewrite(records: [record]))
    }
    let record =
      IPAddress(text).map { RecordData($0) }
      ?? Name(listed: text).map { RecordData(type: .cname, target: $0) }
    return record.map { .answer(Rewrite(records: [$0])) }
  }
}

/// A modifier's value of the form `a|b|~c`.
private struct Selection<Item: Sendable>: Sendable {
  var included: [Item] = []
  var excluded: [Item] = []

  init(_ text: Substring?, read: (Substring) -> Item?) throws(SkipReason) {
    for field in text?.fields("|") ?? [] {
      let isExcluded = field.hasPrefix("~")
      guard let item = read(field.dropFirst(isExcluded ? 1 : 0)) else { throw .badModifier }
      if isExcluded { excluded.append(item) } else { included.append(item) }
    }
  }

  func admits(_ matches: (Item) -> Bool) -> Bool {
    (included.isEmpty || included.contains(where: matches)) && !excluded.contains(where: matches)
  }
}
