import Configuration
import Primitives
import Settings

extension Command {
  /// The page for section 8, in roff's man macros.
  var manPage: String {
    let commands = tree().dropFirst().filter { $0.command.run != nil }
    var lines = [
      ".TH \(name.uppercased()) 8 \"\(pinionReleaseDate)\" \"\(name) \(pinionVersion)\"",
      ".SH NAME", "\(name) \\- \((summary.prefix(1).lowercased() + summary.dropFirst()).roff)",
      ".SH SYNOPSIS",
    ]
    lines += synopses(path: [name]).map(\.roff) + [".SH DESCRIPTION"] + Self.prose(paragraphs)
    lines += [".SH OPTIONS"] + options.flatMap { Self.entry($0.synopsis, $0.description) }
    lines += [".SH COMMANDS"] + commands.flatMap { $0.command.manSection(path: $0.path) }
    return (lines + Self.environmentSection + Self.closingSections).joined(separator: "\n")
  }

  private func manSection(path: [String]) -> [String] {
    let own = options.filter { ![Option.config.name, Option.help.name].contains($0.name) }
    return [".SS \"\(synopses(path: path)[0].roff)\""] + Self.prose([summary + "."] + paragraphs)
      + arguments.flatMap { Self.entry($0.name, $0.summary) }
      + own.flatMap { Self.entry($0.synopsis, $0.description) }
  }

  private static var environmentSection: [String] {
    [".SH ENVIRONMENT"] + entry("PINION_CONFIG", "The configuration file")
      + entry("SSL_CERT_FILE, SSL_CERT_DIR", "Where the system's root certificates are")
      + entry("NO_COLOR", "Turns colour off")
      + [".PP", "Each of these replaces the key whose path it spells. Commas separate list items."]
      + [".PP", ".nf"] + SettingsSource.variables + [".fi"]
  }

  private static var closingSections: [String] {
    [".SH SIGNALS"] + entry("SIGHUP", "Reloads the configuration and the lists")
      + entry("SIGTERM, SIGINT", "Finishes the queries in flight and exits")
      + [".SH FILES"] + entry(SettingsSource.systemPath, "The configuration, which is optional")
      + entry(Settings.systemStateFolder, "Lists, the saved cache, the token and the query log")
      + entry("/usr/share/doc/pinion", "The manual; configuration.md describes every key")
      + [".SH SEE ALSO", ".BR resolv.conf (5),", ".BR systemd\\-resolved (8)"]
  }

  private static func prose(_ paragraphs: [String]) -> [String] {
    Array(paragraphs.map { [$0.roff] }.joined(separator: [".PP"]))
  }

  private static func entry(_ term: String, _ text: String) -> [String] {
    [".TP", "\\fB\(term.roff)\\fR", text.roff + "."]
  }
}

extension String {
  fileprivate var roff: String {
    let escapes: [Character: String] = ["\\": "\\e", "-": "\\-", "\"": "\\(dq", "'": "\\(aq"]
    let escaped = unicodeScalars.map { scalar in
      scalar.isASCII
        ? escapes[Character(scalar)] ?? String(scalar)
        : "\\[u\(scalar.value.padded(to: 4, radix: 16).uppercased())]"
    }
    return (hasPrefix(".") ? "\\&" : "") + escaped.joined()
  }
}
