import Archives
import Control
import Platform
import Primitives

extension Command {
  static var backup: Command {
    Command(
      name: "backup", summary: "Save the edits, the manual rules and the devices' names to a file",
      details:
        "The file also has a copy of the configuration, for reference. It has no secret and no query.",
      arguments: [Argument("FILE", "Where to write it", completion: .files)], options: [.json]
    ) { invocation throws(Failure) in
      let path = try invocation.required("FILE")
      let backup = try invocation.admin().call("GET", "backup")
      try Files.write(Array((backup.text + "\n").utf8), to: path)
      let counts: JSON = [
        "file": path, "edits": backup["edits"].elements.count,
        "rules": backup["manual_rules"]["rules"].elements.count,
      ]
      return invocation.report(counts, saying: "Saved \(counts.contents) to \(path.printable).")
    }
  }

  static var restore: Command {
    Command(
      name: "restore", summary: "Replace the edits and the manual rules with those of a backup",
      details: """
        It happens whole or not at all. The configuration file is not changed. The backup may be \
        packed with gzip or zip.
        """,
      arguments: [Argument("FILE", "From \"pinion backup\" or the dashboard", completion: .files)],
      options: [.json]
    ) { invocation throws(Failure) in
      let path = try invocation.required("FILE")
      let content = try Files.readInput(path, limit: Backup.sizeLimit)
      let bytes: [UInt8]
      do throws(Failure) { bytes = try unpackBackup(content) } catch {
        throw .usage("cannot restore \(path.printable), and nothing has changed: \(error)")
      }
      let answer = try invocation.admin().call("POST", "restore", body: bytes)
      return invocation.report(answer, saying: "Restored \(answer.contents).")
    }
  }

  /// The backup in a zip, tar or gzip file. Any other file comes back as it is.
  private static func unpackBackup(_ content: [UInt8]) throws(Failure) -> [UInt8] {
    guard let archive = try Archive(content, sizeLimit: Backup.sizeLimit) else {
      return try Archive.gunzip(content, sizeLimit: Backup.sizeLimit)
    }
    // macOS packs a hidden file of attributes beside each file.
    let visible = archive.files.filter { !Files.name(of: $0.key).hasPrefix(".") }
    guard visible.count == 1, let backup = visible.first?.value else {
      throw .usage("the archive holds \(visible.count) files. Unpack it, and name the backup")
    }
    return backup
  }

}

extension JSON {
  fileprivate var contents: String {
    "\(self["edits"].counting("edit")) and \(self["rules"].counting("manual rule"))"
  }

}
