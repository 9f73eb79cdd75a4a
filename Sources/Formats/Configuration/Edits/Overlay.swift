import DNSWire
import Lists
import Primitives
import Settings

/// Turns edits into changes of a file's settings. Every edit passes through here, whether it comes from
/// a request, a backup or the state folder, so this is where the API's limits are kept: it cannot change
/// how upstreams are verified, or reach the host's files.
struct Overlay {
  typealias Change = (inout Patch) -> Void

  private static let maskAdvice =
    "the *** stands for a secret that is not shown, and not in a backup. Give it in full."

  private static let privateZones = Name.privateZones.compactMap { Name($0) }

  /// The file's settings, with a name for every list.
  let base: Settings
  /// It opens no file.
  private let table = KeyTable()

  /// The file's lists, by their source as it is shown.
  private let writtenLists: [String: [ListSource]]

  init(on file: Settings) {
    base = file.namingLists
    writtenLists = Dictionary(grouping: base.allLists, by: \.withoutSecrets.writtenSource)
  }

  func change(for edit: Edit) throws(Failure) -> Change {
    let key = edit.key
    switch key.kind {
    case .lists, .allowlists:
      let list = try read(edit, as: table.list).map(admit)
      if key.kind == .lists { return { $0.lists.set(key.name, to: list) } }
      return { $0.allowlists.set(key.name, to: list) }
    case .devices:
      let device = try read(edit, as: table.device)
      let name = DeviceLabel(key.name)
      return { $0.devices.set(name, to: device) }
    case .groups:
      var group = try read(edit, as: table.group)
      if let lists = group?.lists { group?.lists = try lists.map(admit) }
      if let lists = group?.allowlists { group?.allowlists = try lists.map(admit) }
      return { [group] in $0.groups.set(key.name, to: group) }
    case .upstreams:
      guard !edit.isMasked else { throw .usage("url: \(Self.maskAdvice)") }
      let upstream = try read(edit, as: table.upstream).map(admit)
      let name = upstreamName(for: key.name)
      return { $0.upstreams.set(name, to: upstream) }
    case .records:
      let isWildcard = key.name.hasPrefix("*.")
      guard let name = Name(key.name.dropFirst(isWildcard ? 2 : 0)) else {
        throw .usage(
          "name: \(key.name.quoted) is not a domain name. Write one like nas.home.arpa, in ASCII.")
      }
      let owner = RecordOwner(name: CompactName(name), isWildcard: isWildcard)
      let records =
        try edit.value.map { value throws(Failure) in
          try self.records(of: key.name, in: value)
        } ?? []
      return { $0.records.set(owner, to: records) }
    case .blocking: return try change(ofBlockingKey: key.name, to: edit.value)
    }
  }

  /// A stored edit may call one of the file's upstreams by a host that holds a NextDNS profile.
  private func upstreamName(for edited: String) -> String {
    guard edited != edited.withoutProfile, !base.upstreams.contains(where: { $0.name == edited })
    else { return edited }
    let masked = base.upstreams.first { $0.url.host == edited && $0.name.isMasked }
    return masked?.name ?? edited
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
    return { [read] patch in patch.blocking.append { key.copy(read, &$0) } }
  }

  /// A list that the file has may be named again, or switched off, whatever it is. Any other must be
  /// a plain subscription, or part of the binary.
  private func admit(_ list: ListSource) throws(Failure) -> ListSource {
    let written = writtenLists[list.writtenSource] ?? []
    // Two of them may look the same without their secrets, and then the name tells them apart.
    for var known in written.filter({ $0.name == list.name }) + written {
      known.name = list.name
      known.isEnabled = list.isEnabled
      if table.list.write(known.withoutSecrets) == table.list.write(list) { return known }
    }
    guard !list.writtenSource.isMasked else { throw .usage("source: \(Self.maskAdvice)") }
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
      // It would be reached directly, or by the general proxy, beside one that must not be.
      guard !base.upstreams.contains(where: { $0.proxy.choice?.url != nil }) else {
        throw .usage(
          "url: an upstream in the configuration file has a proxy of its own, so add this one there too."
        )
      }
      // A pin bundle finds its upstreams by name.
      guard base.pinUpdates == nil || upstream.name == preset.name else {
        throw .usage("name: with pin_updates, this upstream must be called \(preset.name).")
      }
      return upstream
    }
    guard !upstream.matchDomains.isEmpty, upstream.matchDomains.allSatisfy(Self.isLocal) else {
      throw .usage(
        "match_domains: a clear-text upstream can be added here only for local names, such as lan, home.arpa "
          + "or 168.192.in-addr.arpa. Put any other in the configuration file.")
    }
    return upstream
  }

  /// Whether an edit may send a domain to a clear-text upstream.
  static func isLocal(_ domain: CompactName) -> Bool {
    privateZones.contains(where: domain.name.isWithin)
  }
}
