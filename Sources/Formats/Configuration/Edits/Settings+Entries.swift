import DNSWire
import Lists
import Primitives
import Settings

/// One named part of the settings, in the form that an edit gives it. It holds no secret.
package struct SettingsEntry: Equatable, Sendable {
  package let key: Edit.Key
  package let value: JSON

  /// Changes whenever the value does, so that an editor can tell that someone else has been there.
  package var revision: String {
    SeededHash(seed: 0)(Array(value.text.utf8).span).padded(to: 16, radix: 16)
  }
}

extension Settings {
  package func entries(of kind: Edit.Kind) -> [SettingsEntry] {
    let table = KeyTable()
    func named(_ values: [JSON]) -> [(String, JSON)] {
      values.map {
        ($0["name"].string ?? "", .object(($0.members ?? []).filter { $0.key != "name" }))
      }
    }
    let shown = namingLists.withoutListSecrets
    let pairs: [(String, JSON)] =
      switch kind {
      case .lists: named(shown.blocking.sources.lists.map(table.list.write))
      case .allowlists: named(shown.blocking.sources.allowlists.map(table.list.write))
      case .devices: named(devices.map(table.device.write))
      case .groups: named(shown.groups.map(table.group.write))
      case .upstreams: upstreams.map { ($0.name, $0.entry) }
      case .records: recordEntries
      case .blocking: table.editableBlockingKeys.map { ($0.name, $0.write(blocking)) }
      }
    return pairs.map { SettingsEntry(key: Edit.Key(kind, $0), value: $1) }
  }

  /// As a configuration file, but without the parts of URLs that may be keys.
  package var yamlWithoutSecrets: String {
    var shown = withoutListSecrets
    for path in [\Settings.upstreams, \Settings.bootstrap] {
      for (index, upstream) in shown[keyPath: path].enumerated() {
        let url = upstream.url.withoutSecrets
        shown[keyPath: path][index].url = url
        if upstream.name == upstream.url.host { shown[keyPath: path][index].name = url.host }
      }
    }
    if let source = pinUpdates?.source { shown.pinUpdates?.source = source.withoutQuery }
    return shown.yaml
  }

  /// Gives each list the name that it has in metrics. Removing `hosts` then does not rename `hosts-2`.
  var namingLists: Settings {
    var named = self
    var taken: Set<String> = []
    for path in [\Settings.blocking.sources.lists, \Settings.blocking.sources.allowlists] {
      for (index, list) in self[keyPath: path].enumerated() {
        named[keyPath: path][index].name = taken.takeName(like: list.preferredName)
      }
    }
    return named
  }

  var allLists: [ListSource] {
    blocking.sources.lists + blocking.sources.allowlists
      + groups.flatMap { ($0.lists ?? []) + ($0.allowlists ?? []) }
  }

  private var withoutListSecrets: Settings {
    var shown = self
    shown.blocking.sources.lists = blocking.sources.lists.map(\.withoutSecrets)
    shown.blocking.sources.allowlists = blocking.sources.allowlists.map(\.withoutSecrets)
    for (index, group) in groups.enumerated() {
      shown.groups[index].lists = group.lists?.map(\.withoutSecrets)
      shown.groups[index].allowlists = group.allowlists?.map(\.withoutSecrets)
    }
    return shown
  }

  private var recordEntries: [(String, JSON)] {
    let byOwner = Dictionary(grouping: records, by: \.ownerText)
    return records.map(\.ownerText).withoutRepeats.map { owner in
      let lines = (byOwner[owner] ?? []).map { String($0.description.dropFirst(owner.count + 1)) }
      return (owner, ["records": lines])
    }
  }
}

extension KeyTable {
  /// Lists and allowlists are kinds of their own.
  var editableBlockingKeys: [Key<BlockingSettings>] {
    blockingKeys.filter { Edit.Kind(rawValue: $0.name) == nil }
  }
}

extension UpstreamSettings {
  /// The preset that it is in all but its name and its conditions.
  var preset: Preset? {
    guard let preset = Preset(serving: url) else { return nil }
    var unaltered = UpstreamSettings(preset)
    unaltered.name = name
    unaltered.when = when
    unaltered.otherwise = otherwise
    return unaltered == self ? preset : nil
  }

  /// A URL's path may hold an account's key, so only a preset without one is named.
  fileprivate var entry: JSON {
    let known = preset.flatMap { Preset(named: $0.name) == $0 ? $0.name : nil }
    let entry: JSON = [
      "url": known ?? url.maskedOrigin,
      "match_domains": matchDomains.isEmpty ? JSON.null : matchDomains.map(\.description).json,
      "when": when, "otherwise": otherwise?.rawValue,
    ]
    return entry.withoutNulls
  }
}
