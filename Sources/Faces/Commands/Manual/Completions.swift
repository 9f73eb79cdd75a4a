// Each script first finds the command that the typed words lead to, as "pinion pins sign", and then
// offers what that command takes.
extension Command {
  var bashCompletion: String {
    let values = tree().flatMap { path, command in
      command.options.filter { $0.value != nil }.map { option in
        let patterns = option.spellings.map { (path + [$0]).shellWord }.joined(separator: "|")
        return "    \(patterns)) \(option.completion.bash)return ;;"
      }
    }
    let words = tree().map { path, command in
      let flags = Completion.words(command.options.map { "--\($0.name)" })
      let names = Completion.words(command.visibleSubcommands.map(\.name))
      let others = ([names] + command.arguments.map(\.completion)).map(\.bash).joined()
      return "    \(path.shellWord)) if [[ $word == -* ]]; then \(flags.bash)else \(others)fi ;;"
    }
    return """
      _\(name)() {
        local command=\(name) typed word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]}
        if [[ $word == = ]]; then word=; elif [[ $previous == = ]]; then previous=${COMP_WORDS[COMP_CWORD-2]}; fi
        for typed in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
          case "$command $typed" in \(commandPaths.joined(separator: "|"))) command+=" $typed" ;; esac
        done
        COMPREPLY=()
        case "$command $previous" in
      \(values.joined(separator: "\n"))
        esac
        case $command in
      \(words.joined(separator: "\n"))
        esac
      }
      _\(name)_offer() { mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$word"); }
      complete -o filenames -F _\(name) \(name)
      """
  }

  var zshCompletion: String {
    let cases = tree().map { path, command in
      let specifications = command.options.flatMap(\.zsh) + command.zshArguments
      return "  \(path.shellWord)) _arguments -S \\\n    "
        + specifications.map { [$0].shellWord }.joined(separator: " \\\n    ") + " ;;"
    }
    return """
      #compdef \(name)
      local command=\(name) index=2
      while (( index < CURRENT )); do
        case "$command ${words[index]}" in
          \(commandPaths.joined(separator: "|")))
            command+=" ${words[index]}"; words[index]=(); (( CURRENT-- )) ;;
          *) (( index++ )) ;;
        esac
      done
      case $command in
      \(cases.joined(separator: "\n"))
      esac
      """
  }

  var fishCompletion: String {
    let rules = tree().flatMap { path, command in
      let offers =
        command.visibleSubcommands.map { "-a \($0.name) -d \($0.summary.fishWord)" }
        + command.arguments.compactMap(\.completion.fish) + command.options.map(\.fish)
      return offers.map {
        "complete -c \(name) -n '__\(name)_is \(path.joined(separator: " "))' \($0)"
      }
    }
    return """
      function __\(name)_is
          set -l found \(name)
          for typed in (commandline -opc)[2..]
              contains -- "$found $typed" \(commandPaths.joined(separator: " ")); and set -a found $typed
          end
          test "$found" = "$argv"
      end
      complete -c \(name) -f
      \(rules.joined(separator: "\n"))
      """
  }

  private var commandPaths: [String] { tree().dropFirst().map(\.path.shellWord) }

  private var zshArguments: [String] {
    guard visibleSubcommands.isEmpty else {
      let entries = visibleSubcommands.map { "\($0.name)\\:\"\($0.summary.escaping("\\\"$`:"))\"" }
      return ["1:command:((\(entries.joined(separator: " "))))"]
    }
    return arguments.map { "\($0.count == .any ? "*" : ""):\($0.name):\($0.completion.zsh)" }
  }
}

extension Option {
  fileprivate var zsh: [String] {
    let help = "[\(summary.escaping("\\[]:"))]"
    return spellings.map { spelling in
      guard let value else { return spelling + help }
      return "\(repeats ? "*" : "")\(spelling)=\(help):\(value.escaping(":")):\(completion.zsh)"
    }
  }

  fileprivate var fish: String {
    let parts = [
      "-l \(name)", letter.map { "-s \($0)" },
      value.map { _ in completion == .files ? "-r" : "-x" },
      completion.fish, "-d \(summary.fishWord)",
    ]
    return parts.compactMap(\.self).joined(separator: " ")
  }
}

extension Completion {
  fileprivate var bash: String {
    switch self {
    case .nothing: ""
    case .files: "_pinion_offer -f; "
    case .words(let words): "_pinion_offer -W \(words.shellWord); "
    }
  }

  fileprivate var zsh: String {
    switch self {
    case .nothing: " "
    case .files: "_files"
    case .words(let words): "(\(words.joined(separator: " ")))"
    }
  }

  fileprivate var fish: String? {
    switch self {
    case .nothing: nil
    case .files: "-F"
    case .words(let words): "-a \(words.shellWord)"
    }
  }
}

extension [String] {
  /// The words as one quoted word of a POSIX shell.
  fileprivate var shellWord: String {
    "'" + joined(separator: " ").map { $0 == "'" ? "'\\''" : String($0) }.joined() + "'"
  }
}

extension String {
  fileprivate var fishWord: String { "'\(escaping("\\'"))'" }

  fileprivate func escaping(_ special: String) -> String {
    map { special.contains($0) ? "\\\($0)" : String($0) }.joined()
  }
}
