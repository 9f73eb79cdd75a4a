import Configuration
import Primitives

/// Finds the importer for a file, an archive or a folder.
struct FormatDetector {
  static let commandLine = FormatDetector(
    acceptedInputs: "\(PeerImport.acceptedInputs), or an Apple profile")
  /// For bytes alone, as the dashboard has them.
  static let upload = FormatDetector(
    acceptedInputs: "a Pi-hole Teleporter archive, \(PeerImport.acceptedDocuments)")

  /// What to offer in place of an unknown file.
  let acceptedInputs: String

  func unknown(_ cause: String = "pinion does not know this kind of file") -> Failure {
    .usage("\(cause). Give \(acceptedInputs).")
  }

  private static var documentImporters: [any DocumentImporter.Type] {
    [AdGuardHome.self, Blocky.self, DNSCryptProxy.self, Stubby.self]
  }

  func importer(among files: PeerFiles) throws(Failure) -> any Importer {
    if let piHole = try PiHole(among: files) { return piHole }
    for kind in Self.documentImporters {
      guard let folder = files.folder(holding: [kind.fileName]) else { continue }
      let content = try folder.bytes(of: kind.fileName)
      return try importer(for: content, named: kind.fileName, beside: folder)
    }
    throw unknown("it holds no file that pinion knows")
  }

  func importer(for content: [UInt8], named name: String, beside files: PeerFiles)
    throws(Failure) -> any Importer
  {
    if content.starts(with: "SQLite format 3".utf8) {
      return try PiHole(database: content, beside: files)
    }
    guard content.count <= PeerFiles.documentSizeLimit else {
      throw unknown("it is no archive, and over \(PeerFiles.documentSizeLimit >> 20) MiB")
    }
    let text: String
    do { text = try String(typedText: content) } catch { throw unknown(error.message) }
    guard let syntax = Syntax(of: text) else { throw unknown() }
    let document = PeerValue(try syntax.parse(text, named: name))
    if syntax != .yaml, PiHole.recognizes(document) {
      return try PiHole(document, beside: files)
    }
    let kind = Self.documentImporters.first { $0.syntax == syntax && $0.recognizes(document) }
    guard let kind else { throw unknown() }
    return kind.init(config: document, files: files)
  }
}
