import Primitives

/// One command. Parsing, `--help`, the man page and the shell completions all derive from this.
package struct Command: Sendable {
  /// Returns the exit status. A thrown failure is printed and becomes status 1 or 2.
  package typealias Action = @Sendable (Invocation) throws(Failure) -> Int32

  package var name: String
  /// One line, without a full stop.
  package var summary: String
  /// Paragraphs, separated by empty lines, for `--help` and the man page.
  package var details: String
  package var arguments: [Argument]
  /// With the ones that every command takes.
  package var options: [Option]
  package var subcommands: [Command]
  /// For pinion's own use: left out of help, suggestions and completions.
  package var isHidden: Bool
  /// What the command does. One that only groups its subcommands has no action.
  package var run: Action?

  /// A command that reports lists `.json` among its options. `--config` and `--help` are added.
  package init(
    name: String, summary: String, details: String = "", arguments: [Argument] = [],
    options: [Option] = [], subcommands: [Command] = [], isHidden: Bool = false, run: Action? = nil
  ) {
    self.name = name
    self.summary = summary
    self.details = details
    self.arguments = arguments
    self.options = options + [.config, .help]
    self.subcommands = subcommands
    self.isHidden = isHidden
    self.run = run
  }

  var visibleSubcommands: [Command] { subcommands.filter { !$0.isHidden } }

  /// This command and every visible one below it, each with the words that lead to it.
  func tree(under parents: [String] = []) -> [(path: [String], command: Command)] {
    let path = parents + [name]
    return [(path, self)] + visibleSubcommands.flatMap { $0.tree(under: path) }
  }
}

/// What a shell should offer for a value.
package enum Completion: Equatable, Sendable {
  case nothing
  case files
  case words([String])
}

/// A value given by position.
package struct Argument: Sendable {
  package enum Count: Sendable { case one, optional, any }

  /// In capitals: `NAME`.
  package var name: String
  package var summary: String
  package var count: Count
  package var completion: Completion

  package init(
    _ name: String, _ summary: String, count: Count = .one, completion: Completion = .nothing
  ) {
    self.name = name
    self.summary = summary
    self.count = count
    self.completion = completion
  }

  var synopsis: String {
    switch count {
    case .one: name
    case .optional: "[\(name)]"
    case .any: "[\(name)...]"
    }
  }
}

/// A flag, with or without a value.
package struct Option: Sendable {
  /// Without the dashes: `ca-file`.
  package var name: String
  package var letter: Character?
  /// What the value is called, in capitals. Nil for a switch.
  package var value: String?
  package var summary: String
  package var repeats: Bool
  package var completion: Completion

  package init(
    _ name: String, letter: Character? = nil, value: String? = nil, _ summary: String,
    repeats: Bool = false, completion: Completion = .nothing
  ) {
    self.name = name
    self.letter = letter
    self.value = value
    self.summary = summary
    self.repeats = repeats
    self.completion = completion
  }

  package static let json = Option("json", "Print JSON, for programs")
  static let help = Option("help", letter: "h", "Show this help")
  static let version = Option("version", letter: "V", "Show the version")
  static let config = Option(
    "config", letter: "c", value: "FILE",
    "Configuration file (default: $PINION_CONFIG, then /etc/pinion/pinion.yaml)",
    completion: .files)

  /// `--config`, then `-c` if there is a letter.
  var spellings: [String] { ["--\(name)"] + (letter.map { ["-\($0)"] } ?? []) }

  var synopsis: String {
    spellings.reversed().joined(separator: ", ") + (value.map { " \($0)" } ?? "")
  }
}
