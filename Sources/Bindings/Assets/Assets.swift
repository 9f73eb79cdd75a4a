import CAssets

/// The files of the Blocklists and Dashboard folders, which are part of the binary.
package enum Assets {
  /// The content of a file, given its path in the repository.
  package static func file(_ path: String) -> [UInt8]? {
    guard let file = pinion_find_asset(path)?.pointee else { return nil }
    return Array(UnsafeBufferPointer(start: file.bytes, count: file.count))
  }
}
