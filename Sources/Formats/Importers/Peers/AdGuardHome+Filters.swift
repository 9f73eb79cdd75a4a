import DNSWire
import Filtering
import Primitives
import Settings

// Lists, rules, services and safe search, for everyone and for each client.
extension AdGuardHome {
  private struct Policy: Equatable {
    var set = RuleSet()
    /// When the services are blocked, if not always.
    var schedule: Schedule?
  }

  /// The services that pinion calls something else.
  private static let serviceNames = [
    "twitter": "x", "epic_games": "fortnite", "electronic_arts": "ea", "origin": "ea",
    "max": "hbo-max", "amazon_streaming": "prime-video", "apple_streaming": "apple-tv",
    "peacock_tv": "peacock", "xboxlive": "xbox", "blizzard_entertainment": "battle-net",
    "leagueoflegends": "riot-games", "valorant": "riot-games", "xiaohongshu": "rednote",
  ]

  func addFilters(to builder: SettingsBuilder) {
    let filters = filters(builder)
    var general = Policy(set: filters)
    if filtering["filtering_enabled"].flag == false {
      general.set.rules = []
      for index in filters.lists.indices { general.set.lists[index].isEnabled = false }
      for index in filters.allowlists.indices { general.set.allowlists[index].isEnabled = false }
      builder.note(
        .changed, "filtering is switched off, so the lists are disabled and your rules left out.")
    }
    setProtections(from: filtering, in: &general, builder)
    setServices(from: filtering, in: &general, builder)
    builder.general = general.set
    if general.schedule != nil { builder.general.services = [] }

    var groups: [(name: String, clients: [ClientMatcher], policy: Policy)] = []
    for client in clients {
      let name = client["name"].text ?? ""
      let policy = policy(of: client, general: general, filters: filters, builder)
      guard let device = addDevice(client, named: name, builder) else {
        if client["upstreams"].isInUse {
          builder.omit("the upstreams of \(name.quoted)", "it has no address of its own.")
        }
        continue
      }
      addUpstreams(of: client, as: device, builder)
      guard policy != general else { continue }
      if let same = groups.firstIndex(where: { $0.policy == policy }) {
        groups[same].clients.append(device)
      } else {
        groups.append((name, [device], policy))
      }
    }
    for group in groups {
      var always = group.policy.set
      if let schedule = group.policy.schedule {
        builder.addGroup(group.name, clients: group.clients, always, schedule: schedule)
        always.services = []
      }
      guard always != builder.general || general.schedule != nil else { continue }
      let suffix = group.policy.schedule == nil ? "" : " at other times"
      builder.addGroup(group.name + suffix, clients: group.clients, always)
    }
    if let schedule = general.schedule {
      builder.addGroup(
        "Blocked services", clients: SettingsBuilder.everyone, general.set, schedule: schedule)
    }
  }

  private func filters(_ builder: SettingsBuilder) -> RuleSet {
    var set = RuleSet()
    for (key, action) in [("filters", Action.block), ("whitelist_filters", .allow)] {
      for filter in config[key].items {
        builder.addList(
          filter["url"].text ?? "", action, name: filter["name"].text,
          isEnabled: filter["enabled"].isOn, to: &set, files: files, reading: Self.rules)
      }
    }
    set.rules += builder.usable(config["user_rules"].texts.flatMap { Self.rules($0, .block) })
    builder.noteAllowlistOrder(in: set, over: "your own rules") { _ in true }
    return set
  }

  /// Unlike the other peers, it answers with a hosts line's address, and `*.D` leaves out D.
  private static func rules(_ line: String, _ action: Action) -> [String] {
    let text = line.withoutComment
    if action == .block, IPAddress(text.words.first ?? "") != nil, text.words.count > 1 {
      return [text.words.joined(separator: " ")]
    }
    if text.hasPrefix("*."), let name = Name(listed: text.dropFirst(2)) {
      return ["\(action.prefix)|*.\(name)^"]
    }
    // A word such as `-ads-` or `shop.` is no host name, and so matches part of one.
    let isPart = text.hasPrefix("-") || text.hasSuffix("-") || text.hasSuffix(".")
    if isPart, Name(listed: text) != nil { return ["\(action.prefix)*\(text)*"] }
    return exactReading(text, action)
  }

