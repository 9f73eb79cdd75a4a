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
  static let acceptedDocuments =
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
