import Configuration
import Control
import Filtering
import Lists
import PinUpdates
import Platform
import Primitives
import Settings

extension Command {
  static var check: Command {
    Command(
      name: "check", summary: "Validate the configuration and print the effective settings",
      details: """
        Reads the configuration and every local list, certificate and key that it names, without
        opening a socket. The output is itself a configuration, with the lists as comments at its
        end. Warnings go to standard error and leave the exit status 0. The last line is the verdict.
        """,
      options: Option.settings + [.json], run: runCheck)
  }
}

private func runCheck(_ invocation: Invocation) throws(Failure) -> Int32 {
  do { try check(invocation) } catch {
    guard error.kind == .usage else { throw error }
    throw .usage("\(error)\nThe configuration cannot be used. Mend that, and check it again.")
  }
  return 0
}

private func check(_ invocation: Invocation) throws(Failure) {
  let source = invocation.settingsSource
  let edited = try source.loadEdited()
  let settings = edited.settings
  let lists = try ListManager.inspect(ListSettings(settings))
  let bundle = settings.pinUpdates?.currentBundle(stateFolder: settings.stateFolder)
  let warnings =
    try LoadedSettings(edited).warnings(with: bundle, at: Clock.wall)
    + lists.compactMap(\.warning) + LeaseFiles(settings.leaseFiles).warnings
    + (settings.user.map { problems(loading: source, as: $0) } ?? [])
  invocation.report(
    [
      "file": source.path, "settings": settings.json, "lists": lists, "edits": edited.report,
      "warnings": warnings,
    ]
  ) {
    let origin = source.path.map { "Read \($0.printable)" } ?? "There is no configuration file"
    let parts = [summary(of: edited), lists.isEmpty ? [] : summary(of: lists)]
    let comments = parts.flatMap { $0.isEmpty ? [] : [""] + $0.map { "# \($0)" } }
    return (["# \(origin). The effective settings:", settings.yaml] + comments)
      .joined(separator: "\n")
  }
  guard !invocation.wantsJSON else { return }
  for warning in warnings { Terminal.printError("warning: \(warning)") }
  let count =
    warnings.count == 1 ? "1 warning" : "\(warnings.isEmpty ? "no" : "\(warnings.count)") warnings"
  // A comment, so that the output is still a configuration.
  Terminal.print("\n# The configuration is valid, with \(count).")
}

/// Root can read files that the service cannot, so this process becomes its user, for good, and
/// reads them again. These are only warnings, because the file may be meant for another host.
private func problems(loading source: SettingsSource, as user: String) -> [String] {
  let account: Account
  do { account = try Account(named: user) } catch { return [error.message] }
  guard Environment.isRoot, (try? account.become()) != nil else { return [] }
  do { _ = try source.load() } catch {
    return ["as the user \(user.quoted), who runs the service and every reload: \(error.message)"]
  }
  return []
}

private func summary(of edited: EditedSettings) -> [String] {
  guard edited.file.admin.allowsEditing || edited.edits.isEmpty else {
    return ["There are stored edits, which do not apply while admin.editing is false."]
  }
  let hiding = edited.hidingKeys
  return edited.edits.filter { edited.misfits[$0.key] == nil }.map { edit in
    let effect =
      !hiding.contains(edit.key)
      ? "is included above"
      : edit.value == nil ? "removes the file's entry" : "hides the file's entry"
    return "The edit \(edit.key) \(effect)."
  }
}

private func summary(of lists: [ListStatus]) -> [String] {
  var table = Table("LIST", "RULES", "SKIPPED", "FORMAT")
  for list in lists {
    let format =
      list.isLoaded ? list.format.rawValue : list.isEnabled ? "not downloaded yet" : "disabled"
    table.add("\(list.name)", .number(list.rules), .number(list.skipped), "\(format)")
  }
  let examples = lists.flatMap { list in
    list.examples.map {
      "\(list.name.printable):\($0.line): skipped \($0.text.quoted): \($0.reason)"
    }
  }
  return table.text().fields("\n").map(String.init) + examples
}
