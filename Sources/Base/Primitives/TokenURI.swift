/// A key in a PKCS#11 token, as RFC 7512 writes it: `pkcs11:token=laptop;object=dns`. It never holds
/// a PIN, and so is safe to show.
package struct TokenURI: Hashable, CustomStringConvertible, Sendable {
  private static let scheme = "pkcs11:"
  private static let keyAttributes = ["object", "id", "type"]
  private static let tokenAttributes = [
    "token", "serial", "manufacturer", "model", "slot-id", "slot-description", "slot-manufacturer",
    "library-description", "library-manufacturer", "library-version",
  ]

  package let text: String
  /// The attributes that choose the token.
  package let token: String

  package static func isURI(_ text: String) -> Bool { text.lowercased().hasPrefix(scheme) }

  /// An error repeats no part of the text, since any part might be a PIN.
  package init(_ written: String) throws(Failure) {
    let attributes = written.dropFirst(Self.scheme.count).split { [";", "?", "&"].contains($0) }
      .map { String($0).trimmed }.filter { !$0.isEmpty }
    let names = attributes.map { String($0.prefix { $0 != "=" }) }
    if names.contains(where: { $0.lowercased().hasPrefix("pin") }) {
      throw .usage("a pkcs11: URI must not hold the PIN. Name a file with it in password_file.")
    }
    if names.contains(where: { $0.hasPrefix("module-") }) {
      throw .usage(
        "a pkcs11: URI cannot choose the driver. Register it with p11-kit, or name its file in the "
          + "variable PKCS11_PROVIDER_MODULE.")
    }
    // The provider ignores what it does not know, and would then try the PIN on every token.
    let known = Self.tokenAttributes + Self.keyAttributes
    for (index, name) in names.enumerated() {
      guard known.contains(name), attributes[index].count > name.count + 1,
        Self.hasWholeEscapes(attributes[index]), !names[..<index].contains(name)
      else {
        throw .usage(
          "part \(index + 1) of the pkcs11: URI is misspelt or repeated. Write it like "
            + "\"pkcs11:token=NAME;object=NAME\", with %20 for a space and %25 for a %.")
      }
    }
    guard names.contains("token") || names.contains("serial") else {
      throw .usage("add token= or serial= to the pkcs11: URI, so that no other token gets the PIN.")
    }
    guard !attributes.contains(where: { $0.hasPrefix("type=") && $0 != "type=private" }) else {
      throw .usage("this pkcs11: URI is not that of a private key. Use type=private.")
    }
    text = Self.scheme + attributes.joined(separator: ";")
    token = zip(names, attributes).filter { Self.tokenAttributes.contains($0.0) }.map(\.1).sorted()
      .joined(separator: ";")
  }

  package var description: String { text.quoted }

  private static func hasWholeEscapes(_ attribute: String) -> Bool {
    attribute.fields("%").dropFirst().allSatisfy { $0.prefix(2).filter(\.isHexDigit).count == 2 }
  }
}
