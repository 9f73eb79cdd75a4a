import Primitives

/// A domain name in uncompressed, lower-case wire format, held inline so that it never allocates.
///
/// A label may contain any byte, a dot included, so names are compared as bytes and never as text.
public struct Name: Sendable {
  /// RFC 1035 §2.3.4, with the length bytes and the root label.
  public static var maximumLength: Int { 255 }
  public static var maximumLabelLength: Int { 63 }

  // Bytes past `count` are zero, so the root label is always in place.
  @usableFromInline var storage = InlineArray<255, UInt8>(repeating: 0)
  @usableFromInline var length: UInt8 = 1

  public static var root: Name { Name() }

  private init() {}

  /// Bytes on the wire, with the root label.
  @inlinable public var count: Int { Int(length) }
  @inlinable public var isRoot: Bool { length == 1 }
  @inlinable public var isSingleLabel: Bool { Int(storage[0]) &+ 2 == count }

  /// Each label behind its length, then a zero.
  @inlinable public var span: Span<UInt8> {
    @_lifetime(borrow self) borrowing get { storage.span.extracting(first: count) }
  }

  /// Reads the name at `offset` in a message, and moves `offset` past it.
  public init(reading message: Span<UInt8>, at offset: inout Int) throws(WireError) {
    try fill(from: message, at: &offset)
  }

  /// The same for a name that is still the root, without a copy.
  mutating func fill(from message: Span<UInt8>, at offset: inout Int) throws(WireError) {
    var labels = LabelReader(at: offset)
    // Labels that follow one another are copied together. No length byte is a capital letter.
    var run = offset..<offset
    var end = 0
    while let label = try labels.next(in: message) {
      if label.lowerBound &- 1 == run.upperBound {
        run = run.lowerBound..<label.upperBound
      } else {
        store(message.extracting(run), at: &end)
        run = label.lowerBound &- 1..<label.upperBound
      }
    }
    store(message.extracting(run), at: &end)
    length = UInt8(truncatingIfNeeded: end &+ 1)
    offset = labels.end
  }

  private mutating func store(_ labels: Span<UInt8>, at end: inout Int) {
    var bytes = storage.mutableSpan
    bytes.store(lowercasing: labels, at: end)
    end &+= labels.count
  }

  /// Reads a name that stands alone, as `span` gives it.
  public init?(wire: Span<UInt8>) {
    var offset = 0
    guard let name = try? Name(reading: wire, at: &offset), offset == wire.count else { return nil }
    self = name
  }

  /// Whether this is `ancestor` or a name below it.
  public func isWithin(_ ancestor: Name) -> Bool {
    var offset = 0
    while count - offset > ancestor.count { offset += Int(storage[offset]) + 1 }
    return span.extracting(droppingFirst: offset).equals(ancestor.span)
  }

  private mutating func appendLabel(_ label: [UInt8]) -> Bool {
    guard (1...Self.maximumLabelLength).contains(label.count),
      count + 1 + label.count <= Self.maximumLength
    else { return false }
    storage[count - 1] = UInt8(label.count)
    for (index, byte) in label.enumerated() { storage[count + index] = byte.lowercased }
    length += UInt8(label.count + 1)
    return true
  }
}

extension Name: Hashable {
  public static func == (left: Name, right: Name) -> Bool { left.span.equals(right.span) }

  public func hash(into hasher: inout Hasher) {
    for offset in 0..<count { hasher.combine(storage[offset]) }
  }
}

extension Name: CustomStringConvertible {
  /// Reads ASCII presentation format (RFC 1035 §5.1), with or without the final dot.
  public init?(_ text: some StringProtocol) {
    if text == "." { return }
    var rest = Array(text.utf8)[...]
    repeat {
      var label: [UInt8] = []
      while let byte = rest.popFirst(), byte != UInt8(ascii: ".") {
        guard byte > 0x20, byte < 0x7F,
          let value = byte == UInt8(ascii: "\\") ? rest.popEscapedByte() : byte
        else { return nil }
        label.append(value)
      }
      guard appendLabel(label) else { return nil }
    } while !rest.isEmpty
  }

  /// Without the final dot. Only printable ASCII: any other byte is written `\DDD`.
  public var description: String {
    if isRoot { return "." }
    var text: [UInt8] = []
    var nextLabel = 0
    for offset in 0..<count - 1 {
      if offset == nextLabel {
        if offset > 0 { text.append(UInt8(ascii: ".")) }
        nextLabel += Int(storage[offset]) + 1
      } else {
        text.appendEscaped(storage[offset], special: ". ;()")
      }
    }
    return String(decoding: text, as: UTF8.self)
  }
}

extension Name {
  /// The name under `in-addr.arpa` or `ip6.arpa` that holds an address's PTR record.
  public init(reverseOf address: IPAddress) {
    let labels =
      address.isVersion4
      ? address.bytes.reversed().map { String($0) } + ["in-addr", "arpa"]
      : address.bytes.hexadecimal.reversed().map { String($0) } + ["ip6", "arpa"]
    for label in labels { _ = appendLabel(Array(label.utf8)) }
  }
}

extension Span<UInt8> {
  /// Whether these bytes spell `name`, uncompressed.
  func equals(ignoringCase name: @_addressable Name) -> Bool {
    let expected = name.span
    if equals(expected) { return true }
    guard count == expected.count else { return false }
    for offset in indices where self[offset].lowercased != expected[offset] { return false }
    return true
  }
}

extension ArraySlice<UInt8> {
  /// Takes what follows a backslash: three decimal digits, or one byte that stands for itself.
  mutating func popEscapedByte() -> UInt8? {
    guard first?.isDigit == true else { return popFirst() }
    guard count >= 3 else { return nil }
    defer { removeFirst(3) }
    return UInt8(String(decoding: prefix(3), as: UTF8.self))
  }
}

extension [UInt8] {
  mutating func appendEscaped(_ byte: UInt8, special: String = "") {
    if byte < 0x20 || byte > 0x7E || (byte == 0x20 && special.utf8.contains(byte)) {
      append(contentsOf: "\\\(byte.padded(to: 3))".utf8)
      return
    }
    if byte == UInt8(ascii: "\\") || byte == UInt8(ascii: "\"") || special.utf8.contains(byte) {
      append(UInt8(ascii: "\\"))
    }
    append(byte)
  }
}
