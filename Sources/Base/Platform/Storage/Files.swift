import CPinion
import Glibc
import Primitives

/// Whole files, folders and paths.
package enum Files {
  /// Follows symbolic links. Nil if there is nothing there, or it cannot be reached.
  package static func status(of path: String) -> FileStatus? {
    var status = stat()
    return stat(path, &status) == 0 ? FileStatus(status) : nil
  }

  /// Whether anything may be there. A file that cannot be reached must not pass
  /// for an absent one, or the defaults would silently take its place.
  package static func mayExist(_ path: String) -> Bool {
    var status = stat()
    return lstat(path, &status) == 0 || errno != ENOENT
  }

  package static func checkReadable(_ path: String) throws(SystemError) {
    try systemCall { access(path, R_OK) }
  }

  package static func read(_ path: String, limit: Int) throws(Failure) -> [UInt8] {
    let file = try File(reading: path)
    var content = ByteBuffer()
    while try file.read(into: &content, limit: 16384) > 0 {
      guard content.count <= limit else {
        throw Failure(
          "cannot read \(path.printable): it is larger than the limit of \(limit) bytes")
      }
    }
    return Array(content.span)
  }

  package static func readText(_ path: String, limit: Int) throws(Failure) -> String {
    let bytes = try read(path, limit: limit)
    do { return String(decoding: try TextDecoder.utf8(of: bytes), as: UTF8.self) } catch {
      throw Failure("cannot read \(path.printable): \(error)")
    }
  }

  /// The first line of a file that holds a password. Spaces in it count.
  package static func readPassword(_ path: String) throws(Failure) -> String {
    // Servers refuse a header much longer than this.
    String(try readText(path, limit: 8192).prefix { !$0.isNewline })
  }

  /// Reads a file that the user named, so that failing to is a mistake in usage.
  package static func readInput(_ path: String, limit: Int) throws(Failure) -> [UInt8] {
    do { return try read(path, limit: limit) } catch { throw .usage(error.message) }
  }

  /// Replaces a file in one step. The content is on disk when this returns.
  package static func write(_ bytes: [UInt8], to path: String, permissions: UInt32 = 0o600)
    throws(Failure)
  {
    let replacement = try Replacement(of: path, permissions: permissions)
    try replacement.file.write(bytes.span)
    try replacement.commit()
  }

  /// Makes the folder, and those above it that are missing.
  package static func makeFolder(_ path: String, permissions: UInt32 = 0o700) throws(Failure) {
    guard status(of: path)?.isFolder != true else { return }
    if folder(of: path) != path { try makeFolder(folder(of: path), permissions: 0o755) }
    guard mkdir(path, permissions) == 0 || (errno == EEXIST && status(of: path)?.isFolder == true)
    else { throw SystemError.last.failure(to: "make the folder \(path.printable)") }
  }

  /// Removes a file, a link or an empty folder, if it is there.
  @discardableResult
  package static func remove(_ path: String) -> Bool { Glibc.remove(path) == 0 }

  package static func rename(_ path: String, to destination: String) throws(Failure) {
    try systemCall(to: "write \(destination.printable)") { Glibc.rename(path, destination) }
  }

  /// Gives a file a second name. A symbolic link is not followed.
  package static func link(_ path: String, as name: String) throws(Failure) {
    try systemCall(to: "keep \(path.printable) as \(name.printable)") {
      linkat(AT_FDCWD, path, AT_FDCWD, name, 0)
    }
  }

  /// Sets the mode exactly, whatever the umask was.
  package static func setPermissions(_ permissions: UInt32, of path: String) throws(Failure) {
    try systemCall(to: "change the mode of \(path.printable)") { chmod(path, permissions) }
  }

  /// The names in a folder, sorted.
  package static func names(in folder: String) -> [String] {
    guard let stream = opendir(folder) else { return [] }
    defer { closedir(stream) }
    var names: [String] = []
    while let entry = readdir(stream), let start = entry.pointer(to: \.d_name) {
      names.append(String(cString: UnsafeRawPointer(start).assumingMemoryBound(to: CChar.self)))
    }
    return names.filter { $0 != "." && $0 != ".." }.sorted()
  }

  /// Where a symbolic link points, as written. Nil for anything else.
  package static func linkTarget(of path: String) -> String? {
    var target = [UInt8](repeating: 0, count: Int(PATH_MAX))
    let length = readlink(path, &target, target.count)
    return length > 0 ? String(decoding: target.prefix(length), as: UTF8.self) : nil
  }

  /// The absolute path with every link followed.
  package static func resolved(_ path: String) -> String? {
    guard let result = realpath(path, nil) else { return nil }
    defer { free(result) }
    return String(cString: result)
  }

  package static var workingFolder: String { resolved(".") ?? "/" }

  /// `path` itself if it is absolute.
  package static func join(_ folder: String, _ path: String) -> String {
    path.hasPrefix("/") ? path : folder + (folder.hasSuffix("/") ? "" : "/") + path
  }

  package static func folder(of path: String) -> String {
    let parents = path.split(separator: "/").dropLast().joined(separator: "/")
    return path.hasPrefix("/") ? "/" + parents : parents.isEmpty ? "." : parents
  }

  package static func name(of path: String) -> String {
    String(path.split(separator: "/").last ?? "")
  }
}
