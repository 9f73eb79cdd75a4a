import Platform
import Primitives

extension Command {
  static var allow: Command { rule("allow", summary: "Let a name through, whatever the lists say") }
  static var block: Command { rule("block", summary: "Block a name, whatever the lists say") }

  static var rules: Command {
    Command(
      name: "rules", summary: "Show the rules made with allow and block", options: [.json],
      subcommands: [removeRule]
    ) { invocation throws(Failure) in
      let answer = try invocation.admin().call("GET", "rules")
      var table = Table("ACTION", "NAME", "LASTS")
      for rule in answer["rules"].elements {
        let action = rule["action"].shown
        table.add(
          .init(action, action == "allow" ? .good : .bad), .init(rule["name"].shown),
          .init(rule.term))
      }
      invocation.report(answer) {
        answer["rules"].elements.isEmpty
          ? "There are no manual rules. \"pinion allow\" and \"pinion block\" make them."
          : table.text()
      }
      return 0
    }
  }

  private static var removeRule: Command {
    Command(
      name: "remove", summary: "Remove a name's manual rules",
      arguments: [Argument("NAME", "As \"pinion rules\" shows it")], options: [.json]
    ) { invocation throws(Failure) in
      let values = ["name": try invocation.domain("NAME")]
      let answer = try invocation.admin().call("DELETE", "rules", values)
      invocation.report(answer) {
        answer["removed"].elements.map { "Removed: \($0["action"].shown) \($0["name"].shown)." }
          .joined(separator: "\n")
      }
      return try answer.demandSaved()
    }
  }

  private static func rule(_ action: String, summary: String) -> Command {
    Command(
      name: action, summary: summary,
      details: """
        The rule covers the name and everything below it, for every client. It beats all lists and
        inline rules, and is on disk when this returns. "pinion rules" shows such rules, and
        "pinion rules remove NAME" removes them.
        """,
      arguments: [Argument("NAME", "A domain name, or a web address")],
      options: [Option("for", value: "DURATION", "Only for this long, such as 15m"), .json]
    ) { invocation throws(Failure) in
      let values = [
        "action": action, "name": try invocation.domain("NAME"),
        "duration": try invocation.duration("for"),
      ]
      let answer = try invocation.admin().call("POST", "rules", values)
      invocation.report(answer) {
        let verb = action == "allow" ? "Allowed" : "Blocked"
        return
          "\(verb) \(answer["rule"]["name"].shown) and the names below it, \(answer["rule"].term)."
      }
      for warning in answer["warnings"].elements {
        Terminal.printError("warning: \(warning.shown)")
      }
      return try answer.demandSaved()
    }
  }
}

extension JSON {
  fileprivate var term: String {
    self["expires"] == .null ? "for good" : "for \(self["remaining_seconds"].asLength)"
  }

  fileprivate func demandSaved() throws(Failure) -> Int32 {
    guard self["saved"] == .boolean(true) else {
      throw Failure(
        "the change is in force, but a restart will undo it: \(self["save_error"].shown).")
    }
    return 0
  }
}
