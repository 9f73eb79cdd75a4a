import Primitives

extension UInt8 {
  static func == (byte: UInt8, character: Unicode.Scalar) -> Bool { byte == character.value }
  static func != (byte: UInt8, character: Unicode.Scalar) -> Bool { byte != character.value }
  static func ~= (character: Unicode.Scalar, byte: UInt8) -> Bool { byte == character }

  /// Space, tab and the other controls that editors leave around text.
  var isBlank: Bool { self == 0x20 || self &- 0x09 < 5 || self == 0x1A }
  /// Lists hold underscores and leading hyphens, so this is wider than a host name.
  var isLabelByte: Bool { isLetter || isDigit || self == "-" || self == "_" }
  /// With dots, and the bytes of a Unicode name.
  var isNameByte: Bool { isLabelByte || self == "." || self >= 0x80 }
}

// Lines are read as bytes: that is several times faster than `String`, and they need not be UTF-8.
// Comparisons with a lower-case literal ignore case.
extension Span<UInt8> {
  func has(_ text: String, at start: Int) -> Bool {
    guard start >= 0, text.utf8.count <= count - start else { return false }
    var offset = start
    for byte in text.utf8 {
      if self[offset].lowercased != byte { return false }
      offset += 1
    }
    return true
  }

  func starts(with text: String) -> Bool { has(text, at: 0) }
  func ends(with text: String) -> Bool { has(text, at: count - text.utf8.count) }
  func spells(_ text: String) -> Bool { count == text.utf8.count && starts(with: text) }

  func spells(anyOf texts: [String]) -> Bool {
    for text in texts where spells(text) { return true }
    return false
  }

  /// Where the run of bytes that pass `test` ends.
  @inline(always)
  func end(from start: Int = 0, while test: (UInt8) -> Bool) -> Int {
    var offset = start
    while offset < count, test(self[offset]) { offset &+= 1 }
    return offset
  }

  @inline(always)
  func contains(where test: (UInt8) -> Bool) -> Bool { end { !test($0) } < count }

  /// The next run of bytes between blanks, which is empty at the end.
  @_lifetime(copy self)
  func word(after offset: inout Int) -> Span<UInt8> {
    let start = end(from: offset) { $0.isBlank }
    offset = end(from: start) { !$0.isBlank }
    return extracting(start..<offset)
  }

  @_lifetime(copy self)
  func trimmed() -> Span<UInt8> {
    var start = 0
    var stop = count
    while start < stop, case let width = spaceWidth(at: start), width > 0 { start += width }
    while start < stop {
      let width = self[stop - 1] < 0x80 ? 1 : self[stop - 1] == 0xA0 ? 2 : 3
      guard stop - width >= start, spaceWidth(at: stop - width) == width else { break }
      stop -= width
    }
    return extracting(start..<stop)
  }

  /// Counts what pasting and joining files leave behind: no-break and zero-width spaces, and BOMs.
  @inline(always)
  private func spaceWidth(at offset: Int) -> Int {
    if self[offset] < 0x80 { return self[offset].isBlank ? 1 : 0 }
    if has("\u{A0}", at: offset) { return 2 }
    return has("\u{FEFF}", at: offset) || has("\u{200B}", at: offset) ? 3 : 0
  }

  /// Text that is not UTF-8 is taken for Latin-1, as old Windows editors save it.
  var text: String {
    let bytes = Array(self)
    return String(validating: bytes, as: UTF8.self)
      ?? String(String.UnicodeScalarView(bytes.map { Unicode.Scalar($0) }))
  }
}
