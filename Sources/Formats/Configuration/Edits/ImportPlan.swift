import Lists
import Primitives
import Settings

/// The edits that add another server's settings to those in force, and what they leave out.
///
/// An import adds entries, and replaces only what is still at pinion's default. So it never undoes a
/// choice, and importing a file twice changes nothing.
package struct ImportPlan: Sendable {
  /// One edit, with what a preview calls it.
  struct Step: Sendable {
    let key: Edit.Key
    let value: JSON?
    let names: [String]

    /// The edit's kind, or for `blocking` its key.
    var topic: String { key.kind == .blocking ? key.name : key.kind.rawValue }
  }

  static let fileAdvice = "Copy it from the YAML into pinion's configuration file."
  /// The keys that importers write and edits cannot, in plain words.
  private static let fileKeyTitles = [
    "listen": "the addresses to answer on", "allow_clients": "who may ask",
    "timeout": "how long a query may take", "strategy": "how an upstream is chosen",
    "bootstrap": "who looks up the upstreams", "cache": "the cache's settings",
    "local_domain": "the home network's domain", "limits": "the limits on each device",
    "single_label_names": "what happens to names without a dot",
    "dnssec": "DNSSEC validation",
    "query_log": "how queries are logged", "proxy": "the proxy for upstreams and lists",
    "proxy_username": "who signs in to the proxy", "proxy_password_file": "the proxy's password",
  ]

  /// Where a household loses privacy or a filter by what is left out.
  package internal(set) var warnings: [String] = []
  /// What is left out, each with its cause.
  package internal(set) var omissions: [String] = []
  /// What happens to the entries that are there already.
  package internal(set) var remarks: [String] = []
  var steps: [Step] = []
  /// The imported groups whose names stand for other groups in pinion.
  private(set) var takenGroups: Set<String> = []
  let basis: EditedSettings

  var present: Settings { basis.settings }

  /// Throws if the edits would be over their limits.
  package init(adding imported: Settings, to basis: EditedSettings, at time: Timestamp)
    throws(Failure)
  {
    self.basis = basis
    addLists(of: imported)
    addBlockingKeys(of: imported.blocking)
    let absentDevices = addDevices(imported.devices)
    addGroups(imported.groups, without: absentDevices)
    addRecords(of: imported)
    addUpstreams(imported.upstreams)
    omitFileKeys(of: imported)
    let result = try dropMisfits(at: time)
    remarkOnGroups(in: result)
    finishUpstreams(of: imported, in: result)
    try Edit.checkLimits(of: edits(at: time, origin: ""))
  }

  /// The names of all that carries over, by kind, or for `blocking` by key.
  package var carried: [(topic: String, names: [String])] {
    let additions = steps.filter { !$0.names.isEmpty }
    let byTopic = Dictionary(grouping: additions, by: \.topic)
    return additions.map(\.topic).withoutRepeats.map { ($0, (byTopic[$0] ?? []).flatMap(\.names)) }
  }

  /// Whether it was made for these very settings. With others, its preview would not be true.
  package func isCurrent(for edited: EditedSettings) -> Bool {
    edited.edits == basis.edits && edited.file == basis.file
  }

  /// All edits after the import: the earlier ones, and its own.
  package func edits(at time: Timestamp, origin: String) -> [Edit] {
    let replaced = Set(steps.map(\.key))
    return basis.edits.filter { !replaced.contains($0.key) }
      + steps.map { Edit($0.key, value: $0.value, time: time, origin: origin) }
  }

  mutating func add(
    _ kind: Edit.Kind, _ name: String, _ value: JSON, shownAs: String? = nil
  ) {
    let members = (value.members ?? []).filter { $0.key != "name" }
    steps.append(Step(key: Edit.Key(kind, name), value: .object(members), names: [shownAs ?? name]))
  }

  mutating func omitAsTaken(_ subject: String) {
    omissions.append("\(subject): pinion has a different one already, which stays as it is.")
  }

  private mutating func addLists(of imported: Settings) {
    let format = KeyTable().list
    let own = present.namingLists.blocking.sources
    var names = Set((own.lists + own.allowlists).compactMap(\.name))
    let kinds: [(Edit.Kind, KeyPath<RuleSources, [ListSource]>)] = [
      (.lists, \.lists), (.allowlists, \.allowlists),
    ]
    for (kind, path) in kinds {
      for list in imported.blocking.sources[keyPath: path] {
        if let known = own[keyPath: path].first(where: { $0.source == list.source }) {
          guard known.isEnabled != list.isEnabled else { continue }
          let state = known.isEnabled ? "on" : "off"
          remarks.append(
            "pinion has the list \(known.preferredName.quoted), and it stays \(state).")
          continue
        }
        let name = names.takeName(like: list.preferredName)
        add(kind, name, format.write(list), shownAs: list.isEnabled ? name : "\(name) (off)")
      }
    }
  }

  private mutating func addBlockingKeys(of imported: BlockingSettings) {
    let own = present.blocking
    var joined = own
    func join<Item: Hashable>(_ path: WritableKeyPath<BlockingSettings, [Item]>) -> [String] {
      let new = imported[keyPath: path].without(own[keyPath: path])
      joined[keyPath: path] += new
      return new.map { "\($0)" }
    }
    let additions = [
      "rules": join(\.sources.rules), "addresses": join(\.addresses), "services": join(\.services),
      "safe_search": join(\.safeSearch),
    ]
    for key in KeyTable().editableBlockingKeys {
      let editKey = Edit.Key(.blocking, key.name)
      if let names = additions[key.name] {
        if !names.isEmpty {
          steps.append(Step(key: editKey, value: key.write(joined), names: names))
        }
        continue
      }
      let usual = key.write(BlockingSettings())
      let wanted = key.write(imported)
      guard wanted != usual, wanted != key.write(own) else { continue }
      if key.write(own) == usual {
        let shown = wanted.boolean.map { $0 ? "on" : "off" } ?? wanted.string ?? wanted.text
        steps.append(Step(key: editKey, value: wanted, names: [shown]))
      } else {
        omitAsTaken("the setting blocking.\(key.name)")
      }
    }
  }

  /// Returns how to match each device that is left out.
  private mutating func addDevices(_ devices: [DeviceSettings]) -> [DeviceLabel: [ClientMatcher]] {
    let format = KeyTable().device
    let known = Set(present.devices)
    let taken = Set(present.devices.flatMap { $0.match + [.named($0.name)] })
    var absent: [DeviceLabel: [ClientMatcher]] = [:]
    for device in devices where !known.contains(device) {
      let name = device.name.description
      guard taken.isDisjoint(with: device.match + [.named(device.name)]) else {
        absent[device.name] = device.match
        omissions.append(
          "the device name \(name.quoted): pinion has a device with that name or address, which "
            + "stays as it is. Imported groups go by its address instead.")
        continue
      }
      add(.devices, name, format.write(device))
    }
    return absent
  }

  private mutating func addGroups(
    _ groups: [GroupSettings], without absentDevices: [DeviceLabel: [ClientMatcher]]
  ) {
    let format = KeyTable().group
    let known = Dictionary(present.groups.map { ($0.name, $0) }) { first, _ in first }
    for var group in groups {
      group.clients = group.clients.flatMap { client -> [ClientMatcher] in
        guard case .named(let name) = client else { return [client] }
        return absentDevices[name] ?? [client]
      }
      let value = format.write(group)
      guard let namesake = known[group.name] else {
        add(.groups, group.name, value)
        continue
      }
      guard format.write(namesake) != value else { continue }
      takenGroups.insert(group.name)
      omitAsTaken(Self.subject(Edit.Key(.groups, group.name)))
    }
  }

  private mutating func remarkOnGroups(in result: Settings) {
    let known = Set(present.groups.map(\.name))
    let added = result.groups.filter { !known.contains($0.name) }
    let replacing = added.filter { $0.replacesRules(of: present.blocking) }.map(\.name.quoted)
    if !replacing.isEmpty {
      remarks.append(
        "The devices in \(replacing.shortList) get their group's lists, rules, blocked apps or safe "
          + "search instead of those that pinion gives them now.")
    }
    if !added.isEmpty, present.groups.contains(where: { !$0.isAdditive }) {
      remarks.append(
        "pinion's own groups come first, so a device that is in one keeps its rules. Of the "
          + "imported groups, it gets only those that add to other rules.")
    }
  }

  private mutating func addRecords(of imported: Settings) {
    let known = Dictionary(present.entries(of: .records).map { ($0.key, $0.value) }) { $1 }
    for entry in imported.entries(of: .records) where known[entry.key] != entry.value {
      if known[entry.key] == nil {
        add(.records, entry.key.name, entry.value)
      } else {
        omitAsTaken(Self.subject(entry.key))
      }
    }
  }

  private mutating func omitFileKeys(of imported: Settings) {
    let usual = Settings().fileKeys
    let own = present.fileKeys
    for member in imported.fileKeys.members ?? []
    where member.value != usual[member.key] && member.value != own[member.key] {
      let title = Self.fileKeyTitles[member.key] ?? "a setting"
      omissions.append("\(title) (\(member.key)): this cannot be set here. \(Self.fileAdvice)")
    }
  }

  /// Leaves out, whole, each entry that the checks of any edit refuse. Returns the settings that the
  /// others make.
  private mutating func dropMisfits(at time: Timestamp) throws(Failure) -> Settings {
    // An edit that is left out for now is kept for when it fits again, so it is not overwritten.
    for step in steps where basis.misfits[step.key] != nil { omitAsTaken(Self.subject(step.key)) }
    let resting = basis.misfits
    steps.removeAll { resting[$0.key] != nil }

    let all = edits(at: time, origin: "")
    try Edit.checkLimits(of: all)
    let trial = EditedSettings(file: basis.file, edits: all)
    for step in steps {
      guard let cause = trial.misfits[step.key] else { continue }
      omissions.append("\(Self.subject(step.key)): \(cause)")
    }
    steps.removeAll { trial.misfits[$0.key] != nil }
    return trial.settings
  }

  private static func subject(_ key: Edit.Key) -> String {
    let name = key.name.quoted
    return switch key.kind {
    case .lists: "the list \(name)"
    case .allowlists: "the allowlist \(name)"
    case .devices: "the device \(name)"
    case .groups: "the group \(name), with all that it blocks and allows for its devices"
    case .records: "the local name \(name)"
    case .upstreams: "the upstream \(name)"
    case .blocking: "the setting blocking.\(key.name)"
    }
  }
}

