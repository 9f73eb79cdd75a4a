import Primitives

/// Whether this host's own programs ask pinion, going by its resolver's files.
struct ResolverSurvey: JSONConvertible {
  private static let remedy = "Run \"pinion system use\" to change that."
  private static let resolvedStubs = ["127.0.0.53", "127.0.0.54"].compactMap { IPAddress($0) }

  let servers: [IPAddress]
  private(set) var warnings: [String] = []

  /// `text` gives a file's content, or nothing; `names` lists a folder; `isOwn` says whether an
  /// address belongs to this host.
  init(
    listeners: [Endpoint], text: (String) -> String, names: (String) -> [String],
    isOwn: (ZonedAddress) -> Bool
  ) {
    func isPinion(_ server: Endpoint) -> Bool {
      listeners.contains {
        ($0.address == server.address && $0.port == server.port)
          || ($0.port == server.port && $0.address.isUnspecified && isOwn(server.host)
            && $0.address.isVersion4 == server.address.isVersion4)
      }
    }
    let listed = Self.nameServers(in: text("/etc/resolv.conf"))
    // With none listed, the C library asks this host.
    let hosts = listed.isEmpty ? [ZonedAddress(.loopbackVersion4)] : listed
    servers = hosts.map(\.address)
    var strangers = hosts.map { Endpoint($0, port: 53) }.filter { !isPinion($0) }
    if strangers.contains(where: { Self.resolvedStubs.contains($0.address) }) {
      strangers.removeAll { Self.resolvedStubs.contains($0.address) }
      survey(ResolvedSettings(text: text, names: names), isPinion: isPinion)
    }
    guard !strangers.isEmpty else { return }
    let list = strangers.map(\.address.description).joined(separator: ", ")
    warnings.append("/etc/resolv.conf sends queries to \(list), past pinion. \(Self.remedy)")
  }

  var json: JSON {
    ["nameservers": servers, "bypasses_pinion": !warnings.isEmpty, "warnings": warnings]
  }

  private mutating func survey(_ resolved: ResolvedSettings, isPinion: (Endpoint) -> Bool) {
    if resolved.servers.isEmpty || !resolved.servers.allSatisfy(isPinion) {
      warnings.append("systemd-resolved asks servers other than pinion. \(Self.remedy)")
    } else if !resolved.domains.contains("~.") {
      warnings.append(
        "systemd-resolved lacks Domains=~., so it also asks the network's resolver. \(Self.remedy)")
    }
  }

  static func nameServers(in text: String) -> [ZonedAddress] {
    text.split(whereSeparator: \.isNewline).compactMap { line in
      let words = line.split(whereSeparator: \.isWhitespace)
      guard words.count >= 2, words[0] == "nameserver" else { return nil }
      return ZonedAddress(words[1]) ?? ZonedAddress(words[1].fields("%")[0])
    }
  }
}

/// The global settings of systemd-resolved: its main file, then its drop-ins in order of name.
private struct ResolvedSettings {
  private static let folders = ["/usr/lib", "/run", "/etc"].map { $0 + "/systemd/resolved.conf.d" }

  var servers: [Endpoint] = []
  var domains: [Substring] = []

  init(text: (String) -> String, names: (String) -> [String]) {
    var dropIns: [String: String] = [:]
    for folder in Self.folders {
      for name in names(folder) where name.hasSuffix(".conf") {
        dropIns[name] = "\(folder)/\(name)"
      }
    }
    let paths = ["/etc/systemd/resolved.conf"] + dropIns.sorted { $0.key < $1.key }.map(\.value)
    for line in paths.flatMap({ text($0).split(whereSeparator: \.isNewline) }) {
      let key = line.prefix { $0 != "=" }
      let words = line.dropFirst(key.count + 1).split(whereSeparator: \.isWhitespace)
      // Each line adds to the list, and an empty one clears it.
      if key.trimmed == "Domains" { domains = words.isEmpty ? [] : domains + words }
      guard key.trimmed == "DNS" else { continue }
      let added = words.compactMap {
        Endpoint($0.prefix { $0 != "%" && $0 != "#" }, defaultPort: 53)
      }
      servers = words.isEmpty ? [] : servers + added
    }
  }
}
