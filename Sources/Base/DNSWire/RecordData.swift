import Primitives

/// The type and uncompressed RDATA of a record that pinion serves itself.
public struct RecordData: Hashable, Sendable {
  public var type: RecordType
  public var bytes: [UInt8]

  public init(type: RecordType, bytes: [UInt8]) {
    self.type = type
    self.bytes = bytes
  }

  public init(_ address: IPAddress) {
    self.init(type: address.isVersion4 ? .a : .aaaa, bytes: address.bytes)
  }

  /// A CNAME or PTR.
  public init(type: RecordType, target: Name) { self.init(type: type, bytes: Array(target.span)) }

  /// Reads the presentation format of A, AAAA, CNAME, PTR, TXT, MX, SRV, HTTPS and SVCB.
  public init(type: RecordType, text: String) throws(Failure) {
    let (bytes, example): ([UInt8]?, String) =
      switch type {
      case .a: (Self.address(text, length: 4), "192.168.1.5")
      case .aaaa: (Self.address(text, length: 16), "fd00::5")
      case .cname, .ptr: (Self.numbersAndName(text, numbers: 0), "nas.home.arpa")
      case .mx: (Self.numbersAndName(text, numbers: 1), "10 mail.home.arpa")
      case .srv: (Self.numbersAndName(text, numbers: 3), "0 5 5060 sip.home.arpa")
      case .txt: (Self.strings(text), "\"some text\", of at most \(Self.maximumTextLength) bytes")
      case .https, .svcb: (ServiceBinding.data(from: text), "1 . alpn=h2,h3 port=8443")
      default:
        throw .usage(
          "\(type) records are not supported. Use A, AAAA, CNAME, TXT, MX, SRV, PTR, HTTPS or SVCB")
      }
    guard let bytes else {
      throw .usage(
        "\(text.quoted) is not the data of a record of type \(type). Write it like \(example)")
    }
    self.init(type: type, bytes: bytes)
  }

  /// The address of an A or AAAA record.
  public var address: IPAddress? {
    type == .a || type == .aaaa ? IPAddress(bytes: bytes.span) : nil
  }

  /// The name that a CNAME or PTR points to.
  public var target: Name? { type == .cname || type == .ptr ? Name(wire: bytes.span) : nil }

  /// Ten times a 4,096-bit DKIM key, the longest TXT record in ordinary use.
  private static let maximumTextLength = 8192

  static func address(_ text: some StringProtocol, length: Int) -> [UInt8]? {
    IPAddress(text.trimmed).flatMap { $0.bytes.count == length ? $0.bytes : nil }
  }

  private static func numbersAndName(_ text: String, numbers count: Int) -> [UInt8]? {
    let words = text.split(whereSeparator: \.isWhitespace)
    let numbers = words.prefix(count).compactMap { UInt16($0) }
    guard words.count == count + 1, numbers.count == count, let name = Name(words[count]) else {
      return nil
    }
    return numbers.flatMap(\.bytes) + Array(name.span)
  }

  /// Quoted strings, or else the whole text as one. A string over 255 bytes is split.
  private static func strings(_ text: String) -> [UInt8]? {
    var rest = Array(text.trimmed.utf8)[...]
    guard !rest.isEmpty, rest.count <= maximumTextLength else { return nil }
    guard rest.first == UInt8(ascii: "\"") else { return characterStrings(Array(rest)) }
    var result: [UInt8] = []
    while let opening = rest.popFirst() {
      guard opening == UInt8(ascii: "\"") else { return nil }
      var string: [UInt8] = []
      while rest.first != opening {
        guard let byte = rest.popFirst(),
          let value = byte == UInt8(ascii: "\\") ? rest.popEscapedByte() : byte
        else { return nil }
        string.append(value)
      }
      result += characterStrings(string)
      rest = rest.dropFirst().drop { $0 == 0x20 || $0 == 0x09 }
    }
    return result
  }

  private static func characterStrings(_ bytes: [UInt8]) -> [UInt8] {
    stride(from: 0, to: max(bytes.count, 1), by: 255).flatMap { start in
      let piece = bytes[start..<min(start + 255, bytes.count)]
      return [UInt8(piece.count)] + piece
    }
  }
}

extension RecordData: CustomStringConvertible {
  /// Presentation format in printable ASCII, or the generic form of RFC 3597.
  public var description: String {
    let readable: String? =
      switch type {
      case .a, .aaaa: address.map { type == .aaaa && $0.isVersion4 ? "::ffff:\($0)" : "\($0)" }
      case .cname, .ptr, .ns, .dname: fields(numbers: 0, names: 1)
      case .mx: fields(numbers: 1, names: 1)
      case .srv: fields(numbers: 3, names: 1)
      case .soa: fields(numbers: 0, names: 2, longNumbers: 5)
      case .txt: quotedStrings
      case .ds, .dnskey: keyText
      case .https, .svcb: ServiceBinding.text(of: bytes)
      default: nil
      }
    return readable ?? "\\# \(bytes.count) \(bytes.hexadecimal)"
  }

  private func fields(numbers: Int, names: Int, longNumbers: Int = 0) -> String? {
    let data = bytes.span
    var offset = numbers * 2
    guard offset <= data.count else { return nil }
    var words: [String] = []
    for index in 0..<numbers { words.append(String(data.uint16(at: index * 2))) }
    for _ in 0..<names {
      guard let name = try? Name(reading: data, at: &offset) else { return nil }
      words.append(name.isRoot ? "." : "\(name).")
    }
    guard offset + longNumbers * 4 == data.count else { return nil }
    for index in 0..<longNumbers { words.append(String(data.uint32(at: offset + index * 4))) }
    return words.joined(separator: " ")
  }

  private var quotedStrings: String? {
    var rest = bytes[...]
    var strings: [String] = []
    while let length = rest.popFirst().map(Int.init) {
      guard length <= rest.count else { return nil }
      var text: [UInt8] = []
      for byte in rest.prefix(length) { text.appendEscaped(byte) }
      strings.append("\"\(String(decoding: text, as: UTF8.self))\"")
      rest.removeFirst(length)
    }
    return strings.joined(separator: " ")
  }
}
