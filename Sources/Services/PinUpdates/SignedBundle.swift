import OpenSSL
import Primitives
import Settings
import TextTools
import Trust

/// A pin bundle as it is published. The signature covers the payload's exact bytes, which are not
/// parsed until it has been checked.
package struct SignedBundle: JSONConvertible, Sendable {
  /// Room for a thousand upstreams with ten pins each.
  package static let sizeLimit = 1 << 20
  private static let format = 1

  let payload: [UInt8]
  let signature: [UInt8]

  init(payload: [UInt8], signature: [UInt8]) {
    self.payload = payload
    self.signature = signature
  }

  init(_ document: JSON) throws(Failure) {
    if let format = document["format"].integer, format > Self.format {
      throw Failure("it has format \(format), which needs a newer pinion")
    }
    guard document["format"].integer == Self.format,
      let payload = document["payload"].string.flatMap(Base64.decode),
      let signature = document["signature"].string.flatMap(Base64.decode)
    else { throw Failure("it is not a signed pin bundle. Make one with \"pinion pins sign\"") }
    self.init(payload: payload, signature: signature)
  }

  package var json: JSON {
    [
      "format": Self.format, "payload": Base64.encode(payload),
      "signature": Base64.encode(signature),
    ]
  }

  func opened(with key: BundleKey) throws(Failure) -> PinBundle {
    let signer = Key(ed25519PublicKey: key.bytes)
    guard signer?.verifies(signature, of: Self.message(for: payload)) == true else {
      throw Failure("its signature does not match public_key: it was altered, or has another key")
    }
    return try PinBundle(try JSON(parsing: payload))
  }

  /// The prefix keeps anything else that the key has signed from passing as a bundle.
  static func message(for payload: [UInt8]) -> [UInt8] { "pinion pin bundle 1\n".utf8 + payload }
}
