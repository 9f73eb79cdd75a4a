import DNSWire
import Filtering
import Platform
import Primitives
import Settings

/// The local records that `hosts_files` give.
package struct HostsFiles: Sendable {
  /// In all files together. Each name is a record in memory, so a blocklist must not pass for one.
  private static let nameLimit = 20_000
  private static let sizeLimit = 4 << 20

  package private(set) var records: [LocalRecord] = []
  /// About files that are empty, or have lines that cannot be used.
  private(set) var warnings: [String] = []

  package init(_ paths: [String]) throws(Failure) {
    for path in paths {
      let file: HostsFile
      do {
        file = try HostsFile(reading: MemoryStore(Files.read(path, limit: Self.sizeLimit)))
      } catch { throw error.within("hosts_files: \(path.printable)") }
      for entry in file.entries {
        records += entry.names.map { LocalRecord($0.name, RecordData(entry.address)) }
      }
      guard records.count <= Self.nameLimit else {
        throw .usage(
          "hosts_files: there are more than \(Self.nameLimit) names with \(path.printable). Give a blocklist in blocking.lists."
        )
      }
      if file.entries.isEmpty { warnings.append("the hosts file \(path.printable) gives no name.") }
      guard let first = file.examples.first else { continue }
      let others = file.skipped > 1 ? " So are \(file.skipped - 1) more." : ""
      warnings.append(
        "\(path.printable), line \(first.line), is skipped: \(first.reason).\(others)")
    }
  }
}
