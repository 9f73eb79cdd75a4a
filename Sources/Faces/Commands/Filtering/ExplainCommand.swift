import Configuration
import Control
import DNSWire
import HTTP
import Lists
import Platform
import Primitives
import Resolution
import Settings
import Upstreams

extension Command {
  static var explain: Command {
    Command(
      name: "explain", summary: "Say what would happen to a name, and why",
      details: """
        Takes the name through the code that answers queries. If a proxy runs with this
        configuration, it does that, and follows the CNAMEs and addresses in the upstream's answer.
        Otherwise, or with --offline, this reads the configuration, the lists and the rules made with "pinion allow"
        and "pinion block", asks no upstream, and says that it has not seen the answer.
        """,
      arguments: [
        Argument("NAME", "A domain name, a URL, or an IP address to look up in reverse"),
        .recordType,
      ],
      options: [
        Option(
          "client", value: "CLIENT",
          "Who asks: a device's name, address (default: 127.0.0.1), MAC address or device:NAME",
          repeats: true),
        Option("offline", "Read the configuration and the variables here, even if a proxy runs"),
        .json,
      ], run: runExplain)
  }
}

private func runExplain(_ invocation: Invocation) throws(Failure) -> Int32 {
  let question = try invocation.question(readingName: Name.init(typed:))
  let report: JSON
  if !invocation.has("offline"), let proxy = try? invocation.admin(),
    let status = try? proxy.call("GET", "status"),
    status["config"].string == invocation.settingsSource.resolvedPath
  {
    let typed = try invocation.required("NAME")
    let name = IPAddress(ignoringZone: typed) == nil ? typed : question.name.description
    let parameters =
      [("name", name), ("type", question.type.description)]
      + invocation.values("client").map { ("client", $0) }
    report = try proxy.call("GET", "explain" + PercentCoding.query(parameters))
    invocation.report(report) { report.explanation(unseenBecause: "no upstream answered") }
    if let variable = SettingsSource.variables.first(where: { Environment.all[$0] != nil }) {
      Terminal.printError(
        "note: the running proxy answered, with its own settings. --offline uses \(variable) as it is set here."
      )
    }
    warn(
      ofMissing: status["lists"].elements.filter { $0["loaded"] == .boolean(false) }.map {
        $0["name"].shown
      })
    return 0
  }
  let settings = try invocation.settings(checkingFiles: true).onCurrentNetwork
  let lists = try ListSet(inspecting: ListSettings(settings))
  let policy = Policy(
    settings, filter: lists.filter,
    overrides: Overrides(
      rules: try RuleFile.read(stateFolder: settings.stateFolder), filter: lists.filter),
    hosts: try HostsFiles(settings.hostsFiles).records, onLink: NetworkState.current.onLink)
  let devices = DeviceDirectory(policy, neighbourhood: Neighbourhood(reading: settings))
  let explanation = Explanation(
    question, from: try devices.client(typed: invocation.values("client")), under: policy,
    devices: devices, host: LiveHostState(), at: Clock.now)
  report = ExplanationReport(explanation, lists: lists).json
  invocation.report(report) {
    report.explanation(
      unseenBecause: invocation.has("offline")
        ? "no upstream was asked" : "no proxy runs with this configuration")
  }
  if let warning = settings.unreadableStateWarning {
    Terminal.printError("warning: \(warning)")
  } else {
    warn(ofMissing: lists.statuses.filter { !$0.isLoaded }.map(\.name))
  }
  return 0
}

private func warn(ofMissing lists: [String]) {
  guard !lists.isEmpty else { return }
  Terminal.printError(
    "warning: not downloaded yet, and so left out: \(lists.map(\.quoted).joined(separator: ", ")). "
      + "Run \"pinion lists update\".")
}

extension JSON {
  /// For the API's explanation.
  fileprivate func explanation(unseenBecause cause: String) -> String {
    var table = Table()
    if self["rule"] != .null { table.add(self["list"] == .null ? "Record" : "Rule", ruleCell) }
    for (number, loser) in self["beaten"].elements.enumerated() {
      table.add(number == 0 ? "Beats" : "", loser.ruleCell)
    }
    for (number, record) in self["records"].elements.enumerated() {
      table.add(number == 0 ? "Answer" : "", "\(record.shown)")
    }
    let groups = self["groups"].elements.map(\.shown)
    let membership =
      groups.isEmpty
      ? "no group" : "the group\(groups.count > 1 ? "s" : "") \(groups.joined(separator: ", "))"
    let client = self["device"] == .null ? self["client"].shown : self["device"].shown
    table.add("Client", "\(client), in \(membership)")
    let upstreams = self["upstreams"].elements.map(\.shown).joined(separator: ", ")
    if !upstreams.isEmpty {
      let domain = self["match_domain"].string.map { " (match domain \($0))" } ?? ""
      table.add("Upstreams", "\(upstreams)\(domain)")
    }
    for condition in self["conditions"].elements {
      let label = condition["used"] == .boolean(true) ? "Because" : "Not used"
      table.add(.init(label), "\(condition["upstream"].shown): \(condition["reason"].shown)")
    }
    if self["incomplete"] == .boolean(true) {
      table.add("Not seen", "The CNAMEs and addresses in the answer, since \(cause)")
    }
    let verdict = self["verdict"].shown
    let style = ["blocked", "refused", "failed"].contains(verdict) ? Style.bad : .good
    return "\(self["name"].shown) \(self["type"].shown): \(style.applied(to: verdict)). "
      + "\(self["reason"].shown)\n" + table.text(indent: 2)
  }

  private var ruleCell: Table.Cell {
    let line = self["line"].integer.map { ", line \($0)" } ?? ""
    let place = self["list"].string.map { "  (\($0)\(line))" } ?? ""
    return Table.Cell(String(self["rule"].shown.prefix(200)) + place)
  }
}
