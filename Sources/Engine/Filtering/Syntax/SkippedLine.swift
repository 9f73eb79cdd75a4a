/// Why a line of a list gives no rule. The numbers are stored in index files.
package enum SkipReason: UInt8, Error, CaseIterable, CustomStringConvertible, Sendable {
  case notUnderstood, badName, address, localName, cosmetic, path, unknownModifier, badModifier
  case badExpression, untrusted, unsupported, tooLong, tooMany, heading, tooWide
  case badResponseCode, localAddress, loneWord, notHosts

  package var description: String {
    switch self {
    case .notUnderstood: "not a rule in any known syntax"
    case .badName: "not a valid domain name"
    case .address: "an IP address, not a name"
    case .localName: "a name for the local host"
    case .cosmetic: "a browser rule that changes a page"
    case .path: "a browser rule for part of a URL"
    case .unknownModifier: "a modifier that does not apply to DNS"
    case .badModifier: "a modifier with an invalid value"
    case .badExpression: "an invalid regular expression"
    case .untrusted: "only a trusted list can rewrite an answer"
    case .unsupported: "a directive that is neither a block nor an exception"
    case .tooLong: "the line is too long"
    case .tooMany: "the list has too many patterns"
    case .heading: "a heading"
    case .tooWide: "it would block almost every name. If that is meant, put it between slashes"
    case .badResponseCode: "an unknown response code. Use NXDOMAIN, REFUSED, SERVFAIL or NOERROR"
    case .localAddress: "a local address or a very wide range. If that is meant, write ||ADDRESS^"
    case .notHosts: "not an address followed by names"
    case .loneWord:
      "a lone word. Write ||word^ for a top-level domain, or *word* for part of a name"
    }
  }
}

/// An example of a line that gave no rule. Its text is untrusted.
package struct SkippedLine: Equatable, Sendable {
  /// The bytes of a line that an example keeps.
  static let textLimit = 120

  package var line: Int
  package var text: String
  package var reason: SkipReason

  package init(line: Int, text: String, reason: SkipReason) {
    self.line = line
    self.text = text
    self.reason = reason
  }
}
