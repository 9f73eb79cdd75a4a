import Control
import DNSWire
import Lists
import Platform
import Primitives
import Resolution
import Settings
import Upstreams

extension Command {
  static var explain: Command {
    let types = ["A", "AAAA", "CNAME", "HTTPS", "MX", "PTR", "SRV", "TXT"]
    return Command(
      name: "explain", summary: "Say what would happen to a name, and why",
      details: """
        Reads the configuration, the lists and the rules made with "pinion allow" and "pinion
        block", and judges the name with the code that answers queries. It needs no running proxy
        and asks no upstream, so it cannot see a block that depends on the answer, such as a tracker
        behind a CNAME. "pinion log" shows those.
        """,
      arguments: [
        Argument("NAME", "A domain name, a URL, or an IP address to look up in reverse"),
        Argument(
          "TYPE", "The record type (default: A)", count: .optional, completion: .words(types)),
      ],
      options: [
        Option(
          "client", value: "CLIENT",
          "Who asks: an IP address (default: 127.0.0.1), a MAC address or device:NAME",
          repeats: true), .json,
      ], run: runExplain)
  }
}

private func runExplain(_ invocation: Invocation) throws(Failure) -> Int32 {
  let question = try question(in: invocation)
  let client = try client(in: invocation)
  let settings = try invocation.settings(checkingFiles: true)
  let lists = try ListSet(inspecting: ListSettings(settings))
  // Pauses and the portal are not saved, so only a running proxy knows of them.
  let running =
    (try? AdminClient(settings, from: invocation.settingsSource).call("GET", "status")) ?? .null
  let overrides = Overrides(
    rules: try RuleFile.read(stateFolder: settings.stateFolder), pauses: pauses(in: running))
  let policy = Policy(
    settings, filter: lists.filter, overrides: overrides, onLink: NetworkState.current.onLink,
    portal: portal(in: running))
  let explanation = Explanation(
    question, from: client, under: policy, host: AssumedHostState(client), at: Clock.now)
  let report = ExplanationReport(explanation, of: question, from: client, lists: lists)
  invocation.report(report.json) { report.text }
  let missing = lists.statuses.filter { !$0.isLoaded }.map(\.name.quoted)
  if let warning = settings.unreadableStateWarning {
    Terminal.printError("warning: \(warning)")
  } else if !missing.isEmpty {
    Terminal.printError(
      "warning: not downloaded yet, and so left out: \(missing.joined(separator: ", ")). "
        + "Run \"pinion lists update\".")
  }
  return 0
}

private func pauses(in status: JSON) -> [Pause] {
  (status["pauses"].array ?? []).compactMap { pause in
    pause["until"].string.flatMap { Timestamp($0) }.map {
      Pause(client: pause["client"].string.flatMap { IPAddress($0) }, until: Clock.instant(at: $0))
    }
  }
}

private func portal(in status: JSON) -> Portal? {
  status["portal"]["resolvers"].array.map {
    Portal(
      resolvers: $0.compactMap { Endpoint($0.string ?? "", defaultPort: 53) },
      until: Clock.now + .longest)
  }
}

private func question(in invocation: Invocation) throws(Failure) -> Question {
  let type = try invocation.value("TYPE", as: "a record type, such as A, MX or TYPE65") {
    RecordType($0)
  }
  if let address = IPAddress(try invocation.required("NAME")) {
    return Question(Name(reverseOf: address), type ?? .ptr)
  }
  let name = try invocation.required("NAME", as: "a domain name, such as example.com") {
    Name(typed: $0)
  }
  return Question(name, type ?? .a)
}

private func client(in invocation: Invocation) throws(Failure) -> ClientIdentity {
  var client = ClientIdentity(address: .loopbackVersion4)
  for text in invocation.values("client") {
    switch (IPAddress(ignoringZone: text.trimmed), try? ClientMatcher(parsing: text)) {
    case (let address?, _): client.address = address
    case (_, .hardwareAddress(let address)): client.hardwareAddress = address
    case (_, .device(let name)): client.device = name
    default:
      throw .usage("--client: \(text.quoted) is not an IP address, a MAC address or device:NAME.")
    }
  }
  return client
}

/// The host as it is, except for a MAC address that was given on the command line.
private final class AssumedHostState: HostState {
  private let real = LiveHostState()
  private let given: HardwareAddress?

  init(_ client: ClientIdentity) { given = client.hardwareAddress }

  var wallTime: Timestamp { real.wallTime }
  var minuteOfWeek: Int { real.minuteOfWeek }

  func hardwareAddress(of address: IPAddress) -> HardwareAddress? {
    given ?? real.hardwareAddress(of: address)
  }
}

extension ExplanationReport {
  fileprivate var text: String {
    var table = Table()
    if let rule { table.add(rule.list == nil ? "Record" : "Rule", rule.cell) }
    for (number, loser) in beaten.enumerated() { table.add(number == 0 ? "Beats" : "", loser.cell) }
    for (number, record) in explanation.records.enumerated() {
      table.add(number == 0 ? "Answer" : "", "\(record.type) \(record)")
    }
    let group = explanation.group.map { "in the group \($0)" } ?? "in no group"
    table.add("Client", "\(client.address), \(group)")
    if !explanation.upstreams.isEmpty {
      let domain = explanation.matchDomain.map { " (match domain \($0))" } ?? ""
      table.add("Upstreams", "\(explanation.upstreams.joined(separator: ", "))\(domain)")
    }
    let isDenied = explanation.verdict == .blocked || explanation.verdict == .refused
    let verdict = (isDenied ? Style.bad : .good).applied(to: explanation.verdict.rawValue)
    return "\(question.name) \(question.type): \(verdict). \(reason.printable)\n"
      + table.text(indent: 2)
  }
}

extension ExplanationReport.Rule {
  fileprivate var cell: Table.Cell {
    let place = list.map { list in "  (\(list)\(line.map { ", line \($0)" } ?? ""))" } ?? ""
    return Table.Cell(String((text ?? "").prefix(200)) + place)
  }
}
