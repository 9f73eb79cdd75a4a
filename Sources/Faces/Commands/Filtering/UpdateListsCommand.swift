import Control
import Lists
import Platform
import Primitives
import Settings
import Upstreams

extension Command {
  static var updateLists: Command {
    Command(
      name: "update", summary: "Download every subscription now",
      details: """
        A running proxy does the work and puts the results in force. Without one, the lists go into
        the state folder for its next start. A list that fails keeps its last good copy, and makes
        the exit status 1.
        """,
      options: [.json], run: runUpdate)
  }
}

private func runUpdate(_ invocation: Invocation) throws(Failure) -> Int32 {
  let proxy = try invocation.admin()
  let display = UpdateDisplay(isSilent: invocation.wantsJSON)
  let lists =
    try proxy.isListening
    ? update(through: proxy, display: display) : updateHere(invocation.settings(), display: display)
  if invocation.wantsJSON {
    Terminal.print((["lists": lists] as JSON).prettyText)
  } else if lists.isEmpty {
    Terminal.print("There are no subscriptions. Local lists are read again when they change.")
  }
  return lists.contains { $0.lastError != nil } ? 1 : 0
}

private func update(through proxy: AdminClient, display: UpdateDisplay) throws(Failure)
  -> [ListStatus]
{
  // Each is kept as it first ends, because a short `refresh` would soon start it again.
  var ended: [ListStatus] = []
  var lists = try proxy.subscriptions("POST", "lists/update")
  while true {
    lists.removeAll { list in ended.contains { $0.name == list.name } }
    for list in lists where !list.isUpdating {
      ended.append(list)
      display.show(list)
    }
    guard let busiest = lists.filter(\.isUpdating).max(by: { $0.received < $1.received }) else {
      return ended
    }
    display.show(busiest)
    Clock.sleep(.milliseconds(100))
    lists = try proxy.subscriptions("GET", "lists")
  }
}

private func updateHere(_ settings: Settings, display: UpdateDisplay) throws(Failure)
  -> [ListStatus]
{
  if let user = settings.user, Environment.isRoot {
    try Account(named: user).provide(folder: settings.stateFolder)
  }
  let plan = try ForwardingPlan(settings.onCurrentNetwork)
  return try ListSet.update(
    ListSettings(settings),
    resolve: { plan.findAddresses(of: $0, records: settings.records, timeout: settings.timeout) },
    progress: display.show)
}

/// Prints a line as each list ends and, on a terminal, keeps a line about the download up to date.
private final class UpdateDisplay {
  private let isSilent: Bool
  private var shown = ""

  init(isSilent: Bool) { self.isSilent = isSilent }

  func show(_ list: ListStatus) {
    guard !isSilent else { return }
    guard !list.isUpdating else {
      return replaceLastLine(with: "\(list.name.printable.prefix(50)): \(list.received >> 10) KiB")
    }
    replaceLastLine(with: "")
    let outcome =
      list.updateFailure.map { Style.bad.applied(to: $0) }
      ?? "\(list.rules) rules, \(list.skipped) skipped"
    Terminal.print("\(list.name.printable): \(outcome)")
  }

  private func replaceLastLine(with text: String) {
    guard Terminal.isInteractive, text != shown else { return }
    let blank = String(repeating: " ", count: shown.count)
    Terminal.write(Array("\r\(blank)\r\(text)".utf8))
    shown = text
  }
}
