import Archives
import Configuration
import Lists
import Platform
import Primitives
import Settings

/// Another DNS server's settings, as pinion's. Importing opens no socket and writes no file.
package struct PeerImport: Sendable {
  /// For a file, and for the contents of an archive.
  package static let sizeLimit = 64 << 20
  package static let acceptedInputs =
    "a Pi-hole Teleporter archive or a folder of Pi-hole's files, \(acceptedDocuments)"
  fileprivate static let acceptedDocuments =
    "AdGuardHome.yaml, blocky's config.yml, dnscrypt-proxy.toml or stubby.yml"

  /// The other server's name, such as `Pi-hole`.
  package let peer: String
  /// What `yaml` reads back as. It names no file.
  package let settings: Settings
  package let yaml: String
  /// The most severe come last, where a terminal leaves them in sight.
  package let notes: [ImportNote]
  /// Whether the defaults stand in for the peer's general upstreams.
  package let hasStandInUpstreams: Bool

  /// Tells a file's kind by its content. The files that it refers to are looked for from `folder`.
  /// Without a folder, nothing on this host is read, and each such file becomes a note.
  package init(_ content: [UInt8], named name: String = "the file", in folder: String? = nil)
    throws(Failure)
  {
    let detector: FormatDetector = folder == nil ? .upload : .commandLine
    guard !content.isEmpty else { throw detector.unknown("it is empty") }
    if let archive = try Archive(content, sizeLimit: Self.sizeLimit) {
      try self.init(detector.importer(among: .archive(archive.files, folder: "")))
      return
    }
    let files = folder.map(PeerFiles.host) ?? .archive([:], folder: "")
    try self.init(detector.importer(for: content, named: name, beside: files))
  }

  package init(folder: String) throws(Failure) {
    try self.init(FormatDetector.commandLine.importer(among: .host(folder: folder)))
  }

  private init(_ importer: any Importer) throws(Failure) {
    peer = type(of: importer).peer
    let builder = SettingsBuilder(peer: peer)
    try importer.run(builder)
    do throws(Failure) {
      let text = try builder.finish()
      settings = try Self.check(text)
      yaml = text
    } catch {
      throw .usage("the result would not be a valid configuration: \(error)")
    }
    for warning in settings.warnings { builder.note(.changed, warning) }
    notes = builder.notes
    hasStandInUpstreams = builder.hasStandInUpstreams
  }

  /// Reads a configuration as `pinion check` would, but without this host's files and variables.
  private static func check(_ yaml: String) throws(Failure) -> Settings {
    let source = SettingsSource(path: "pinion.yaml", environment: [:])
    let settings = try source.load(document: Array(yaml.utf8), checkingFiles: false)
    try ListSettings(settings).validate()
    return settings
  }
}

/// Finds the importer for a file, an archive or a folder.
private struct FormatDetector {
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

protocol Importer {
  static var peer: String { get }
  func run(_ builder: SettingsBuilder) throws(Failure)
}

/// The importer of a peer whose settings are one document.
protocol DocumentImporter: Importer {
  static var fileName: String { get }
  static var syntax: Syntax { get }
  static func recognizes(_ config: PeerValue) -> Bool
  init(config: PeerValue, files: PeerFiles)
}
