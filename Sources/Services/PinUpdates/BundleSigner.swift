import OpenSSL
import Platform
import Primitives
import Settings
import Trust

/// The private Ed25519 key that signs pin bundles.
package struct BundleSigner: Sendable {
  private let key: Key

  /// Makes a new key.
  package init() throws(Failure) { key = try .generateEd25519() }

  package init(reading path: String, passwordFile: String? = nil) throws(Failure) {
    key = try Key.load(path, password: try passwordFile.map(Secret.init(passwordFile:)))
    guard key.isEd25519 else {
      throw .usage("\(path.printable) is not an Ed25519 key. Make one with \"pinion pins keygen\".")
    }
  }

  package var publicKey: BundleKey { BundleKey(bytes: key.ed25519PublicKey) }

  /// Writes the key as PEM to a new file that only its owner can read. Never replaces a file.
  package func save(to path: String) throws(Failure) {
    guard let file = try File(creating: path) else {
      throw .usage("\(path.printable) exists, and a key is never overwritten. Name a new file.")
    }
    do { try key.write(to: file) } catch {
      Files.remove(path)
      throw error
    }
    try file.synchronize()
  }

  package func sign(_ bundle: PinBundle) throws(Failure) -> SignedBundle {
    let payload = Array(bundle.json.text.utf8)
    return SignedBundle(
      payload: payload, signature: try key.sign(SignedBundle.message(for: payload)))
  }
}
