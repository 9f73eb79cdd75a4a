import Platform
import Primitives
import Settings

/// Where the settings come from. Strongest first: edits, flags, the environment, the file, the defaults.
package struct SettingsSource: Sendable {
  /// A command-line flag that stands for a list in the file.
  package struct Flag: Sendable {
    let name: String
    let key: [String]
    let values: [String]

    package init(_ name: String, key: [String], values: [String]) {
      self.name = name
      self.key = key
      self.values = values
    }
  }

  package static let systemPath = "/etc/pinion/pinion.yaml"

  /// The file as the user named it, or nil if there is none.
  package let path: String?
  private let firstResolvedPath: String?
  private let environment: [String: String]
  private let flags: [Flag]
  private let workingFolder = Files.workingFolder

  /// Without a `path`, the file is `$PINION_CONFIG`, or else the system's if that exists.
  package init(path: String?, environment: [String: String] = Environment.all, flags: [Flag] = []) {
    let named = path ?? environment["PINION_CONFIG"].flatMap { $0.isEmpty ? nil : $0 }
    self.path = named ?? (Files.mayExist(Self.systemPath) ? Self.systemPath : nil)
    firstResolvedPath = self.path.flatMap(Files.resolved)
    self.environment = environment
    self.flags = flags
  }

  /// Reads everything afresh, so calling it again is a reload. A command that only talks to the
  /// running proxy does not check the files that the settings name: it may not be allowed to.
  package func load(checkingFiles: Bool = true) throws(Failure) -> Settings {
    try loadEdited(checkingFiles: checkingFiles).settings
  }

  /// The same, with what it is made of. The edits are those of `previous`, or else the state folder's.
  package func loadEdited(checkingFiles: Bool = true, after previous: EditedSettings? = nil)
    throws(Failure) -> EditedSettings
  {
    let table = keyTable(checkingFiles: checkingFiles)
    var edited = EditedSettings(file: Settings())
    let format = table.uncheckedSettings.then { settings, _ in
      var stored = EditFile(edits: previous?.edits ?? [])
      var damage = previous?.damage
      do throws(Failure) {
        if previous == nil { stored = try EditFile(in: settings.stateFolder) }
      } catch { damage = error }
      edited = EditedSettings(file: settings, edits: stored.edits, damage: damage)
      settings = edited.settings
    }
    _ = try load(parse(readFile()), as: format.validated)
    return edited
  }

  /// A document's settings, without edits.
  package func load(document: [UInt8], checkingFiles: Bool) throws(Failure) -> Settings {
    try load(parse(document), as: keyTable(checkingFiles: checkingFiles).settings)
  }

  /// What a file with a mistake in it still says of where the proxy is. The rest has its defaults.
  package func loadAddresses() -> Settings? {
    guard let path, let text = try? Files.readText(path, limit: YAMLReader.sizeLimit) else {
      return nil
    }
    func entries(in text: String) -> [Node.Entry]? {
      (try? YAMLReader.read(Array(text.utf8)) { .file(path, line: $0) })?.entries
    }
    func settings(_ entries: [Node.Entry]) -> Settings? {
      try? load(
        Node(.mapping(entries), at: .file(path, line: 1)),
        as: keyTable(checkingFiles: false).settings)
    }
    // A stray space before the next key spoils a block, but not its first line.
    let all =
      entries(in: text)
      ?? Self.blocks(of: text).flatMap {
        entries(in: $0) ?? entries(in: String($0.prefix { !$0.isNewline })) ?? []
      }
    let usable = ["listen", "state_dir", "user", "admin"].compactMap { key in
      all.first { $0.key == key }.flatMap { settings([$0]) == nil ? nil : $0 }
    }
    return settings(usable)
  }

  /// Each top-level key with the lines that belong to it.
  private static func blocks(of text: String) -> [String] {
    var blocks: [String] = []
    for line in text.split(whereSeparator: \.isNewline) {
      if blocks.isEmpty || line.first?.isLetter == true { blocks.append("") }
      blocks[blocks.count - 1] += line + "\n"
    }
    return blocks
  }

  private func keyTable(checkingFiles: Bool) -> KeyTable {
    KeyTable(environment: environment, workingFolder: workingFolder, checksFiles: checkingFiles)
  }

  private func parse(_ document: [UInt8]) throws(Failure) -> Node {
    try YAMLReader.read(document) { [path] in .file(path ?? "", line: $0) }
  }

  private func load(_ document: Node, as format: Format<Settings>) throws(Failure) -> Settings {
    var root = document
    for leaf in format.leaves {
      // Compose sets a variable to nothing when its own is missing, which must change nothing.
      guard let value = try variable(for: leaf.path), !value.isNull || leaf.readsNull else {
        continue
      }
      root.override(leaf.path[...], with: value)
    }
    for flag in flags where !flag.values.isEmpty {
      let origin = Origin.flag(flag.name)
      let items = flag.values.map { Node(.text($0), at: origin) }
      root.override(flag.key[...], with: Node(.list(items), at: origin))
    }
    return try format.read(root)
  }

  /// The file with every link followed, also once the process has become a user who cannot reach it.
  package var resolvedPath: String? { path.flatMap(Files.resolved) ?? firstResolvedPath }

  /// Whether a variable, rather than the file, says where the admin listener is.
  package var overridesAdminAddress: Bool {
    environment[Self.variableName(for: ["admin", "listen"])] != nil
  }

  /// Whether a file that does not load, or a variable, could give a proxy.
  package var mayNameProxy: Bool {
    let text = path.flatMap { try? Files.readText($0, limit: YAMLReader.sizeLimit) } ?? ""
    let variables = [["proxy"], ["upstreams"]].compactMap { key in
      environment[Self.variableName(for: key)].map { "\(key[0]) \($0)" }
    }
    let lines = text.split(whereSeparator: \.isNewline).map(\.trimmed).filter { !$0.hasPrefix("#") }
    return (lines + variables).contains { $0.split { !$0.isLetter }.contains("proxy") }
  }

  /// The name of every variable that sets a key.
  package static var variables: [String] {
    KeyTable().settings.leaves.map { variableName(for: $0.path) }
  }

  private static func variableName(for key: [String]) -> String {
    (["pinion"] + key).joined(separator: "_").uppercased()
  }

  private func readFile() throws(Failure) -> [UInt8] {
    guard let path else { return [] }
    do { return try Files.read(path, limit: YAMLReader.sizeLimit) } catch {
      throw .usage("\(error.message). Name a readable configuration file with --config.")
    }
  }

  /// Plain text, or YAML in brackets or braces for what commas cannot express.
  private func variable(for key: [String]) throws(Failure) -> Node? {
    let name = Self.variableName(for: key)
    guard let text = environment[name]?.trimmed else { return nil }
    let startsWithAddress = text.hasPrefix("[") && text.dropFirst().prefix { $0 != "]" }.isAddress
    if text.hasPrefix("{") || (text.hasPrefix("[") && !startsWithAddress) {
      return try YAMLReader.read(Array(text.utf8)) { _ in .variable(name) }
    }
    return Node(text.isEmpty ? .null : .text(text), at: .variable(name))
  }
}

extension Substring {
  fileprivate var isAddress: Bool { contains(":") && ZonedAddress(self) != nil }
}

extension Settings {
  /// Every setting under its key, in a form that reads back as the same settings.
  package var json: JSON { KeyTable().settings.write(self) }

  /// The same as a configuration file, for people.
  package var yaml: String { KeyTable(abbreviatesPresets: true).settings.write(self).yaml }

  /// A JSON Schema of the file, for editors.
  package static var schema: JSON {
    let head: JSON = [
      "$schema": "http://json-schema.org/draft-07/schema#", "title": "pinion configuration",
    ]
    return head.adding(KeyTable().settings.schema)
  }
}
