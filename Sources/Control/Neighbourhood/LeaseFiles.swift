import Platform
import Primitives
import Resolution

/// What `lease_files` held when each was last whole.
package struct LeaseFiles: Sendable {
  private static let sizeLimit = 8 << 20
  /// Each hour Kea moves its leases to files with these endings, oldest first, and starts afresh.
  private static let keaSuffixes = [".2", ".1"]

  /// One for each file that is skipped.
  package private(set) var warnings: [String] = []
  private let paths: [String]
  private var files: [String: LeaseFile] = [:]

  /// Reads the files, and so blocks. One that is damaged, missing or empty, as it is while its server
  /// writes it, keeps the leases that it had in `previous` until they end.
  package init(_ paths: [String], after previous: LeaseFiles? = nil) {
    self.paths = paths
    for path in paths {
      do { files[path] = try Self.read(path) ?? previous?.files[path] } catch {
        files[path] = previous?.files[path]
        warnings.append(
          "lease_files: \(path.printable) is skipped: \(error.message). "
            + "Check that it is the DHCP server's lease file, and that pinion's user can read it.")
      }
    }
  }

  /// The leases that have not ended, those that end last at the end.
  func leases(at now: Timestamp) -> [Neighbourhood.Lease] {
    entries(at: now).sorted {
      ($0.expiry, $0.lease.address.high, $0.lease.address.low)
        < ($1.expiry, $1.lease.address.high, $1.lease.address.low)
    }.map(\.lease)
  }

  /// The time until a lease next ends. It is at most an hour, since the clock may be set meanwhile.
  func timeToNextExpiry(at now: Timestamp) -> Interval? {
    let next = entries(at: now).map(\.expiry).filter { $0 != .max }.min()
    return next.map { .seconds(min($0 - now.seconds, 3600)) }
  }

  private func entries(at now: Timestamp) -> [LeaseFile.Entry] {
    paths.compactMap { files[$0] }.flatMap(\.entries.values).filter { $0.expiry > now.seconds }
  }

  /// Nil for an empty file.
  private static func read(_ path: String) throws(Failure) -> LeaseFile? {
    let content = try text(of: path)
    guard !content.isEmpty else { return nil }
    var file = LeaseFile()
    try file.add(content)
    let older = keaSuffixes.map { path + $0 }.filter { Files.status(of: $0) != nil }
    guard file.isKea, !older.isEmpty else { return file }
    file = LeaseFile()
    for path in older {
      do { try file.add(text(of: path)) } catch { throw error.within(path.printable) }
    }
    try file.add(content)
    return file
  }

  private static func text(of path: String) throws(Failure) -> String {
    // Opening a pipe would wait for ever.
    guard Files.status(of: path)?.isRegular != false else { throw Failure("it is not a file") }
    return try Files.readText(path, limit: sizeLimit)
  }
}
