import Filtering
import Platform
import Primitives

extension Command {
  static var allow: Command {
    rule("allow", summary: "Let a name or a service through, whatever the lists say")
  }
  static var block: Command {
    rule("block", summary: "Block a name or a service, whatever the lists say")
  }

  static var rules: Command {
    Command(
      name: "rules", summary: "Show the rules made with allow and block", options: [.json],
      subcommands: [removeRule]
    ) { invocation throws(Failure) in
      let answer = try invocation.admin().call("GET", "rules")
      var table = Table("ACTION", "NAME", "LASTS", "FOR")
      for rule in answer["rules"].elements {
        let action = rule["action"].shown
        let kind = rule["self_service"] == .boolean(true) ? " (self-service)" : ""
        table.add(
          .init(action + kind, action == "allow" ? .good : .bad), .init(rule.target),
          .init(rule.term),
          .init(rule.scope ?? "everyone"))
      }
      invocation.report(answer) {
        answer["rules"].elements.isEmpty
          ? "There are no manual rules. \"pinion allow\" and \"pinion block\" make them."
          : table.text()
      }
      return 0
    }
  }

  static var services: Command {
    Command(
      name: "services", summary: "Show the apps and sites that can be blocked by name",
      details: "Their domains are model-labelled, and --json shows them.", options: [.json]
    ) { invocation throws(Failure) in
      var table = Table("NAME", "TITLE", "CATEGORY")
      for service in Service.all {
        table.add(.init(service.name), .init(service.title), .init(service.json["category"].shown))
      }
      invocation.report(["services": Service.all] as JSON) { table.text() }
      return 0
    }
  }

  private static var ruleOptions: [Option] {
    [
      Option("service", value: "SERVICE", "One of \"pinion services\", in place of NAME"),
      Option("client", value: "DEVICE", "Only for this device, by name, address or MAC address"),
      Option("group", value: "GROUP", "Only for this group"), .json,
    ]
  }

  private static var removeRule: Command {
    Command(
      name: "remove", summary: "Remove the manual rules for a name or a service",
      arguments: [Argument("NAME", "As \"pinion rules\" shows it", count: .optional)],
      options: ruleOptions
    ) { invocation throws(Failure) in
      let values = try invocation.ruleValues()
      let answer = try invocation.admin().call("DELETE", "rules", values)
      invocation.report(answer) {
        answer["removed"].elements.map {
          "Removed: \($0["action"].shown) \($0.target)\($0.forWhom)."
        }
        .joined(separator: "\n")
      }
      return try answer.demandSaved()
    }
  }

  private static func rule(_ action: String, summary: String) -> Command {
    Command(
      name: action, summary: summary,
      details: """
        The rule covers the name and everything below it. It beats all lists and inline rules, and
        is on disk when this returns. A device's rule beats a group's, which beats one for everyone.
        "pinion rules" shows such rules, and "pinion rules remove" removes them.
        """,
      arguments: [Argument("NAME", "A domain name, or a web address", count: .optional)],
      options: [Option("for", value: "DURATION", "Only for this long, such as 15m")] + ruleOptions
    ) { invocation throws(Failure) in
      var values = try invocation.ruleValues()
      values["action"] = action
      values["duration"] = try invocation.duration("for")
      let answer = try invocation.admin().call("POST", "rules", values)
      invocation.report(answer) {
        let rule = answer["rule"]
        let verb = action == "allow" ? "Allowed" : "Blocked"
        let below = rule["service"] == .null ? " and the names below it" : ""
        return "\(verb) \(rule.target)\(below)\(rule.forWhom), \(rule.term)."
      }
      for warning in answer["warnings"].elements {
        Terminal.printError("warning: \(warning.shown)")
      }
      return try answer.demandSaved()
    }
  }
}

extension Invocation {
  /// What a rule covers, and whom it is for.
  fileprivate func ruleValues() throws(Failure) -> [String: String?] {
    let name = try domain("NAME")
    guard (name == nil) != (value("service") == nil) else {
      throw .usage("give either a NAME, such as example.com, or --service.")
    }
    return [
      "name": name, "service": value("service"), "client": try client(),
      "group": try nonEmpty("group"),
    ]
  }
}

extension JSON {
  fileprivate var target: String {
    self["service"] == .null ? self["name"].shown : "the service \(self["service"].shown)"
  }

  fileprivate var scope: String? {
    if self["group"] != .null { return "the group \(self["group"].shown)" }
    return self["client"] == .null ? nil : clientLabel
  }

  fileprivate var forWhom: String { scope.map { " for \($0)" } ?? "" }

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
