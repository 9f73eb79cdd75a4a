import Glibc
import Primitives

/// The next content of a file. Readers see the old content or all of the new, even after a crash.
/// Released without `commit`, it leaves nothing behind.
package final class Replacement: Sendable {
  package let file: File
  private let destination: String

  package init(of path: String, permissions: UInt32 = 0o600) throws(Failure) {
    destination = path
    file = try File(uniqueWithPrefix: Self.prefix(for: path))
    fchmod(file.descriptor.number, permissions)
  }

  deinit { Files.remove(file.path) }

  /// A file that has a checksum and can be rebuilt need not wait for the disk.
  package func commit(isDurable: Bool = true) throws(Failure) {
    if isDurable { try file.synchronize() }
    try Files.rename(file.path, to: destination)
    if isDurable { try? File(reading: Files.folder(of: destination)).synchronize() }
  }

  /// Removes what a killed process left half-written in a folder.
  package static func removeLeftovers(in folder: String) {
    for name in Files.names(in: folder) where name.hasPrefix(marker) {
      Files.remove(Files.join(folder, name))
    }
  }

  private static let marker = ".partial-"

  private static func prefix(for path: String) -> String {
    Files.join(Files.folder(of: path), marker + Files.name(of: path) + "-")
  }
}
