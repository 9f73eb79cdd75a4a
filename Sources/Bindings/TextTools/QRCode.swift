import CQREncode

/// A QR code, as libqrencode lays it out.
package enum QRCode {
  /// The rows of modules, true for dark, without the quiet zone. Nil if the text is too long.
  package static func modules(for text: String) -> [[Bool]]? {
    guard let code = QRcode_encodeString8bit(text, 0, QR_ECLEVEL_L) else { return nil }
    defer { QRcode_free(code) }
    let width = Int(code.pointee.width)
    return (0..<width).map { row in
      (0..<width).map { code.pointee.data[row * width + $0] & 1 == 1 }
    }
  }
}
