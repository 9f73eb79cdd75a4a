import Primitives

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
