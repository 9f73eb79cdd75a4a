import Filtering
import Lists
import Platform
import Primitives
import Settings

extension Command {
  static var lists: Command {
    Command(
      name: "lists", summary: "Show each list's format, age, rules and skipped lines",
      details: """
        UNIQUE counts the rules that no other list has: a list with few adds little. AGE is the time
        since a file was changed, or since a subscription was last checked with success. No running
        proxy is needed, and nothing is downloaded.
        """,
      options: [.json], subcommands: [updateLists, catalogue] + listEdits, run: runLists)
  }

  private static var catalogue: Command {
    Command(
      name: "catalogue", summary: "Show the published lists that can be named in one word",
      options: [.json]
    ) { invocation in
      invocation.report(["lists": CatalogueEntry.all]) {
        var table = Table("NAME", "COVERS", "TERMS", "HOME PAGE")
        for entry in CatalogueEntry.all {
          table.add("\(entry.name)", "\(entry.covers)", "\(entry.terms)", "\(entry.home)")
        }
        return table.text()
      }
      return 0
    }
  }
}

private func runLists(_ invocation: Invocation) throws(Failure) -> Int32 {
  let settings = try invocation.settings(checkingFiles: true)
  let set = try ListSet(inspecting: ListSettings(settings))
  // Only a running proxy can count failures, or know of a copy that it could not save.
  let running = try? AdminClient(settings, from: invocation.settingsSource).subscriptions(
    "GET", "lists")
  var rows: [(list: ListStatus, unique: Int?)] = []
  for (stored, unique) in zip(set.statuses, try set.filter.uniqueRules()) {
    let list = running?.first { $0.name == stored.name && $0.source == stored.source } ?? stored
    let isSame = stored.isLoaded && stored.rules == list.rules
    rows.append((list, isSame ? unique : nil))
  }
  rows += set.disabledStatuses.map { ($0, nil) }
  let json = rows.map { $0.json.adding(["unique": $1]) }
  invocation.report(["lists": json]) {
    guard !rows.isEmpty else { return "No lists are configured. See \"pinion lists catalogue\"." }
    return ([summary(of: rows)] + rows.compactMap(\.list.details)).joined(separator: "\n\n")
  }
  for warning in rows.map(\.list.warning) + [settings.unreadableStateWarning] {
    if let warning { Terminal.printError("warning: \(warning)") }
  }
  return 0
}

private func summary(of rows: [(list: ListStatus, unique: Int?)]) -> String {
  var table = Table("LIST", "FORMAT", "AGE", "RULES", "UNIQUE", "SKIPPED", "STATE")
  for (list, unique) in rows {
    guard list.isLoaded else {
      table.add("\(list.name)", "-", "-", "-", "-", "-", list.state)
      continue
    }
    table.add(
      "\(list.name)", "\(list.format == .auto ? "-" : list.format.rawValue)", "\(list.age)",
      .number(list.rules), .number(unique?.description ?? "-"), .number(list.skipped), list.state)
  }
  return table.text()
}

extension ListStatus {
  fileprivate var state: Table.Cell {
    if !isEnabled { return "disabled" }
    if isUpdating { return Table.Cell("updating", .warning) }
    if lastError != nil { return Table.Cell("update failed", .bad) }
    if warning != nil { return Table.Cell("no rules", .warning) }
    return isLoaded ? Table.Cell("ok", .good) : Table.Cell("not downloaded yet", .warning)
  }

  fileprivate var age: String {
    guard let updated else { return "-" }
    let minutes = max((Clock.wall - updated).wholeSeconds / 60, 0)
    return minutes < 120
      ? "\(minutes)m" : minutes < 2880 ? "\(minutes / 60)h" : "\(minutes / 1440)d"
  }

  /// What went wrong, if anything did.
  fileprivate var details: String? {
    var parts = updateFailure.map { ["\(name.printable): \($0)"] } ?? []
    if !examples.isEmpty {
      var table = Table()
      for example in examples {
        table.add(
          .number("line \(example.line)"), "\(example.reason)", "\(example.text.prefix(80))")
      }
      let some = examples.count < skipped ? ", such as" : ""
      let heading = "\(name.printable) skips \(skipped) line\(skipped == 1 ? "" : "s")\(some):"
      parts += [heading, table.text(indent: 2)]
    }
    return parts.isEmpty ? nil : parts.joined(separator: "\n")
  }
}

extension AdminClient {
  func subscriptions(_ method: String, _ route: String) throws(Failure) -> [ListStatus] {
    (try call(method, route)["lists"].array ?? []).map(ListStatus.init).filter(\.isSubscription)
  }
}

extension Settings {
  /// The service's state folder is closed to other users, whose commands would miss its lists.
  var unreadableStateWarning: String? {
    guard Files.status(of: stateFolder) != nil, (try? File(reading: stateFolder)) == nil else {
      return nil
    }
    return "cannot read \(stateFolder.printable), so subscriptions and manual rules are left out. "
      + "Run this with sudo."
  }
}
