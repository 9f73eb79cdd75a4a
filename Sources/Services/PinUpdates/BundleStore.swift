import Platform
import Primitives
import Settings
import TextTools
import Trust

/// The last good pin bundle, which every later one must be newer than.
package struct BundleStore: Sendable {
  private static let format = 1

  package let key: BundleKey
  /// Where the source's host was last found. When pins lock every upstream out, no name resolves,
  /// and that is just when the bundle is needed.
  package var sourceAddresses: [IPAddress] = []

  private var current: (signed: SignedBundle, bundle: PinBundle)?
  private var path: String?

  /// Reads what an earlier run saved. A bundle from another key, or a damaged one, is passed over.
  package init(key: BundleKey, stateFolder: String) {
    self.key = key
    path = Files.join(stateFolder, "pin-bundle.json")
    guard let path, Files.status(of: path) != nil else { return }
    do {
      let saved = try JSON(parsing: try Files.read(path, limit: 2 * SignedBundle.sizeLimit))
      guard (saved["format"].integer ?? 0) <= Self.format else {
        self.path = nil
        throw Failure("a newer pinion wrote it")
      }
      let signed = try SignedBundle(saved["bundle"])
      current = (signed, try signed.opened(with: key))
      sourceAddresses = (saved["addresses"].array ?? []).compactMap { IPAddress($0.string ?? "") }
    } catch {
      Log.warning("ignoring the saved pin bundle \(path.printable): \(error)")
    }
  }

  package var bundle: PinBundle? { current?.bundle }

  /// Takes a published bundle. False if it is the one in force; throws if it is refused.
  package mutating func offer(_ content: [UInt8], at now: Timestamp) throws(Failure) -> Bool {
    let signed = try SignedBundle(try JSON(parsing: content))
    let offered = try signed.opened(with: key)
    guard now < offered.expires else {
      throw Failure("it expired on \(offered.expires.date). Sign a new one, or set the clock")
    }
    if offered == bundle { return false }
    if let bundle, offered.serial <= bundle.serial {
      throw Failure(
        "its serial \(offered.serial) is not newer than \(bundle.serial), which is in force")
    }
    current = (signed, offered)
    return true
  }

  package func save() throws(Failure) {
    guard let path, let current else { return }
    let document: JSON = [
      "format": Self.format, "bundle": current.signed, "addresses": sourceAddresses,
    ]
    try Files.write(document.fileContent, to: path)
  }
}

extension PinUpdateSettings {
  /// The bundle that a proxy with these settings would use now. Opens no socket and writes nothing.
  package func currentBundle(stateFolder: String) -> PinBundle? {
    var store = BundleStore(key: publicKey, stateFolder: stateFolder)
    if url == nil {
      do {
        _ = try store.offer(try Files.read(source, limit: SignedBundle.sizeLimit), at: Clock.wall)
      } catch {
        Log.warning("the pin bundle \(source.printable) is refused: \(error)")
      }
    }
    return store.bundle
  }
}
