import Primitives

extension Command {
  static var status: Command {
    Command(name: "status", summary: "Show what the running proxy is doing", options: [.json]) {
      invocation throws(Failure) in
      let status = try invocation.admin().call("GET", "status")
      invocation.report(status) {
        [notices(in: status), summary(of: status), upstreams(in: status), lists(in: status)]
          .filter { !$0.isEmpty }.joined(separator: "\n\n")
      }
      return 0
    }
  }

  private static func notices(in status: JSON) -> String {
    let style = status["pauses"].elements.isEmpty ? Style.good : .warning
    let portal = status.portalSentence.map { [Style.bad.applied(to: $0)] } ?? []
    return (status.problemSentences + status.pauseSentences.map { style.applied(to: $0) } + portal)
      .joined(separator: "\n")
  }

  private static func summary(of status: JSON) -> String {
    let results = (status["queries"].members ?? []).map {
      ($0.key.printable, $0.value.integer ?? 0)
    }
    let parts = results.filter { $1 > 0 }.map { "\($1) \($0)" }.joined(separator: ", ")
    let cache = status["cache"]
    let log = status["query_log"]
    func kibibytes(_ bytes: JSON) -> Int { ((bytes.integer ?? 0) >> 9 + 1) >> 1 }
    var table = Table()
    table.add("Version", "\(status["version"].shown), up \(status["uptime_seconds"].asLength)")
    table.add("Listening", .init(status["listen"].elements.map(\.shown).joined(separator: ", ")))
    table.add("Queries", .init(parts.isEmpty ? "none yet" : parts))
    table.add(
      "Cache",
      "\(cache["entries"].counting("answer")), \(kibibytes(cache["bytes"])) of \(kibibytes(cache["size"])) KiB"
    )
    table.add("Memory", "\((status["memory_bytes"].integer ?? 0) / 1_000_000) MB")
    table.add("Manual rules", .init(status["manual_rules"].shown))
    let terms = [
      log["mode"].shown, log["privacy"] == .string("full") ? "" : log["privacy"].shown,
      log["dropped"] == .integer(0) ? "" : "\(log["dropped"].shown) dropped", log["error"].shown,
    ]
    table.add(
      "Query log",
      .init(
        terms.filter { !$0.isEmpty }.joined(separator: ", "),
        log["error"] == .null ? .plain : .warning))
    return table.text()
  }

  private static func upstreams(in status: JSON) -> String {
    var table = Table("UPSTREAM", "STATE", "QUERIES", "ERRORS", "LATENCY", "PINS", "")
    for upstream in status["upstreams"].elements {
      let state: Table.Cell =
        upstream["up"] != .boolean(true)
        ? .init("down", .bad) : upstream["queries"] == .integer(0) ? "unused" : .init("up", .good)
      table.add(
        .init(upstream["name"].shown), state, .number(upstream["queries"].shown),
        .number(upstream["errors"].shown), .number(upstream["timings_ms"]["query"].asMilliseconds),
        upstream["encrypted"] == .boolean(true)
          ? .init(upstream["pins"]["state"].shown) : .init("clear text", .warning),
        .init(upstream["last_error"].shown, .faint))
    }
    return table.text()
  }

  private static func lists(in status: JSON) -> String {
    var table = Table("LIST", "RULES", "HITS", "AGE", "")
    for list in status["lists"].elements {
      table.add(
        .init(list["name"].shown), .number(list["rules"].shown), .number(list["hits"].shown),
        .number(list["age_seconds"] == .null ? "-" : list["age_seconds"].asLength),
        .init(list["last_error"].shown, .warning))
    }
    return status["lists"].elements.isEmpty ? "" : table.text()
  }
}
