import Configuration
import Primitives
import TOML

/// The syntaxes of the peers' configuration files.
enum Syntax {
  case yaml, toml
  /// `KEY=value` lines, as in Pi-hole's `setupVars.conf`.
  case variables

  /// How lines of the peers' files start. These tell the syntax even of a file with a mistake in
  /// it, whose owner then hears of that mistake.
  private static let openings: [(Syntax, [String])] = [
    (.variables, ["PIHOLE_DNS_1=", "PIHOLE_INTERFACE="]),
    (.toml, ["[dns]", "server_names=", "listen_addresses=", "[sources", "[static"]),
    (
      .yaml,
      [
        "schema_version:", "upstream_dns:", "upstream:", "upstreams:",
        "upstream_recursive_servers:",
      ]
    ),
  ]

  init?(of text: String) {
    for line in text.lines {
      let start = line.prefix(80).filter { !$0.isWhitespace && !"\"'".contains($0) }
      guard let found = Self.openings.first(where: { $0.1.contains(where: start.hasPrefix) }) else {
        continue
      }
      self = found.0
      return
    }
    return nil
  }

  func parse(_ text: String, named name: String) throws(Failure) -> JSON {
    switch self {
    case .yaml: return try JSON(yaml: Array(text.utf8), path: name)
    case .toml: return try JSON(toml: text)
    case .variables:
      let members = text.entries.map(\.keyAndValue).map { key, value in
        JSON.Member(key, .string(value.filter { !"\"'".contains($0) }))
      }
      // The last of a key wins, as in a shell.
      return .object(members.reversed())
    }
  }
}
