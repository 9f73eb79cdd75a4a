import Platform
import Primitives
import Settings

/// The destination of `query_log.output`. Its calls block.
///
/// A regular file is opened again when it has been moved or removed, and becomes `PATH.old` when it
/// is full. That name is not one that logrotate uses.
struct OutputFile {
  private let output: QueryLogSettings.Output
  private var file: File?

  init(_ output: QueryLogSettings.Output) { self.output = output }

  /// The path, unless it stands for a descriptor, whose file is someone else's to look after.
  private var ownPath: String? {
    guard case .file(let path) = output else { return nil }
    return ["/dev/std", "/dev/fd/", "/proc/"].contains { path.hasPrefix($0) } ? nil : path
  }

  @discardableResult
  mutating func open() throws(Failure) -> File {
    if let file, !hasMoved(file) { return file }
    file = nil
    let opened =
      switch output {
      case .standardOutput: try File.standardOutput()
      case .file(let path): try File(appending: path)
      }
    if ownPath != nil, opened.status.isRegular { opened.makePrivate() }
    file = opened
    return opened
  }

  /// Adds whole lines. The file and its predecessor together stay within `maximumSize`.
  mutating func append(_ lines: [UInt8], maximumSize: Int) throws(Failure) {
    var file = try open()
    guard let path = ownPath, file.status.isRegular else { return try file.write(lines.span) }
    if file.status.size + lines.count > maximumSize / 2 {
      let target = Files.resolved(path) ?? path
      try Files.rename(target, to: target + ".old")
      file = try open()
    }
    let size = file.status.size
    do { try file.write(lines.span) } catch {
      // A full disk may have taken half a line, which would spoil the next one too.
      file.truncate(to: size)
      throw error
    }
  }

  private func hasMoved(_ file: File) -> Bool {
    guard let path = ownPath else { return false }
    guard let named = Files.status(of: path) else { return true }
    let opened = file.status
    return named.inode != opened.inode || named.device != opened.device
  }
}