  private func addDevice(_ client: PeerValue, named name: String, _ builder: SettingsBuilder)
    -> ClientMatcher?
  {
    let matchers = (client["ids", "ip"].texts + client["mac"].texts).compactMap { id in
      let isClientID = IPNetwork(id) == nil && HardwareAddress(id) == nil
      return (isClientID ? DeviceName(id).map(ClientMatcher.device) : nil) ?? builder.client(id)
    }
    if client["ignore_querylog"].isOn || client["ignore_statistics"].isOn {
      builder.omit("leaving \(name.quoted) out of the log", "see \"query_log.privacy\".")
    }
    return builder.addDevice(name, matching: matchers)
  }

  private func policy(
    of client: PeerValue, general: Policy, filters: RuleSet, _ builder: SettingsBuilder
  ) -> Policy {
    var policy = general
    if client["use_global_settings"].flag == false {
      policy.set = client["filtering_enabled"].isOn ? filters : RuleSet()
      policy.set.services = general.set.services
      setProtections(from: client, in: &policy, builder)
    }
    if client["use_global_blocked_services"].flag == false {
      setServices(from: client, in: &policy, builder)
    }
    return policy
  }

  private func setProtections(
    from owner: PeerValue, in policy: inout Policy, _ builder: SettingsBuilder
  ) {
    builder.omit(
      owner["parental_enabled"], "use the list oisd-adult, or the upstream adguard-family.")
    builder.omit(
      owner["safebrowsing_enabled"], "use an upstream that blocks malware, such as quad9.")
    let engines = owner["safe_search"]
    engines.markRead()
    guard owner["safe_search.enabled", "safesearch_enabled"].isOn else { return }
    let names = ["google", "bing", "duckduckgo", "ecosia", "pixabay", "youtube"]
    // AdGuard Home uses YouTube's milder setting.
    policy.set.safeSearch = names.filter { engines[$0].flag != false }.map {
      $0 == "youtube" ? "youtube-moderate" : $0
    }
    if engines["yandex"].isOn {
      builder.omit("safe search on Yandex", "block it with the list hagezi-no-safe-search.")
    }
  }

  private func setServices(
    from owner: PeerValue, in policy: inout Policy, _ builder: SettingsBuilder
  ) {
    let services = owner["blocked_services"]
    services.markRead()
    policy.schedule = nil
    policy.set.services = (services.isMapping ? services["ids"] : services).texts.compactMap { id in
      if let service = try? Service.named(Self.serviceNames[id] ?? id) { return service.name }
      builder.omit(
        "the service \(id.quoted)", "pinion does not know it. Add its domains to \"rules\".")
      return nil
    }
    // Its schedule is a pause on each day, when the services are not blocked.
    let pauses = services["schedule"]
    guard !policy.set.services.isEmpty, Schedule.days.contains(where: { pauses[$0].isInUse }) else {
      return
    }
    policy.schedule = Schedule { day in
      let midnight = Schedule.wholeDay.upperBound
      func minute(_ key: String) -> Int {
        min((pauses[day][key].duration(unit: "ms")?.wholeSeconds ?? 0) / 60, midnight)
      }
      return [0..<minute("start"), minute("end")..<midnight]
    }
    if policy.schedule == nil { policy.set.services = [] }
    if let zone = pauses["time_zone"].text, zone != "Local" {
      builder.note(
        .changed,
        "a schedule was in \(zone.quoted), and now follows this machine's time zone. "
          + "If that differs, set TZ.")
    }
  }
}
