/// One header field.
package struct HTTPField: Equatable, Sendable {
  /// The name in lower case, as HTTP/2 demands.
  package let name: String
  package let value: String

  /// Drops line ends and NULs from the value, so that no text can start a field of its own.
  package init(_ name: String, _ value: String) {
    let bytes = value.utf8.filter { $0 != 0 && $0 != 0x0A && $0 != 0x0D }
    self.name = name.lowercased()
    self.value = String(decoding: bytes, as: UTF8.self)
  }
}
