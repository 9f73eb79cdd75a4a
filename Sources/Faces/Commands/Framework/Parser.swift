import Primitives

extension Invocation {
  /// Reads the words after the program's name. Options may stand anywhere before a `--`, also
  /// ahead of the command that they belong to.
  init(parsing words: [String], root: Command) throws(Failure) {
    self.init(path: [root.name], command: root)
    var rest = words[...]
    var positional: [String] = []
    while let word = rest.popFirst() {
      if word == "--" {
        positional += rest
        break
      } else if word.hasPrefix("-"), word.count > 1 {
        try readOption(word, from: &rest)
      } else if positional.isEmpty, let next = command.subcommands.first(where: { $0.name == word })
      {
        path.append(next.name)
        command = next
      } else if word == "help", path.count == 1 {
        given[Option.help.name] = [""]
      } else if command.arguments.isEmpty, !command.subcommands.isEmpty {
        let names = command.visibleSubcommands.map(\.name)
        throw misuse("unknown command \(word.quoted).\(names.suggestion(for: word) ?? "")")
      } else {
        positional.append(word)
      }
    }
    if has(Option.help.name) || has(Option.version.name) { return }
    for name in given.keys.sorted() { _ = try option(spelt: "--\(name)", in: command.options) }
    try assign(positional[...])
  }

  private mutating func readOption(_ word: String, from rest: inout ArraySlice<String>)
    throws(Failure)
  {
    let spelling = String(word.prefix { $0 != "=" })
    let attached = spelling == word ? nil : String(word.dropFirst(spelling.count + 1))
    let option = try option(spelt: spelling, in: command.tree().flatMap(\.command.options))
    guard let placeholder = option.value else {
      guard attached == nil else { throw misuse("\(spelling) takes no value.") }
      given[option.name] = [""]
      return
    }
    guard let value = attached ?? rest.popFirst(), attached != nil || !value.hasPrefix("--") else {
      throw misuse("\(spelling) needs a value: \(spelling) \(placeholder).")
    }
    guard option.repeats || !has(option.name) else {
      throw misuse("--\(option.name) was given twice, and takes one value.")
    }
    given[option.name, default: []].append(value)
  }

  private func option(spelt spelling: String, in options: [Option]) throws(Failure) -> Option {
    if let option = options.first(where: { $0.spellings.contains(spelling) }) { return option }
    let hint = options.map { "--\($0.name)" }.suggestion(for: spelling) ?? ""
    throw misuse("unknown option \(spelling.quoted).\(hint)")
  }

  private mutating func assign(_ words: ArraySlice<String>) throws(Failure) {
    var rest = words
    for argument in command.arguments {
      let taken = rest.prefix(argument.count == .any ? .max : 1)
      rest = rest.dropFirst(taken.count)
      if !taken.isEmpty { given[argument.name] = Array(taken) }
      if argument.count == .one { _ = try required(argument.name) }
    }
    if let extra = rest.first { throw misuse("unexpected argument \(extra.quoted).") }
  }
}
