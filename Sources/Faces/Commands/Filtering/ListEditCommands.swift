import HTTP
import Lists
import Primitives
import Settings

extension Command {
  /// The subcommands of `lists` that make edits.
  static var listEdits: [Command] {
    [
      addList,
      editList(
        "remove", summary: "Remove a list, even one from the configuration file", isEnabled: nil),
      editList("enable", summary: "Use a list again", isEnabled: true),
      editList("disable", summary: "Stop using a list, and keep its download", isEnabled: false),
    ]
  }

  private static var addList: Command {
    Command(
      name: "add", summary: "Add a blocklist to the running proxy",
      arguments: [Argument("SOURCE", "A URL, or a name from \"pinion lists catalogue\"")],
      options: [Option("name", value: "NAME", "What to call it (default: its file name)"), .json]
    ) { invocation throws(Failure) in
      let source = try invocation.required("SOURCE").trimmed
      var list = ListSource(source: "")
      list.writtenSource = source
      let name = try invocation.nonEmpty("name") ?? list.preferredName
      let admin = try invocation.admin()
      guard
        try !admin.call("GET", "settings/lists")["entries"].elements.contains(where: {
          $0["name"].string == name
        })
      else {
        throw .usage(
          "there is a list called \(name.quoted) already. Give this one another with --name.")
      }
      let answer = try admin.call(
        "PUT", route(toList: name), ["revision": "new"],
        body: Array((["source": source] as JSON).text.utf8))
      return invocation.report(
        answer,
        saying: "Added the list \(name.printable). \"pinion lists\" shows when it has loaded.")
    }
  }

  private static func editList(_ verb: String, summary: String, isEnabled: Bool?) -> Command {
    Command(
      name: verb, summary: summary, arguments: [Argument("NAME", "As \"pinion lists\" shows it")],
      options: [.json]
    ) {
      invocation throws(Failure) in
      let name = try invocation.required("NAME")
      let admin = try invocation.admin()
      let entries = try admin.call("GET", "settings/lists")["entries"].elements
      guard let entry = entries.first(where: { $0["name"].string == name }) else {
        let hint = entries.map { $0["name"].shown }.suggestion(for: name) ?? ""
        throw .usage("blocking.lists has no list called \(name.quoted).\(hint)")
      }
      let value = isEnabled.map { isEnabled in
        JSON.object(
          (entry["value"].members ?? []).filter { $0.key != "enabled" } + [
            JSON.Member("enabled", .boolean(isEnabled))
          ])
      }
      let answer = try admin.call(
        value == nil ? "DELETE" : "PUT", route(toList: name),
        ["revision": entry["revision"].string], body: Array((value?.text ?? "").utf8))
      return invocation.report(answer, saying: "The list \(name.printable) is \(verb)d.")
    }
  }

  private static func route(toList name: String) -> String {
    "settings/lists/" + PercentCoding.encode(name)
  }
}
