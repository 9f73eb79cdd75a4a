import Primitives
import Settings

extension Settings {
  /// The top-level keys in the order of docs/configuration.md. Any other comes last.
  private static let manualOrder = [
    "listen", "allow_clients", "threads", "state_dir", "user", "timeout", "records", "hosts_files",
    "local_domain", "single_label_names", "upstreams", "strategy", "bootstrap", "proxy",
    "proxy_username", "proxy_password_file", "pin_updates", "dnssec",
    "cache", "blocking", "devices", "lease_files", "groups", "limits", "admin", "log", "query_log",
  ]

  /// The configuration as a person would write it: without defaults, and in the short forms. The
  /// upstreams are always named, since they see every query.
  package var briefYAML: String {
    let table = KeyTable()
    var changes = json.without(Settings().json)
    changes.set("upstreams", to: .array(upstreams.map(table.brief)))
    changes.replace("bootstrap") { _ in .array(bootstrap.map(table.brief)) }
    changes.replace("blocking", with: table.briefLists)
    changes.replace("groups") { _ in .array(groups.map(table.brief)) }
    let sections = changes.ordered(by: Self.manualOrder).members ?? []
    return sections.map { JSON.object([$0]).yaml }.joined(separator: "\n\n")
  }
}

extension KeyTable {
  func brief(_ entry: UpstreamSettings) -> JSON {
    let preset = Preset(serving: entry.url)
    var trust = preset?.trust
    trust?.minimumVersion = entry.trust.minimumVersion
    let isPreset = preset?.url == entry.url && trust == entry.trust
    let target = (isPreset ? preset?.spelling : nil) ?? entry.url.description
    let usual = (try? UpstreamSettings(presetOrURL: target)).map(upstream.write) ?? .null
    let changes = upstream.write(entry).without(usual)
    let ordered = changes.ordered(by: ["name", "addresses", "match_domains", "when", "otherwise"])
    return ordered.abbreviated(to: "url", .string(target))
  }

  fileprivate func brief(_ entry: GroupSettings) -> JSON {
    var written = briefLists(group.write(entry).without(["additive": false]))
    written.set("clients", to: entry.clients.map(\.idText).json)
    return written.ordered(by: ["name", "additive", "clients", "schedule"])
  }

  fileprivate func briefLists(_ section: JSON) -> JSON {
    let usual = list.write(ListSource(source: ""))
    var section = section
    for key in ["lists", "allowlists"] {
      section.replace(key) { lists in
        .array(
          (lists.array ?? []).map { $0.without(usual).abbreviated(to: "source", $0["source"]) })
      }
    }
    return section
  }
}

extension JSON {
  /// This object without the members, at any depth, that the other has too.
  fileprivate func without(_ usual: JSON) -> JSON {
    guard let members else { return self }
    let changed = members.filter { $0.value != usual[$0.key] }
    return .object(changed.map { Member($0.key, $0.value.without(usual[$0.key])) })
  }

  /// The value alone if the object has nothing else, or the object with that key first.
  fileprivate func abbreviated(to key: String, _ value: JSON) -> JSON {
    let others = (members ?? []).filter { $0.key != key }
    return others.isEmpty ? value : .object([Member(key, value)] + others)
  }

  fileprivate func ordered(by keys: [String]) -> JSON {
    func rank(_ member: Member) -> Int { keys.firstIndex(of: member.key) ?? keys.count }
    return .object((members ?? []).sorted { rank($0) < rank($1) })
  }

  private mutating func remove(_ key: String) {
    self = .object((members ?? []).filter { $0.key != key })
  }

  fileprivate mutating func set(_ key: String, to value: JSON) {
    remove(key)
    self = adding(.object([Member(key, value)]))
  }

  fileprivate mutating func replace(_ key: String, with change: (JSON) -> JSON) {
    self = .object((members ?? []).map { $0.key == key ? Member(key, change($0.value)) : $0 })
  }
}
