import Configuration
import DNSWire
import Platform
import Primitives
import Settings

extension Command {
  static var compare: Command {
    Command(
      name: "compare", summary: "List the names that your old DNS server treats differently",
      details: """
        Asks that server and the running proxy for each name's IPv4 addresses, and lists the names that
        one blocks or answers locally and the other does not. The exit status is 0 if they agree, 3 if
        they differ, and 1 if some names could not be compared.
        """,
      arguments: [
        Argument(
          "FILE", "Names, URLs, hosts lines or CSV (default: the names in the query log)",
          count: .optional, completion: .files)
      ],
      options: [
        Option("with", value: "ADDRESS", "The old server's IP address, with an optional port"),
        Option(
          "limit", letter: "n", value: "COUNT",
          "How many names (default: a whole file, or 1000 from the log)"),
        Option("rate", value: "COUNT", "Queries a minute to the old server (default: 800)"), .json,
      ], run: runCompare)
  }
}

private enum CompareLimits {
  static let names = 100_000
  static let namesFromLog = 1000
  static let logRows = 20_000
  /// Below Pi-hole's 1,000, with room for this host's other queries.
  static let rate = 800
  /// The proxy reads a list again to find a rule's line.
  static let reasons = 500
}

private func runCompare(_ invocation: Invocation) throws(Failure) -> Int32 {
  let old = try invocation.required("with", as: "an IP address with an optional port") {
    Endpoint(typed: $0, defaultPort: 53)
  }.reachable
  let rate = try invocation.count("rate", upTo: 1_000_000) ?? CompareLimits.rate
  let names = try namesToCompare(invocation)
  let admin = try invocation.admin()
  let settings = admin.settings
  let isOwn = settings.listen.contains { $0 == old || (old.host.isOnThisHost && $0.overlaps(old)) }
  guard !isOwn else {
    throw invocation.misuse("\(old) is pinion's own address. Give that of the old server.")
  }
  let pinion = settings.listen.reachable[0]
  let timeout = max(DNSExchange.defaultTimeout, settings.timeout + .seconds(1))
  do {
    _ = try DNSExchange(Question(Name("localhost") ?? .root, .a), with: pinion, timeout: timeout)
  } catch { throw settings.notRunning(error) }
  let seconds = names.count * 60 / rate
  if seconds >= 10 {
    Terminal.printError("Asking \(names.count) names takes about \(Interval.seconds(seconds)).")
  }
  let survey = Survey(of: names, old: old, pinion: pinion, rate: rate, timeout: timeout)
  let (results, interruption) = try survey.run()
  var report = ComparisonReport(names: names.count, admin: admin, client: pinion.address)
  for result in results { report.add(result) }
  invocation.report(report.json(with: old, interruption: interruption)) { report.text }
  if let failure = report.explainFailure {
    Terminal.printError("warning: pinion's reasons are missing: \(failure)")
  }
  if let interruption { throw interruption }
  if !report.differences.isEmpty { return 3 }
  return report.unanswered.isEmpty ? 0 : 1
}

/// Without repeats, and without reverse names, which have no addresses.
private func namesToCompare(_ invocation: Invocation) throws(Failure) -> [CompactName] {
  var limit = try invocation.count("limit", upTo: CompareLimits.names)
  var all: [CompactName]
  let remedy: String
  if let path = invocation.value("FILE") {
    let file = try NameFile(at: path)
    if let first = file.skipped.first {
      let others = file.skipped.count > 1 ? " So are \(file.skipped.count - 1) more." : ""
      Terminal.printError(
        "warning: \(path.printable), line \(first), is skipped: it is not a name.\(others)")
    }
    all = file.names
    remedy = "\(path.printable) has no names. Write one on each line."
  } else {
    let rows = try LogReader(invocation).queries(limit: CompareLimits.logRows, after: nil)
    let logged: [Name] = rows.compactMap { row in row["name"].string.flatMap { Name($0) } }
    all = logged.filter(\.isHostName).map { CompactName($0) }
    limit = limit ?? CompareLimits.namesFromLog
    remedy = "the query log has no names. Give a file with one on each line."
  }
  var seen: Set<CompactName> = []
  all.removeAll { name in
    let text = name.description
    return text.hasSuffix(".in-addr.arpa") || text.hasSuffix(".ip6.arpa")
      || !seen.insert(name).inserted
  }
  guard !all.isEmpty else { throw .usage(remedy) }
  guard limit != nil || all.count <= CompareLimits.names else {
    throw .usage(
      "there are more than \(CompareLimits.names) names. Take the first ones with --limit.")
  }
  return Array(all.prefix(limit ?? all.count))
}

/// The names on which the servers disagree, each with the proxy's explanation.
private struct ComparisonReport {
  typealias Row = (comparison: Comparison, explanation: JSON)

  let names: Int
  let admin: AdminClient
  /// The address that the proxy saw the queries come from.
  let client: IPAddress
  var agreed = 0
  var differences: [Row] = []
  var unanswered: [Row] = []
  var explainFailure: Failure?

  mutating func add(_ result: Comparison) {
    var result = result
    let finding = result.finding
    guard finding != .same else { return agreed += 1 }
    let isExplained =
      finding == .otherAddresses || differences.count + unanswered.count < CompareLimits.reasons
    let explanation = isExplained ? explain(result.name) : JSON.null
    if explanation["verdict"].string == "local", case .addresses(let addresses, _) = result.pinion {
      result.pinion = .addresses(addresses, isLocal: true)
    }
    switch result.finding {
    case .same, .otherAddresses: agreed += 1
    case .different: differences.append((result, explanation))
    case .unanswered: unanswered.append((result, explanation))
    }
  }

  private mutating func explain(_ name: CompactName) -> JSON {
    guard explainFailure == nil else { return .null }
    do {
      return try admin.call(
        "GET", "explain", ["name": name.description, "client": client.description])
    } catch {
      explainFailure = error
      return .null
    }
  }

  func json(with old: Endpoint, interruption: Failure?) -> JSON {
    func json(of row: Row) -> JSON {
      [
        "name": row.comparison.name.description, "old": row.comparison.old.json,
        "pinion": row.comparison.pinion.json, "reason": row.explanation["reason"],
        "rule": row.explanation["rule"], "list": row.explanation["list"],
      ]
    }
    return [
      "with": old.description, "names": names, "same": agreed,
      "differences": differences.map(json(of:)), "unanswered": unanswered.map(json(of:)),
      "interrupted": interruption?.message,
    ]
  }

  var text: String {
    func cell(_ outcome: Outcome) -> Table.Cell {
      if case .empty = outcome { return Table.Cell("no address (\(outcome.answer))") }
      return Table.Cell("\(outcome.result) (\(outcome.answer.prefix(31)))")
    }
    var table = Table("NAME", "OLD SERVER", "PINION", "PINION'S REASON")
    for (comparison, explanation) in differences + unanswered {
      let rule = explanation["rule"] == .null ? "" : " \(explanation["rule"].shown.prefix(80))"
      table.add(
        Table.Cell(comparison.name.description), cell(comparison.old), cell(comparison.pinion),
        Table.Cell(explanation["reason"].shown + rule))
    }
    let missing = names - agreed - differences.count
    let summary =
      "Of \(names.json.counting("name")): \(agreed) the same, \(differences.count) different"
      + (missing > 0 ? ", \(missing) not compared." : ".")
    return differences.isEmpty && unanswered.isEmpty ? summary : table.text() + "\n\n" + summary
  }
}
