import Primitives

/// Where signed pin bundles come from.
package struct PinUpdateSettings: Hashable, Sendable {
  /// A path, or an `https://` or `http://` URL. The signature is what is trusted, not the channel.
  package var source: String
  package var publicKey: BundleKey
  package var refresh = Interval.hours(24)

  package init(source: String, publicKey: BundleKey) {
    self.source = source
    self.publicKey = publicKey
  }

  /// The source as a URL, or nil if it is a file.
  package var url: WebAddress? { WebAddress(source) }
}

/// The Ed25519 public key that pin bundles must be signed with.
package struct BundleKey: Hashable, CustomStringConvertible, Sendable {
  package let bytes: [UInt8]

  package init(bytes: [UInt8]) { self.bytes = bytes }

  package init(_ text: some StringProtocol) throws(Failure) {
    // The text is not repeated: it may be the private key, pasted by mistake.
    guard let bytes = Base64.decode(text.trimmed), bytes.count == 32 else {
      throw .usage(
        "this is not an Ed25519 public key. Use the 44 base64 characters that "
          + "\"pinion pins keygen\" prints.")
    }
    self.bytes = bytes
  }

  package var description: String { Base64.encode(bytes) }
}
