import Configuration
import DNSWire
import Platform
import Primitives
import Settings
import TextTools

extension Command {
  static var query: Command {
    Command(
      name: "query", summary: "Ask the running proxy, as dig would",
      details: "The exit status is 0 for any reply, also NXDOMAIN or SERVFAIL, and 1 for none.",
      arguments: [
        Argument("NAME", "A domain name, or an IP address to look up in reverse"),
        .recordType,
      ],
      options: [
        Option("server", value: "ADDRESS", "Ask here (default: the first listen address)"),
        Option("tcp", "Use TCP from the start"), .json,
      ], run: runQuery)
  }
}

private func runQuery(_ invocation: Invocation) throws(Failure) -> Int32 {
  let question = try question(in: invocation)
  let named = try invocation.value("server", as: "an IP address with an optional port") {
    Endpoint(typed: $0, defaultPort: 53)
  }
  let settings = named == nil ? try invocation.settingsOfRunningProxy() : Settings()
  let server = named?.reachable ?? settings.listen.reachable[0]
  let exchange: DNSExchange
  do {
    exchange = try DNSExchange(
      question, with: server, overTCP: invocation.has("tcp"),
      timeout: max(DNSExchange.defaultTimeout, settings.timeout + .seconds(1)))
  } catch {
    throw named == nil ? settings.notRunning(error) : Failure("\(error.message). Check --server.")
  }
  invocation.report(exchange.json(of: question, from: server)) { exchange.text(from: server) }
  return 0
}

private func question(in invocation: Invocation) throws(Failure) -> Question {
  let text = try invocation.required("NAME")
  if text.hasPrefix("@") || invocation.value("TYPE")?.hasPrefix("@") == true {
    throw invocation.misuse("name the server with --server ADDRESS, not with @.")
  }
  return try invocation.question {
    WebAddress($0) == nil ? Name($0) ?? $0.asciiDomainName.flatMap { Name($0) } : nil
  }
}

extension DNSExchange {
  private var flags: [String] {
    let names: [(Header.Flags, String)] = [
      (.response, "qr"), (.authoritative, "aa"), (.truncated, "tc"), (.recursionDesired, "rd"),
      (.recursionAvailable, "ra"), (.authenticData, "ad"), (.checkingDisabled, "cd"),
    ]
    return names.filter { reply.header.flags.contains($0.0) }.map(\.1)
  }

  private var sections: [(name: String, records: [Message.Entry])] {
    let names: [(Record.Section, String)] = [
      (.answer, "answer"), (.authority, "authority"), (.additional, "additional"),
    ]
    return names.map { section, name in (name, reply.records.filter { $0.section == section }) }
  }

  private var transport: String { usedTCP ? "tcp" : "udp" }
  private var milliseconds: Double { Double(duration.wholeMicroseconds / 100) / 10 }

  fileprivate func text(from server: Endpoint) -> String {
    let status = (reply.responseCode == .noError ? Style.good : .bad).applied(
      to: "\(reply.responseCode)")
    var lines = [
      ";; \(status) from \(server) over \(transport.uppercased()) in \(milliseconds) ms; flags: "
        + flags.joined(separator: " ")
    ]
    lines += reply.extendedErrors.map { ";; " + Self.describe($0) }
    for (name, records) in sections where !records.isEmpty {
      lines += (name == "answer" ? [] : [";; \(name)"]) + records.map(\.description)
    }
    return lines.joined(separator: "\n")
  }

  /// `extended error 15 (blocked): text`, with the names of RFC 8914 that pinion itself uses.
  static func describe(_ error: (code: UInt16, text: String)) -> String {
    let names: [UInt16: String] = [
      3: "stale answer", 6: "DNSSEC bogus", 7: "signature expired",
      8: "signature not yet valid", 9: "DNSKEY missing", 10: "RRSIGs missing", 12: "NSEC missing",
      13: "cached error", 15: "blocked", 17: "filtered",
      18: "prohibited", 19: "stale NXDOMAIN", 20: "not authoritative", 21: "not supported",
      22: "no reachable authority", 23: "network error", 24: "invalid data",
    ]
    return "extended error \(error.code)" + (names[error.code].map { " (\($0))" } ?? "")
      + (error.text.isEmpty ? "" : ": \(error.text.printable)")
  }

  fileprivate func json(of question: Question, from server: Endpoint) -> JSON {
    let head: JSON = [
      "name": question.name.description, "type": question.type.description,
      "server": server.description, "transport": transport, "milliseconds": milliseconds,
      "rcode": reply.responseCode.description, "flags": flags,
      "extended_errors": reply.extendedErrors.map {
        ["code": Int($0.code), "text": $0.text] as JSON
      },
    ]
    let records = sections.map { JSON.Member($0.name, $0.records.map(Self.json).json) }
    return head.adding(.object(records))
  }

  private static func json(_ record: Message.Entry) -> JSON {
    [
      "name": record.owner.description, "ttl": Int(record.ttl),
      "type": record.data.type.description, "data": record.data.description,
    ]
  }
}
