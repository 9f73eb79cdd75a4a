import Configuration
import Primitives
import Settings

extension Option {
  /// The flags that replace a list in the file, each with the list's key.
  private static let overrides: [(option: Option, key: [String])] = [
    (Option("listen", value: "ADDRESS", "Answer on this address", repeats: true), ["listen"]),
    (
      Option("upstream", value: "PRESET|URL", "Forward to this server", repeats: true),
      ["upstreams"]
    ),
    (
      Option(
        "blocklist", value: "SOURCE", "Block with this file, URL or known list", repeats: true,
        completion: .files), ["blocking", "lists"]
    ),
  ]

  /// `--listen`, `--upstream` and `--blocklist`.
  package static var settings: [Option] { overrides.map(\.option) }

  fileprivate static func flags(of invocation: Invocation) -> [SettingsSource.Flag] {
    overrides.map { .init($0.option.name, key: $0.key, values: invocation.values($0.option.name)) }
  }
}

extension Invocation {
  package var settingsSource: SettingsSource {
    SettingsSource(path: value(Option.config.name), flags: Option.flags(of: self))
  }

  /// A command that reads the lists, certificates or keys that the settings name asks for them to
  /// be checked, so that a bad one is reported with its line.
  package func settings(checkingFiles: Bool = false) throws(Failure) -> Settings {
    try settingsSource.load(checkingFiles: checkingFiles)
  }
}
