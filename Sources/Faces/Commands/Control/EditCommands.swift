import Platform
import Primitives

extension Command {
  static var edits: Command {
    Command(
      name: "edits", summary: "Show the settings that were changed in the dashboard or by command",
      details: "An edit beats the configuration file until it is reset.", options: [.json],
      subcommands: [resetEdits]
    ) { invocation throws(Failure) in
      let answer = try invocation.admin().call("GET", "edits")
      var table = Table("EDIT", "MADE", "EFFECT")
      for edit in answer["edits"].elements {
        table.add(
          .init("\(edit["kind"].shown)/\(edit["name"].shown)"),
          .init(String(edit["time"].shown.prefix(10))), edit.effect)
      }
      invocation.report(answer) {
        answer["edits"].elements.isEmpty
          ? "There are no edits. The configuration file decides." : table.text()
      }
      return 0
    }
  }

  private static var resetEdits: Command {
    Command(
      name: "reset", summary: "Go back to what the configuration file says",
      arguments: [Argument("EDIT", "KIND/NAME, as \"pinion edits\" shows it", count: .optional)],
      options: [Option("all", "Reset every edit"), .json]
    ) { invocation throws(Failure) in
      let parts = (invocation.value("EDIT") ?? "").split(separator: "/", maxSplits: 1).map(
        String.init)
      guard parts.count == (invocation.has("all") ? 0 : 2) else {
        throw invocation.misuse("give either one edit, such as lists/hagezi-pro, or --all.")
      }
      let values = parts.isEmpty ? ["all": "true"] : ["kind": parts[0], "name": parts[1]]
      return invocation.report(
        try invocation.admin().call("DELETE", "edits", values), saying: "Reset.")
    }
  }

}

extension Invocation {
  /// Reports a change, with the warnings that it has brought.
  func report(_ answer: JSON, saying sentence: String) -> Int32 {
    report(answer) { sentence }
    for warning in answer["warnings"].elements { Terminal.printError("warning: \(warning.shown)") }
    return 0
  }
}

extension JSON {
  fileprivate var effect: Table.Cell {
    if self["problem"] != .null { return Table.Cell("left out: \(self["problem"].shown)", .bad) }
    if self["removed"] == .boolean(true) { return "removes the file's entry" }
    return self["hides_file"] == .boolean(true) ? "hides the file's entry" : "adds to the file"
  }
}
