import Primitives
import Testing

@testable import Commands

private let sample = Command(
  name: "tool", summary: "Does things",
  subcommands: [
    Command(
      name: "query", summary: "Ask",
      arguments: [Argument("NAME", "A name"), Argument("TYPE", "A type", count: .optional)],
      options: [
        .json, Option("server", letter: "s", value: "ADDRESS", "Where"),
        Option("tag", value: "TAG", "A tag", repeats: true),
      ]
    ) { _ in 0 },
    Command(
      name: "pins", summary: "Show pins", arguments: [Argument("URL", "A URL")],
      subcommands: [Command(name: "keygen", summary: "Make a key") { _ in 0 }]
    ) { _ in 0 },
    Command(name: "secret", summary: "Internal", isHidden: true) { _ in 0 },
  ])

private func parse(_ line: String) throws(Failure) -> Invocation {
  try Invocation(parsing: line.split(separator: " ").map(String.init), root: sample)
}

struct CommandLineTests {
  @Test(arguments: [
    "query a.example MX --server ::1", "query --server=::1 a.example MX",
    "-s ::1 query a.example MX", "query a.example -s ::1 -- MX",
  ])
  func optionsMayStandAnywhere(line: String) throws {
    let invocation = try parse(line)
    #expect(invocation.path == ["tool", "query"])
    #expect(["NAME", "TYPE", "server"].map(invocation.value) == ["a.example", "MX", "::1"])
  }

  @Test func repeatedOptionsKeepTheirOrder() throws {
    #expect(try parse("query a --tag x --json --tag y").values("tag") == ["x", "y"])
  }

  @Test func aCommandCanHaveBothArgumentsAndSubcommands() throws {
    #expect(try parse("pins keygen").path == ["tool", "pins", "keygen"])
    #expect(try parse("pins tls://a").value("URL") == "tls://a")
  }

  @Test(arguments: [
    ("qeury a", "Did you mean \"query\"?"), ("query a --sever x", "Did you mean \"--server\"?"),
    ("query", "NAME is missing"), ("query a b c", "unexpected argument \"c\""),
    ("query a --server", "needs a value"), ("query a --server --json", "needs a value"),
    ("query a --json=1", "takes no value"), ("query a -s x -s y", "twice"),
    ("--json pins x", "unknown option \"--json\""), ("secrte", "\"secrte\". See"),
  ])
  func mistakesAreExplained(line: String, expected: String) {
    let failure = #expect(throws: Failure.self) { try parse(line) }
    #expect(failure?.kind == .usage)
    #expect(failure?.message.contains(expected) == true)
  }

  @Test(arguments: ["query --help", "help query", "query -h"])
  func helpNeedsNoArguments(line: String) throws {
    let invocation = try parse(line)
    #expect(invocation.has("help"))
    let help = invocation.command.help(path: invocation.path)
    #expect(help.contains("Usage: tool query NAME [TYPE] [OPTIONS]"))
    #expect(help.contains("-s, --server ADDRESS  Where"))
  }

  @Test func hiddenCommandsRunButAreNotListed() throws {
    #expect(try parse("secret").command.name == "secret")
    #expect(!sample.help(path: ["tool"]).contains("secret"))
  }

  @Test func noCommandRepeatsAnOptionOrSubcommand() {
    for (path, command) in Command.root.tree() {
      let words = command.options.flatMap(\.spellings) + command.subcommands.map(\.name)
      #expect(Set(words).count == words.count, "\(path)")
    }
  }

  @Test func tablesAlignAndEscape() {
    var table = Table("LIST", "RULES", "NOTE")
    table.add("a\u{1B}", .number(7), Table.Cell("old", .bad))
    table.add("b", .number(1_000_000), "")
    #expect(
      table.text(coloured: false) == """
        LIST       RULES  NOTE
        a\\u{1b}        7  old
        b        1000000
        """)
    #expect(table.text(coloured: true).contains("  \u{1B}[31mold\u{1B}[0m\n"))
  }

  @Test(arguments: [
    ("max_tll", "max_ttl"), ("maxTTL", "max_ttl"), ("upstream", "upstreams"),
    ("listen_addresses", "listen"), ("colour", nil), ("", nil),
  ])
  func theNearestWordIsSuggested(typed: String, expected: String?) {
    #expect(["min_ttl", "max_ttl", "upstreams", "listen"].nearest(to: typed) == expected)
  }
}
