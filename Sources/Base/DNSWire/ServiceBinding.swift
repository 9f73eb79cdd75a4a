import Primitives

/// The presentation format of HTTPS and SVCB records (RFC 9460 §2.1): `1 . alpn=h2,h3 port=8443`.
enum ServiceBinding {
  /// The parameters that have a name. Any other is written `key65000`.
  private enum Key: UInt16, CaseIterable {
    case mandatory, alpn, noDefaultALPN, port, ipv4hint, ech, ipv6hint, dohpath

    var name: String { self == .noDefaultALPN ? "no-default-alpn" : "\(self)" }
  }

  /// Several times an ECH configuration, the longest value in use.
  private static let maximumTextLength = 8192

  static func data(from text: String) -> [UInt8]? {
    var isQuoted = false
    var isEscaped = false
    let words = text.utf8.split { byte in
      if byte == UInt8(ascii: "\"") && !isEscaped { isQuoted.toggle() }
      isEscaped = byte == UInt8(ascii: "\\") && !isEscaped
      return !isQuoted && (byte == 0x20 || byte == 0x09)
    }.map { String(decoding: $0, as: UTF8.self) }
    guard text.utf8.count <= maximumTextLength, !isQuoted, words.count >= 2,
      let priority = UInt16(words[0]), let target = Name(words[1]),
      let parameters = parameters(from: words.dropFirst(2))
    else { return nil }
    return priority.bytes + Array(target.span) + parameters
  }

  /// The text of well-formed data, which `data(from:)` reads again.
  static func text(of bytes: [UInt8]) -> String? {
    let data = bytes.span
    var offset = 2
    guard data.count > offset, let target = try? Name(reading: data, at: &offset) else {
      return nil
    }
    var reader = OptionReader(offset..<data.count)
    var words: [String] = []
    while let (code, range) = reader.next(in: data) {
      let value = Array(bytes[range])
      words.append(name(of: code) + (value.isEmpty ? "" : "=" + text(of: value, key: code)))
    }
    guard parameters(from: words[...]) == Array(bytes[offset...]) else { return nil }
    return (["\(data.uint16(at: 0))", target.isRoot ? "." : "\(target)."] + words)
      .joined(separator: " ")
  }

  /// On the wire, each key comes once, and in order.
  private static func parameters(from words: ArraySlice<String>) -> [UInt8]? {
    var values: [UInt16: [UInt8]] = [:]
    for word in words {
      let name = word.prefix { $0 != "=" }
      guard let code = code(of: name), let written = unquoted(word.dropFirst(name.count + 1)),
        let value = value(from: written, key: code), value.count <= UInt16.max,
        values.updateValue(value, forKey: code) == nil
      else { return nil }
    }
    return values.sorted { $0.key < $1.key }.flatMap { $0.bytes + UInt16($1.count).bytes + $1 }
  }

  private static func code(of name: Substring) -> UInt16? {
    let name = name.lowercased()
    if name.hasPrefix("key") { return UInt16(name.dropFirst(3)) }
    // AdGuard Home also takes the name that the drafts had.
    return name == "echconfig" ? Key.ech.rawValue : Key.allCases.first { $0.name == name }?.rawValue
  }

  private static func name(of code: UInt16) -> String { Key(rawValue: code)?.name ?? "key\(code)" }

  private static func unquoted(_ text: Substring) -> [UInt8]? {
    var rest = Array(text.utf8)[...]
    var bytes: [UInt8] = []
    while let byte = rest.popFirst() {
      guard byte != UInt8(ascii: "\"") else { continue }
      guard let value = byte == UInt8(ascii: "\\") ? rest.popEscapedByte() : byte else {
        return nil
      }
      bytes.append(value)
    }
    return bytes
  }

  private static func value(from written: [UInt8], key code: UInt16) -> [UInt8]? {
    let text = String(decoding: written, as: UTF8.self)
    func items(_ read: (Substring) -> [UInt8]?) -> [[UInt8]]? {
      let fields = text.fields(",")
      let values = fields.compactMap(read)
      return values.count == fields.count ? values : nil
    }
    switch Key(rawValue: code) {
    case .mandatory:
      return items { Self.code(of: $0)?.bytes }?.sorted { $0.lexicographicallyPrecedes($1) }
        .flatMap { $0 }
    case .alpn:
      return items { (1...255).contains($0.utf8.count) ? [UInt8($0.utf8.count)] + $0.utf8 : nil }?
        .flatMap { $0 }
    case .noDefaultALPN: return written.isEmpty ? [] : nil
    case .port: return UInt16(text)?.bytes
    case .ipv4hint: return items { RecordData.address($0, length: 4) }?.flatMap { $0 }
    case .ipv6hint: return items { RecordData.address($0, length: 16) }?.flatMap { $0 }
    case .ech: return written.isEmpty ? nil : Base64.decode(text)
    case .dohpath, nil: return written
    }
  }

  private static func text(of value: [UInt8], key code: UInt16) -> String {
    func items(of length: Int, _ write: ([UInt8]) -> String?) -> String {
      stride(from: 0, through: value.count - length, by: length)
        .compactMap { write(Array(value[$0..<$0 + length])) }.joined(separator: ",")
    }
    switch Key(rawValue: code) {
    case .mandatory: return items(of: 2) { name(of: $0.span.uint16(at: 0)) }
    case .port: return items(of: 2) { String($0.span.uint16(at: 0)) }
    case .ipv4hint: return items(of: 4) { IPAddress(bytes: $0.span)?.description }
    case .ipv6hint: return items(of: 16) { IPAddress(bytes: $0.span)?.description }
    case .ech: return Base64.encode(value)
    case .alpn:
      var rest = value[...]
      var protocols: [String] = []
      while let length = rest.popFirst().map(Int.init) {
        protocols.append(escaped(rest.prefix(length)))
        rest = rest.dropFirst(length)
      }
      return protocols.joined(separator: ",")
    case .noDefaultALPN, .dohpath, nil: return escaped(value[...])
    }
  }

  private static func escaped(_ bytes: ArraySlice<UInt8>) -> String {
    var text: [UInt8] = []
    for byte in bytes { text.appendEscaped(byte, special: " ;") }
    return String(decoding: text, as: UTF8.self)
  }
}

extension UInt16 {
  /// In network order.
  public var bytes: [UInt8] { [UInt8(self >> 8), UInt8(self & 0xFF)] }
}
