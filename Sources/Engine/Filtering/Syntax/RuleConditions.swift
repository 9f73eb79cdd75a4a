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

  /// One of the values of `$client`.
  private struct Client {
    var matcher: ClientMatcher
    /// A bare name also stands for what an encrypted client calls itself.
    var tag: DeviceName?

    func matches(_ client: borrowing ClientIdentity) -> Bool {
      if matcher.matches(client) { return true }
      guard let given = client.device, !client.borrowsName else { return false }
      return given == tag
    }

    func matchesLearntName(of client: borrowing ClientIdentity) -> Bool {
      guard let names = client.learntNames, case .named(let name) = matcher else { return false }
      return names.whole == name.digest || names.host == name.digest
    }
  }

  static let keys = ["dnstype", "client", "denyallow", "dnsrewrite"]

  let rewrite: Rewriting?
  private let types: Selection<RecordType>
  private let clients: Selection<Client>
  private let sparedDomains: SuffixMap<Bool>?

  init(_ modifiers: [String], isException: Bool) throws(SkipReason) {
    var values: [Substring: Substring] = [:]
    for modifier in modifiers {
      let key = modifier.prefix { $0 != "=" }
      guard Self.keys.contains(String(key)) else { throw .unknownModifier }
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
      rewrite = text.isEmpty && isException ? .any : .answer(try Rewrite(parsing: text.unescaped))
    } else {
      rewrite = nil
    }
  }

  var needsLookUp: Bool {
    (clients.included + clients.excluded).contains(where: \.matcher.needsLookUp)
  }

  var namesClients: Bool {
    (clients.included + clients.excluded).contains {
      if case .named = $0.matcher { true } else { false }
    }
  }

  var dependsOnType: Bool { !types.isEmpty }

  /// Whether a modifier has no meaning for an address.
  var isForNames: Bool { rewrite != nil || sparedDomains != nil }

  func admits(_ type: RecordType) -> Bool { types.admits { $0 == type } }

  /// A device may choose the name in its lease, so that name can only bring it under a rule that
  /// `blocks`, and never out of one.
  func admits(_ client: ClientIdentity, blocks: Bool) -> Bool {
    guard !clients.excluded.contains(where: { $0.matches(client) }) else { return false }
    return clients.included.isEmpty
      || clients.included.contains {
        $0.matches(client) || (blocks && $0.matchesLearntName(of: client))
      }
  }

  func spares(_ name: Name) -> Bool { sparedDomains?.closest(to: name) != nil }

  /// A name with spaces may be quoted, as in AdGuard Home.
  private static func client(_ text: Substring) -> Client? {
    let isQuoted = text.count > 1 && text.first == text.last && "'\"".contains(text.first ?? " ")
    let name = String(isQuoted ? text.dropFirst().dropLast() : text)
    guard let matcher = try? ClientMatcher(parsing: name) else {
      let isBadAddress = name.allSatisfy { $0.isNumber || $0 == "." }
      return isBadAddress ? nil : DeviceName(name).map { Client(matcher: .device($0)) }
    }
    guard case .named = matcher else { return Client(matcher: matcher) }
    // Without quotes, these are the marks of a mistyped address or of a lost quote.
    guard isQuoted || !name.contains(where: { ":/'\"".contains($0) }) else { return nil }
    return Client(matcher: matcher, tag: DeviceName(name))
  }
}

extension Rewrite {
  /// Reads the value of `$dnsrewrite`: an address, a response code, a name, or `RCODE;TYPE;VALUE`.
  fileprivate init(parsing text: Substring) throws(SkipReason) {
    let parts = text.split(separator: ";", maxSplits: 2, omittingEmptySubsequences: false)
    guard let code = ResponseCode(parts[0]) else {
      if parts.count > 1 || Self.isMeantAsResponseCode(text) { throw .badResponseCode }
      let record =
        IPAddress(text).map { RecordData($0) }
        ?? Name(listed: text).map { RecordData(type: .cname, target: $0) }
      guard let record else { throw .badModifier }
      self.init(records: [record])
      return
    }
    // A larger code needs EDNS, which the client may not speak.
    guard code.rawValue < 16 else { throw .badResponseCode }
    guard code == .noError, !parts.dropFirst().allSatisfy(\.isEmpty) else {
      self.init(responseCode: code)
      return
    }
    guard parts.count == 3, let type = RecordType(parts[1]),
      let record = try? RecordData(type: type, text: String(parts[2]))
    else { throw .badModifier }
    self.init(records: [record])
  }

  /// A word in capitals, or one that is close to a code, is a slip and not a host's name.
  private static func isMeantAsResponseCode(_ text: Substring) -> Bool {
    guard !text.isEmpty, !text.contains(".") else { return false }
    let codes = ["nxdomain", "refused", "servfail", "noerror", "nodata"]
    return text.allSatisfy(\.isUppercase) || codes.suggestion(for: text.lowercased()) != nil
  }
}

/// A modifier's value of the form `a|b|~c`.
private struct Selection<Item: Sendable>: Sendable {
  var included: [Item] = []
  var excluded: [Item] = []

  init(_ text: Substring?, read: (Substring) -> Item?) throws(SkipReason) {
    for field in text?.escapedFields("|") ?? [] {
      let isExcluded = field.hasPrefix("~")
      guard let item = read(field.dropFirst(isExcluded ? 1 : 0).unescaped) else {
        throw .badModifier
      }
      if isExcluded { excluded.append(item) } else { included.append(item) }
    }
  }

  var isEmpty: Bool { included.isEmpty && excluded.isEmpty }

  func admits(_ matches: (Item) -> Bool) -> Bool {
    (included.isEmpty || included.contains(where: matches)) && !excluded.contains(where: matches)
  }
}

extension Substring {
  /// Splits at each separator that has no backslash before it. The fields keep their backslashes.
  func escapedFields(_ separator: Character) -> [Substring] {
    var isEscaped = false
    return split(omittingEmptySubsequences: false) { character in
      defer { isEscaped = character == "\\" && !isEscaped }
      return character == separator && !isEscaped
    }
  }

  fileprivate var unescaped: Substring {
    var result = Substring()
    var isEscaped = false
    for character in self {
      isEscaped = character == "\\" && !isEscaped
      if !isEscaped { result.append(character) }
    }
    return result
  }
}
