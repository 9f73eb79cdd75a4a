import Primitives

extension Command {
  static var status: Command {
    Command(name: "status", summary: "Show what the running proxy is doing", options: [.json]) {
      invocation throws(Failure) in
      let status = try invocation.admin().call("GET", "status").notingResolverTakeover()
      invocation.report(status) {
        [
          notices(in: status), summary(of: status), upstreams(in: status), routes(in: status),
          lists(in: status), replicas(in: status),
        ].filter { !$0.isEmpty }.joined(separator: "\n\n")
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
      table.add(
        .init(upstream["name"].shown), state(of: upstream), .number(upstream["queries"].shown),
        .number(upstream["errors"].shown), .number(upstream["timings_ms"]["query"].asMilliseconds),
        upstream["encrypted"] == .boolean(true)
          ? .init(upstream["pins"]["state"].shown) : .init("clear text", .warning),
        .init(upstream["last_error"].shown, .faint))
    }
    return table.text()
  }

  private static func state(of upstream: JSON) -> Table.Cell {
    if upstream["in_force"] == .boolean(false) { return "not in force" }
    if upstream["up"] != .boolean(true) { return .init("down", .bad) }
    return upstream["queries"] == .integer(0) ? "unused" : .init("up", .good)
  }

  /// Empty unless some upstream has conditions.
  private static func routes(in status: JSON) -> String {
    let upstreams = status["upstreams"].elements
    guard upstreams.contains(where: { $0["reason"] != .null }) else { return "" }
    var table = Table("NAMES", "CLIENTS", "GO TO", "")
    for route in status["routes"].elements {
      let domains = route["domains"].elements.prefix(3).map(\.shown)
      let others = (route["domain_count"].integer ?? 0) - domains.count
      let names = domains.joined(separator: ", ") + (others > 0 ? " and \(others) more" : "")
      table.add(
        .init(domains.isEmpty ? "any other" : names),
        .init(route["group"] == .null ? "any" : route["group"].shown), target(of: route),
        .init(route["reason"].shown, .faint))
    }
    var lines = [table.text()]
    for upstream in upstreams {
      let name = upstream["name"].shown
      if upstream["in_force"] == .boolean(false) {
        lines.append("\(name) is not in force: \(upstream["reason"].shown).")
      }
      for claim in upstream["refused_domains"].elements {
        lines.append(
          "\(name) does not get \(claim["domain"].shown.quoted): \(claim["reason"].shown).")
      }
    }
    return lines.joined(separator: "\n")
  }

  private static func target(of route: JSON) -> Table.Cell {
    switch route["state"].shown {
    case "fails": .init("nowhere (SERVFAIL)", .warning)
    case "next": "the next match"
    default: .init(route["upstreams"].elements.map(\.shown).joined(separator: ", "))
    }
  }

  private static func replicas(in status: JSON) -> String {
    let replicas = status["shared_state"]["replicas"].elements
    var table = Table("REPLICA", "ADDRESS", "VERSION", "LAST CONTACT", "STATE")
    for replica in replicas {
      let age = replica["last_contact_seconds"]
      table.add(
        .init(replica["name"].shown + (replica["self"] == .boolean(true) ? " (this one)" : "")),
        .init(replica["address"].shown), .init(replica["version"].shown),
        .init(age == .null ? "never" : "\(age.asLength) ago"),
        .init(
          replica["state"].shown.fields("_").joined(separator: " "),
          replica["up_to_date"] == .boolean(true) ? .good : .warning))
    }
    return replicas.isEmpty ? "" : table.text()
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