extension Settings {
  /// The keys that no edit can set, without the state folder, which no importer chooses.
  fileprivate var fileKeys: JSON {
    let usual = Settings()
    var rest = self
    rest.stateFolder = usual.stateFolder
    rest.upstreams = usual.upstreams
    rest.blocking = usual.blocking
    rest.devices = []
    rest.groups = []
    rest.records = []
    return rest.json
  }
}

extension GroupSettings {
  /// Whether its clients lose any of the general rules.
  fileprivate func replacesRules(of general: BlockingSettings) -> Bool {
    func lacks<Item: Hashable>(_ items: [Item], in own: [Item]?) -> Bool {
      own.map { !items.without($0).isEmpty } ?? false
    }
    let sources = general.sources
    let losses = [
      lacks(sources.lists.filter(\.isEnabled).map(\.source), in: lists?.map(\.source)),
      lacks(sources.allowlists.filter(\.isEnabled).map(\.source), in: allowlists?.map(\.source)),
      lacks(sources.rules, in: rules), lacks(general.services, in: services),
      lacks(general.safeSearch, in: safeSearch),
    ]
    return !isAdditive && losses.contains(true)
  }
}

extension Array where Element: Hashable {
  /// Its elements that the other lacks, each once.
  func without(_ other: [Element]) -> [Element] {
    var seen = Set(other)
    return filter { seen.insert($0).inserted }
  }

  /// The first few, for a sentence.
  var shortList: String {
    let shown = prefix(5).map { "\($0)" }.joined(separator: ", ")
    return count > 5 ? "\(shown) and \(count - 5) more" : shown
  }
}
