import Configuration
import Platform
import Primitives
import SQLite

/// A folder of a peer's files. No other part of an importer can reach the host's files.
enum PeerFiles {
  case host(folder: String)
  /// `folder` is empty, or ends in a slash.
  case archive([String: [UInt8]], folder: String)

  static let documentSizeLimit = 16 << 20

  func has(_ path: String) -> Bool {
    switch self {
    case .host(let folder): Files.status(of: Files.join(folder, path))?.isRegular == true
    case .archive(let files, let folder): files[folder + path] != nil
    }
  }

  /// The names of the files in this folder.
  var names: [String] {
    switch self {
    case .host(let folder): Files.names(in: folder).filter(has)
    case .archive(let files, let folder):
      files.keys.filter { $0.hasPrefix(folder) }.map { String($0.dropFirst(folder.count)) }
        .filter { !$0.contains("/") }.sorted()
    }
  }

  /// The folder's own name, and the folder above it.
  var nameAndParent: (name: String, parent: PeerFiles) {
    switch self {
    case .host(let folder):
      let whole = Files.resolved(folder) ?? folder
      return (Files.name(of: whole), .host(folder: Files.folder(of: whole)))
    case .archive(let files, let folder):
      let above = folder.split(separator: "/").dropLast().map { $0 + "/" }.joined()
      return (Files.name(of: folder), .archive(files, folder: above))
    }
  }

  func subfolder(_ name: String) -> PeerFiles {
    switch self {
    case .host(let folder): .host(folder: Files.join(folder, name))
    case .archive(let files, let folder): .archive(files, folder: folder + name + "/")
    }
  }

  /// The folder that has one of these files: anywhere in an archive, or where an unpacked one has it.
  func folder(holding wanted: [String]) -> PeerFiles? {
    guard case .archive(let files, _) = self else {
      return [self, subfolder("etc/pihole")].first { wanted.contains(where: $0.has) }
    }
    let paths = files.keys.filter { wanted.contains(Files.name(of: $0)) }
    guard let path = paths.min(by: { ($0.count, $0) < ($1.count, $1) }) else { return nil }
    return .archive(files, folder: String(path.dropLast(Files.name(of: path).count)))
  }

  /// A path that is not there is also tried by its last part, since a container or another machine
  /// had the folder elsewhere.
  func bytes(of path: String) throws(Failure) -> [UInt8] {
    guard let found = [path, Files.name(of: path)].first(where: has) else {
      throw .usage("\(path.quotedWithoutSecrets) is not among the files given")
    }
    switch self {
    case .host(let folder):
      return try Files.readInput(Files.join(folder, found), limit: Self.documentSizeLimit)
    case .archive(let files, let folder):
      guard let bytes = files[folder + found], bytes.count <= Self.documentSizeLimit else {
        throw .usage("\(path.quoted) is larger than \(Self.documentSizeLimit >> 20) MiB")
      }
      return bytes
    }
  }

  func text(of path: String) throws(Failure) -> String {
    let bytes = try bytes(of: path)
    do { return try String(typedText: bytes) } catch { throw error.within(path.printable) }
  }

  /// A database on the host is not read whole, since it may hold millions of names.
  func database(_ name: String) throws(SQLite.Error) -> SQLite {
    switch self {
    case .host(let folder):
      // A path that starts with `file:` would be read as a URI.
      try SQLite(untrustedPath: Files.join(Files.join(Files.workingFolder, folder), name))
    case .archive(let files, let folder): try SQLite(untrustedImage: files[folder + name] ?? [])
    }
  }
}
