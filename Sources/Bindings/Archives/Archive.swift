import Primitives
import TextTools

/// The ordinary files of a zip or tar archive, in memory. Nothing is ever written to disk.
package struct Archive {
  package static let entryLimit = 10_000

  /// By their paths, which are relative and have no `.` or `..` in them.
  package private(set) var files: [String: [UInt8]] = [:]
  private var entries = 0

  /// Reads zip, tar or tar.gz, and fails for any other kind of file. `sizeLimit` is for all of the
  /// contents together.
  package init?(_ bytes: [UInt8], sizeLimit: Int) throws(Failure) {
    if bytes.starts(with: [0x50, 0x4B, 3, 4]) {
      try readZip(bytes, sizeLimit: sizeLimit)
      return
    }
    let plain = try Self.gunzip(bytes, sizeLimit: sizeLimit)
    guard plain.dropFirst(257).starts(with: "ustar".utf8) else { return nil }
    guard plain.count <= sizeLimit else { throw Self.tooLarge(sizeLimit) }
    try readTar(plain)
  }

  /// The content of a gzip file. Any other file comes back as it is.
  package static func gunzip(_ bytes: [UInt8], sizeLimit: Int) throws(Failure) -> [UInt8] {
    guard bytes.starts(with: [0x1F, 0x8B]) else { return bytes }
    let inflater = Inflater()
    var content: [UInt8] = []
    try inflater.unpack(bytes.span) { piece throws(Failure) in
      guard content.count + piece.count <= sizeLimit else { throw tooLarge(sizeLimit) }
      content.append(piece)
    }
    guard inflater.isComplete else { throw damaged }
    return content
  }

  /// A folder or a link has no content, and only its path is checked.
  mutating func add(_ path: String, content: [UInt8]?) throws(Failure) {
    let parts = path.split { $0 == "/" || $0 == "\\" }.filter { $0 != "." }
    guard !path.hasPrefix("/"), !parts.contains("..") else {
      throw .usage("the path \(path.quoted) leads out of the archive. Export it again")
    }
    entries += 1
    guard entries <= Self.entryLimit else {
      throw .usage("the archive has more than \(Self.entryLimit) entries")
    }
    if let content { files[parts.joined(separator: "/")] = content }
  }

  static var damaged: Failure { .usage("the archive is damaged or cut off. Copy it again") }

  static func tooLarge(_ limit: Int) -> Failure {
    .usage("it unpacks to more than the limit of \(limit >> 20) MiB")
  }
}
