import Primitives

extension Command {
  /// Each way to call the command: `pinion query NAME [TYPE] [OPTIONS]`.
  func synopses(path: [String]) -> [String] {
    let own = run == nil ? [] : [path + arguments.map(\.synopsis)]
    let nested = visibleSubcommands.isEmpty ? [] : [path + ["COMMAND"]]
    return (own + nested).map { ($0 + ["[OPTIONS]"]).joined(separator: " ") }
  }

  /// The paragraphs of `details`, each on one line.
  var paragraphs: [String] {
    details.fields("\n").split(whereSeparator: \.isEmpty).map { $0.joined(separator: " ") }
  }

  func help(path: [String]) -> String {
    let usage = "Usage: " + synopses(path: path).joined(separator: "\n       ")
    let sections = [
      Self.section("Commands", visibleSubcommands.map { ($0.name, $0.summary) }),
      Self.section("Arguments", arguments.map { ($0.name, $0.summary) }),
      Self.section("Options", options.map { ($0.synopsis, $0.description) }),
    ]
    let prose = paragraphs.map { $0.wrapped(to: Self.width).joined(separator: "\n") }
    return ([summary + ".", usage] + prose + sections.compactMap(\.self)).joined(separator: "\n\n")
  }

  private static let width = 80

  private static func section(_ title: String, _ entries: [(term: String, text: String)]) -> String?
  {
    guard let widest = entries.map(\.term.count).max() else { return nil }
    let margin = String(repeating: " ", count: widest + 4)
    let lines = entries.map { term, text in
      "  " + term + margin.dropFirst(term.count + 2)
        + text.wrapped(to: width - margin.count).joined(separator: "\n" + margin)
    }
    return (["\(title):"] + lines).joined(separator: "\n")
  }
}

extension Option {
  var description: String { repeats ? "\(summary); may be repeated" : summary }
}

extension String {
  fileprivate func wrapped(to width: Int) -> [String] {
    var lines: [String] = []
    for word in split(separator: " ") {
      if let last = lines.last, last.count + 1 + word.count <= width {
        lines[lines.count - 1] += " " + word
      } else {
        lines.append(String(word))
      }
    }
    return lines
  }
}
