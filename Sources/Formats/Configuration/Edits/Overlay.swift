import DNSWire
import Lists
import Primitives
import Settings

/// Turns edits into changes of a file's settings. Every edit passes through here, whether it comes from
/// a request, a backup or the state folder, so this is where the API's limits are kept: it cannot change
/// how upstreams are verified, or reach the host's files.
struct Overlay {
  typealias Change = (inout Settings) -> Void

  /// The file's settings, with a name for every list.
  let base: Settings
  /// It opens no file.
  private let table = KeyTable()

  init(on file: Settings) { base = file.namingLists }

  func applying(_ changes: [Change]) throws(Failure) -> Settings {
    var settings = base
    for change in changes { change(&settings) }
    do { try settings.validate() } catch {
      let field = error.keys.first?.last.flatMap { Int($0) == nil ? $0 : nil }
      throw .usage(field.map { "\($0): \(error.message)" } ?? error.message)
    }
    return settings
  }

  func change(for edit: Edit) throws(Failure) -> Change {
    let key = edit.key
    switch key.kind {
    case .lists, .allowlists:
      let list = try read(edit, as: table.list).map(admit)
      let path =
        key.kind == .lists
        ? \Settings.blocking.sources.lists : \Settings.blocking.sources.allowlists
      return { $0[keyPath: path].replace(with: list) { $0.name == key.name } }
    case .devices:
      let device = try read(edit, as: table.device)
      return { $0.devices.replace(with: device) { $0.name == DeviceLabel(key.name) } }
    case .groups:
      var group = try read(edit, as: table.group)
      let (lists, allowlists) = (group?.lists, group?.allowlists)
      group?.lists = try lists?.map(admit)
      group?.allowlists = try allowlists?.map(admit)
      return { [group] in $0.groups.replace(with: group) { $0.name == key.name } }
    case .upstreams:
      let upstream = try read(edit, as: table.upstream).map(admit)
      return { $0.upstreams.replace(with: upstream) { $0.name == key.name } }
    case .records:
      let records = try edit.value.map { value throws(Failure) in
        try self.records(of: key.name, in: value)
      }
      return { settings in
        let place =
          settings.records.firstIndex { $0.ownerText == key.name } ?? settings.records.count
        settings.records.removeAll { $0.ownerText == key.name }
        settings.records.insert(contentsOf: records ?? [], at: place)
      }
    case .blocking: return try change(ofBlockingKey: key.name, to: edit.value)
    }
  }

  private func read<Value>(_ edit: Edit, as format: Format<Value>) throws(Failure) -> Value? {
    guard let value = edit.value else { return nil }
    guard let members = value.members else { throw .usage("the entry must be a JSON object.") }
    guard value["name"] == .null || value["name"].string == edit.key.name else {
      throw .usage("name: an entry's name is the last part of its path. Leave it out of the body.")
    }
    return try format.read(
      Node(
        .object([JSON.Member("name", .string(edit.key.name))] + members.filter { $0.key != "name" })
      ))
  }

  private func records(of owner: String, in value: JSON) throws(Failure) -> [LocalRecord] {
    guard Name(owner) != nil else {
      throw .usage(
        "name: \(owner.quoted) is not a domain name. Write one like nas.home.arpa, in ASCII.")
    }
    let record = Format<LocalRecord>.scalar("a record, such as \"A 192.168.1.5\"") {
      text throws(Failure) in
      try LocalRecord(parsing: "\(owner) \(text)")
    }
    let list = record.list(atMost: ListLimits.details).then { records, node throws(Failure) in
      if records.isEmpty {
        throw node.failure("there is no record. Give one, such as \"A 192.168.1.5\".")
      }
    }
    let key = Key<[LocalRecord]>("records", \.self, list, "", isRequired: true)
    return try Format.mapping([], [key]).read(Node(value))
  }

  private func change(ofBlockingKey name: String, to value: JSON?) throws(Failure) -> Change {
    let keys = table.editableBlockingKeys
    guard let key = keys.first(where: { $0.name == name }), let value else {
      let hint = Edit.Kind(rawValue: name).map {
        " Edit them one by one, under settings/\($0.rawValue)."
      }
      throw .usage(
        "\(name.quoted) cannot be set here.\(hint ?? keys.map(\.name).suggestion(for: name) ?? "")")
    }
    var node = Node(value)
    node.path = name
    var read = BlockingSettings()
    try key.read(node, &read)
    return { [read] in key.copy(read, &$0.blocking) }
  }

  /// A list that the file has may be named again, or switched off, whatever it is. Any other must be
  /// a plain subscription, or part of the binary.
  private func admit(_ list: ListSource) throws(Failure) -> ListSource {
    let sources = base.blocking.sources
    let written =
      sources.lists + sources.allowlists
      + base.groups.flatMap { ($0.lists ?? []) + ($0.allowlists ?? []) }
    // Two of them may look the same without their secrets, and then the name tells them apart.
    for var known in written.filter({ $0.name == list.name }) + written {
      known.name = list.name
      known.isEnabled = list.isEnabled
      if table.list.write(known.withoutSecrets) == table.list.write(list) { return known }
    }
    let onlyInFile = "can only be given in the configuration file."
    guard !list.trusted else { throw .usage("trusted: a trusted list \(onlyInFile)") }
    guard !list.hasCredentials, list.passwordFile == nil else {
      throw .usage("source: a list with a password \(onlyInFile)")
    }
    let url: WebAddress?
    do { url = try list.url() } catch { throw error.within("source") }
    guard url != nil || list.isEmbedded else {
      throw .usage(
        "source: give a URL that starts with https://, or a name from the catalogue. A path \(onlyInFile)"
      )
    }
    guard url?.mayBeLinkLocal != true else {
      throw .usage("source: a list at a link-local address \(onlyInFile)")
    }
    var admitted = list
    admitted.isFromEdit = true
    return admitted
  }

  private func admit(_ upstream: UpstreamSettings) throws(Failure) -> UpstreamSettings {
    if upstream.transport.isEncrypted {
      guard let preset = upstream.preset else {
        throw .usage(
          "url: only an unaltered preset, such as quad9, can be added here. Put any other encrypted upstream in the configuration file."
        )
      }
      // A pin bundle finds its upstreams by name.
      guard base.pinUpdates == nil || upstream.name == preset.name else {
        throw .usage("name: with pin_updates, this upstream must be called \(preset.name).")
      }
      return upstream
    }
    let zones = Name.privateZones.compactMap { Name($0) }
    guard !upstream.matchDomains.isEmpty,
      upstream.matchDomains.allSatisfy({ domain in zones.contains(where: domain.name.isWithin) })
    else {
      throw .usage(
        "match_domains: a clear-text upstream can be added here only for local names, such as lan, home.arpa "
          + "or 168.192.in-addr.arpa. Put any other in the configuration file.")
    }
    return upstream
  }
}

extension Array {
  /// Puts an element in the place of the one that matches, or else at the end.
  fileprivate mutating func replace(with element: Element?, where matches: (Element) -> Bool) {
    let place = firstIndex(where: matches) ?? count
    removeAll(where: matches)
    if let element { insert(element, at: place) }
  }
}
