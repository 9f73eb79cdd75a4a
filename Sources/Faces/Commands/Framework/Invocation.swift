import Platform
import Primitives

/// A parsed command line. Values are looked up by the declared name: `"NAME"` or `"ca-file"`.
package struct Invocation: Sendable {
  /// `["pinion", "pins", "sign"]`.
  package internal(set) var path: [String]
  package internal(set) var command: Command
  var given: [String: [String]] = [:]

  /// Every value of a repeatable option or argument.
  package func values(_ name: String) -> [String] { given[name] ?? [] }

  package func value(_ name: String) -> String? { values(name).last }

  /// Whether a switch, or any other option or argument, was given.
  package func has(_ name: String) -> Bool { given[name] != nil }

  /// A value that must be there. The parser has already demanded each argument of count `.one`.
  package func required(_ name: String) throws(Failure) -> String {
    guard let text = value(name) else { throw misuse("\(label(name)) is missing.") }
    return text
  }

  /// Converts a value if it was given. `expected` ends the sentence "… is not": "an IP address".
  package func value<Value>(_ name: String, as expected: String, _ parse: (String) -> Value?)
    throws(Failure) -> Value?
  {
    has(name) ? try required(name, as: expected, parse) : nil
  }

  package func required<Value>(_ name: String, as expected: String, _ parse: (String) -> Value?)
    throws(Failure) -> Value
  {
    let text = try required(name)
    guard let value = parse(text) else {
      throw .usage("\(label(name)): \(text.quoted) is not \(expected).")
    }
    return value
  }

  package var wantsJSON: Bool { has(Option.json.name) }

  /// Prints `json` if `--json` was given, otherwise the text.
  package func report(_ json: JSON, text: () -> String) {
    Terminal.print(wantsJSON ? json.prettyText : text())
  }

  /// A usage failure that ends by pointing at this command's help.
  package func misuse(_ problem: String) -> Failure {
    .usage("\(problem) See \"\(path.joined(separator: " ")) --help\".")
  }

  private func label(_ name: String) -> String {
    command.arguments.contains { $0.name == name } ? name : "--\(name)"
  }
}
