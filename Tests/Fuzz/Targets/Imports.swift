import Archives
import Importers
import Primitives
import Settings

/// The input is an archive. It is refused, or gives relative paths and contents within the limit.
func checkArchive(_ input: [UInt8]) throws -> Bool {
  let limit = 1 << 20
  guard let archive = try? Archive(input, sizeLimit: limit) else { return false }
  try require(archive.files.values.reduce(0) { $0 + $1.count } <= limit, "the limit holds")
  for path in archive.files.keys {
    try require(
      !path.hasPrefix("/") && !path.fields("/").contains(".."), "\(path.quoted) stays inside")
  }
  return true
}

/// The input is another server's file, read without the host's. It is refused in text that is safe
/// to print, or gives printable notes and settings that name no file.
func checkPeer(_ input: [UInt8]) throws -> Bool {
  let result: PeerImport
  do { result = try PeerImport(input) } catch {
    try require(error.kind == .usage, "bad input is a mistake in usage: \(error)")
    try require(error.message.printable == error.message, "an error is printable: \(error)")
    return false
  }
  for note in result.notes { try require(note.text.printable == note.text, "a note is printable") }
  let sources = result.settings.blocking.sources
  let lists =
    sources.lists + sources.allowlists
    + result.settings.groups.flatMap { ($0.lists ?? []) + ($0.allowlists ?? []) }
  for list in lists {
    try require(!list.source.hasPrefix("/"), "no list is a file: \(list.source.quoted)")
    try require(!list.hasCredentials, "no password is copied")
  }
  return true
}
