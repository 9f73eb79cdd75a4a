import Filtering
import Lists
import Primitives
import Settings

extension KeyTable {
  var blocking: Format<BlockingSettings> { .mapping(BlockingSettings(), blockingKeys) }

  var blockingKeys: [Key<BlockingSettings>] {
    let responses: [String: BlockResponse] = ["zero_ip": .nullIP, "0.0.0.0": .nullIP]
    return [
      Key("lists", \.sources.lists, lists, "Blocklists: builtin, paths, URLs or catalogue names"),
      Key("allowlists", \.sources.allowlists, lists, "Lists whose names are never blocked"),
      Key("rules", \.sources.rules, rules, "List lines, which beat lists and allowlists"),
      Key("addresses", \.addresses, networks, "Block answers that hold an address in these ranges"),
      Key("services", \.services, services, "Apps and sites to block, from pinion services"),
      Key("safe_search", \.safeSearch, safeSearch, "true, or the search engines to keep safe"),
      Key("self_service", \.selfService, .choice(), "What a device in no group may do at /help"),
      Key("response", \.response, .choice(synonyms: responses), "What a blocked query gets"),
      Key("ttl", \.ttl, .duration(), "How long clients may keep a blocked answer"),
      Key(
        "refresh", \.refresh, .duration(), "How often subscriptions are checked; 0 for on request"),
      Key(
        "rebinding_protection", \.rebindingProtection, .boolean,
        "Block private addresses in answers, except under match_domains"),
      Key("private_relay", \.privateRelay, .boolean, "Block iCloud Private Relay"),
    ]

  }

  var groups: Format<[GroupSettings]> {
    group.list(atMost: ListLimits.groups).then { _, node throws(Failure) in
      _ = try node.distinctNames()
    }
  }

  var group: Format<GroupSettings> {
    let keys: [Key<GroupSettings>] = [
      Key("name", \.name, .label, "Its name", isRequired: true),
      Key(
        "clients", \.clients, clients, "Devices' names, addresses, CIDRs, MACs or device:NAME",
        isRequired: true),
      Key("lists", \.lists, lists.optional, "Replaces blocking.lists"),
      Key("allowlists", \.allowlists, lists.optional, "Replaces blocking.allowlists"),
      Key("rules", \.rules, rules.optional, "Replaces blocking.rules"),
      Key("services", \.services, services.optional, "Replaces blocking.services"),
      Key("safe_search", \.safeSearch, safeSearch.optional, "Replaces blocking.safe_search"),
      Key(
        "self_service", \.selfService, Format<SelfServiceMode>.choice().optional,
        "What its devices may do at /help"),
      Key("additive", \.isAdditive, .boolean, "Add to what else applies, instead of replacing it"),
      Key("schedule", \.schedule, schedule.optional, "When it applies: mon-fri 21:00-07:00"),
    ]
    return Format.mapping(GroupSettings(), keys).then { group, node in
      guard case .file = node.origin else { return }
      group.hasEmptySchedule = node["schedule"]?.isNull == true
    }
  }

  var records: Format<[LocalRecord]> {
    Format<LocalRecord>.scalar("a record, such as \"nas.home.arpa A 192.168.1.5\"") {
      text throws(Failure) in try LocalRecord(parsing: text)
    }.list(atMost: ListLimits.names, remedy: "Serve them from a DNS server, with match_domains.")
  }

  private var lists: Format<[ListSource]> {
    list.list(atMost: ListLimits.sources, remedy: "Join some.")
  }

  var list: Format<ListSource> {
    let keys: [Key<ListSource>] = [
      Key("source", \.writtenSource, listSource, "A path, URL or list's name", isRequired: true),
      Key("enabled", \.isEnabled, .boolean, "Whether it is used; if not, its download is kept"),
      Key("name", \.name, Format.label.optional, "Its name in metrics; by default its file name"),
      Key(
        "subdomains", \.subdomains, Format.boolean.optional,
        "Whether its bare names and hosts lines cover subdomains"),
      Key("trusted", \.trusted, .boolean, "Let it point names at addresses"),
      Key("format", \.format, .choice(), "Its syntax, where detection is not enough"),
      Key("username", \.username, Format.label.optional, "For a URL that asks for a password"),
      Key("password_file", \.passwordFile, path.optional, "A file that holds the password"),
    ]
    return Format.mapping(ListSource(source: ""), keys).then(checkList).abbreviated(to: "source")
  }

  private var listSource: Format<String> {
    Format.text.then { source, node throws(Failure) in
      if ListSource(source: source).isFile { source = try path.read(node) }
    }
  }

  /// The files of a disabled list need not be there.
  private func checkList(_ list: inout ListSource, at node: Node) throws(Failure) {
    try node.locating { () throws(Failure) in try list.validateCredentials() }
    // An @ may be that of a password in a mistyped URL, which must not be printed as a path.
    guard checksFiles, list.isEnabled || !list.isFile || list.source.contains("@") else { return }
    let source = node["source"] ?? node
    try source.locating { () throws(Failure) in try list.validate() }
    guard list.isEnabled else { return }
    if list.isFile { try checkReadable(list.source, at: source) }
    if let path = list.passwordFile { try checkReadable(path, at: node["password_file"] ?? node) }
  }

  private var rules: Format<[String]> {
    Format.text.then { rule, node throws(Failure) in
      try node.locating { () throws(Failure) in try RuleSources.validate(rule: rule) }
    }.list(atMost: ListLimits.names, remedy: "Move them to a list file.")
  }

  private var networks: Format<[IPNetwork]> {
    Format<IPNetwork>.scalar("an address or a network, such as 203.0.113.0/24") { IPNetwork($0) }
      .words(atMost: ListLimits.clients, remedy: "Move them to a list file.")
  }

  private var services: Format<[String]> {
    Format<String>.scalar("a service") { text throws(Failure) in try Service.named(text).name }
      .list(atMost: ListLimits.details) { $0.split { $0 == "," || $0.isNewline } }
  }

  private var safeSearch: Format<[String]> {
    let engines = Format<String>.scalar("a search engine") { text throws(Failure) in
      guard SafeSearch.names.contains(text.lowercased()) else {
        let hint =
          SafeSearch.names.suggestion(for: text)
          ?? " Write true, or some of \(SafeSearch.names.alternatives)."
        throw .usage("\(text.quoted) is not a search engine.\(hint)")
      }
      return text.lowercased()
    }.words(atMost: ListLimits.details)
    let read = { (node: Node) throws(Failure) -> [String] in
      guard let isOn = try? Format<Bool>.boolean.read(node) else { return try engines.read(node) }
      return isOn ? SafeSearch.usualNames : []
    }
    return Format(
      read: read,
      write: {
        $0.isEmpty || $0 == SafeSearch.usualNames ? .boolean(!$0.isEmpty) : engines.write($0)
      },
      schema: ["anyOf": [Format<Bool>.boolean.schema, engines.schema]], readsNull: true)
  }

  private var schedule: Format<Schedule> {
    let periods = Format.text.list(atMost: ListLimits.details)
    let read = { (node: Node) throws(Failure) -> Schedule in
      let texts = try periods.read(node)
      return try node.locating { () throws(Failure) in try Schedule(parsing: texts) }
    }
    return Format(read: read, write: { .string($0.description) }, schema: periods.schema)
  }
}
