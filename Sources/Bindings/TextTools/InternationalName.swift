import CText

extension String {
  /// The form of a Unicode domain name that travels in DNS: `bücher` is `xn--bcher-kva`.
  package var asciiDomainName: String? {
    guard !utf8.contains(0) else { return nil }
    // Browsers follow IDNA 2008, but still open the emoji names that only the older rules allow.
    for rules in [IDN2_NONTRANSITIONAL, IDN2_TRANSITIONAL] {
      var result: UnsafeMutablePointer<UInt8>?
      let flags = Int32(rules.rawValue | IDN2_NFC_INPUT.rawValue)
      guard idn2_lookup_u8(self, &result, flags) == IDN2_OK.rawValue, let result else { continue }
      defer { idn2_free(result) }
      return String(cString: result)
    }
    return nil
  }
}
