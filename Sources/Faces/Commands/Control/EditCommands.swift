import Archives
import Control
import HTTP
import Lists
import Platform
import Primitives
import Settings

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

  static var backup: Command {
    Command(
      name: "backup", summary: "Save the edits, the manual rules and the devices' names to a file",
      details:
        "The file also has a copy of the configuration, for reference. It has no secret and no query.",
      arguments: [Argument("FILE", "Where to write it", completion: .files)], options: [.json]
    ) { invocation throws(Failure) in
      let path = try invocation.required("FILE")
      let backup = try invocation.admin().call("GET", "backup")
      try Files.write(Array((backup.text + "\n").utf8), to: path)
      let counts: JSON = [
        "file": path, "edits": backup["edits"].elements.count,
        "rules": backup["manual_rules"]["rules"].elements.count,
      ]
      return invocation.report(counts, saying: "Saved \(counts.contents) to \(path.printable).")
    }
  }

  static var restore: Command {
    Command(
      name: "restore", summary: "Replace the edits and the manual rules with those of a backup",
      details: """
        It happens whole or not at all. The configuration file is not changed. The backup may be \
        packed with gzip or zip.
        """,
      arguments: [Argument("FILE", "From \"pinion backup\" or the dashboard", completion: .files)],
      options: [.json]
    ) { invocation throws(Failure) in
      let path = try invocation.required("FILE")
      let content = try Files.readInput(path, limit: Backup.sizeLimit)
      let bytes: [UInt8]
      do throws(Failure) { bytes = try unpackBackup(content) } catch {
        throw .usage("cannot restore \(path.printable), and nothing has changed: \(error)")
      }
      let answer = try invocation.admin().call("POST", "restore", body: bytes)
      return invocation.report(answer, saying: "Restored \(answer.contents).")
    }
  }

  /// The backup in a zip, tar or gzip file. Any other file comes back as it is.
  private static func unpackBackup(_ content: [UInt8]) throws(Failure) -> [UInt8] {
    guard let archive = try Archive(content, sizeLimit: Backup.sizeLimit) else {
      return try Archive.gunzip(content, sizeLimit: Backup.sizeLimit)
    }
    // macOS packs a hidden file of attributes beside each file.
    let visible = archive.files.filter { !Files.name(of: $0.key).hasPrefix(".") }
    guard visible.count == 1, let backup = visible.first?.value else {
      throw .usage("the archive holds \(visible.count) files. Unpack it, and name the backup")
    }
    return backup
  }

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

extension Invocation {
  /// Reports a change, with the warnings that it has brought.
  fileprivate func report(_ answer: JSON, saying sentence: String) -> Int32 {
    report(answer) { sentence }
    for warning in answer["warnings"].elements { Terminal.printError("warning: \(warning.shown)") }
    return 0
  }
}

extension JSON {
  fileprivate var contents: String {
    "\(self["edits"].counting("edit")) and \(self["rules"].counting("manual rule"))"
  }

  fileprivate var effect: Table.Cell {
    if self["problem"] != .null { return Table.Cell("left out: \(self["problem"].shown)", .bad) }
    if self["removed"] == .boolean(true) { return "removes the file's entry" }
    return self["hides_file"] == .boolean(true) ? "hides the file's entry" : "adds to the file"
  }
}
