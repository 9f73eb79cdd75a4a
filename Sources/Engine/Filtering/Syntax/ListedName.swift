import DNSWire
import Primitives
import TextTools

extension ByteBuffer {
  /// Replaces the content with a name from a list, in lower-case wire format without the root.
  mutating func setName(_ text: Span<UInt8>) throws(SkipReason) {
    let length = text.count > 0 && text[text.count - 1] == "." ? text.count - 1 : text.count
    removeAll()
    append(0)
    var lengthByte = 0
    var isNumber = true
    for offset in 0..<length {
      let byte = text[offset]
      if byte.isLabelByte {
        append(byte.lowercased)
        isNumber = isNumber && byte.isDigit
      } else if byte == ".", closeLabel(at: lengthByte) {
        lengthByte = count
        isNumber = true
        append(0)
      } else {
        return try setUnicodeName(text)
      }
    }
    guard closeLabel(at: lengthByte), count < Name.maximumLength else { throw .badName }
    // No top-level domain is a number.
    if isNumber { throw IPAddress(text.text) == nil ? .badName : .address }
  }

  private mutating func closeLabel(at lengthByte: Int) -> Bool {
    let length = count - lengthByte - 1
    self[lengthByte] = UInt8(truncatingIfNeeded: length)
    return length > 0 && length <= Name.maximumLabelLength
  }

  private mutating func setUnicodeName(_ text: Span<UInt8>) throws(SkipReason) {
    guard text.contains(where: { $0 >= 0x80 }), let ascii = text.text.asciiLabels else {
      throw .badName
    }
    let bytes = Array(ascii.utf8)
    try setName(bytes.span)
  }
}

extension String {
  /// Converts label by label, because IDNA refuses the underscores and stars that may stand beside
  /// a Unicode label. A star inside one cannot be converted.
  var asciiLabels: String? {
    var labels: [String] = []
    for label in fields(".").map(String.init) {
      let isASCII = label.utf8.allSatisfy { $0 < 0x80 }
      guard let ascii = isASCII ? label : label.contains("*") ? nil : label.asciiDomainName,
        ascii.utf8.allSatisfy({ $0 < 0x80 })
      else { return nil }
      labels.append(ascii)
    }
    return labels.joined(separator: ".")
  }
}

extension Name {
  /// Reads a name as lists write it, in ASCII or Unicode.
  package init?(listed text: some StringProtocol) {
    var wire = ByteBuffer()
    let bytes = Array(text.utf8)
    guard (try? wire.setName(bytes.span)) != nil else { return nil }
    wire.append(0)
    self.init(wire: wire.span)
  }
}
