import Filtering
import Platform
import Primitives
import Settings

/// One list, however many groups use it.
struct PlannedList: Equatable, Sendable {
  enum Origin: Equatable {
    /// Inline rules, or a list in the binary.
    case text([UInt8])
    case file(String)
    case subscription(WebAddress)
  }

  var name: String
  let origin: Origin
  let options: ListSource
  /// The same for the same source read in the same way. It names the list's state files.
  let key: String

  init(_ options: ListSource, origin: Origin) {
    let source =
      switch origin {
      case .text(let bytes): String(decoding: bytes, as: UTF8.self)
      case .file(let path): path
      case .subscription(let url): url.description
      }
    let user = options.user.map { " \($0)" } ?? ""
    let identity = Array((CompilerProcess.arguments(for: options).joined() + source + user).utf8)
    key = SeededHash(seed: 0)(identity.span).padded(to: 16, radix: 16)
    name = options.name(at: origin)
    self.origin = origin
    self.options = options
  }

  var url: WebAddress? { if case .subscription(let url) = origin { url } else { nil } }
  var path: String? { if case .file(let path) = origin { path } else { nil } }

  /// A URL's query string may hold a key.
  var shownSource: String {
    url.map { String($0.description.prefix { $0 != "?" }).withoutDoubtfulLogin } ?? options.source
  }
}

/// The distinct lists of a configuration, and who uses which.
struct ListPlan: Equatable, Sendable {
  let settings: ListSettings
  private(set) var lists: [PlannedList] = []
  /// The lists that nobody uses, because they are disabled wherever they are named.
  private(set) var disabled: [PlannedList] = []
  private(set) var selections: [ListSelection] = []
  /// Indices into `lists`, so that a source that many groups name is read and hashed once.
  private var numbersBySource: [ListSource: Int] = [:]
  private var numbersByKey: [String: Int] = [:]
  private var names: Set<String> = []

  init(_ settings: ListSettings) throws(Failure) {
    self.settings = settings
    var usual = ListSelection(
      lists: try add(settings.sources.lists), allowlists: try add(settings.sources.allowlists),
      rules: try add(rules: settings.sources.rules, named: "rules"))
    usual.addresses = try add(
      rules: settings.addresses.map { "||\($0.listedText)^" }, named: "addresses")
    usual.services = try add(services: settings.services, named: "services")
    usual.serviceNames = settings.services
    usual.safeSearch = settings.safeSearch
    selections = [usual]
    for group in settings.groups {
      var selection = group.isAdditive ? ListSelection() : usual
      selection.group = group
      if let lists = group.lists { selection.lists = try add(lists) }
      if let allowlists = group.allowlists { selection.allowlists = try add(allowlists) }
      if let rules = group.rules {
        selection.rules = try add(rules: rules, named: "rules:\(group.name)")
      }
      if let services = group.services {
        selection.services = try add(services: services, named: "services:\(group.name)")
      }
      selection.serviceNames = group.services ?? selection.serviceNames
      selection.safeSearch = group.safeSearch ?? selection.safeSearch
      selections.append(selection)
    }
  }

  private mutating func add(_ sources: [ListSource]) throws(Failure) -> [Int] {
    var numbers: [Int] = []
    for source in sources {
      guard source.isEnabled else {
        try addDisabled(source)
        continue
      }
      let number =
        if let known = numbersBySource[source] { known } else {
          try add(PlannedList(source, origin: source.origin()))
        }
      numbersBySource[source] = number
      numbers.append(number)
    }
    return numbers
  }

  private mutating func add(rules: [String], named name: String) throws(Failure) -> Int? {
    guard !rules.isEmpty else { return nil }
    let text = Array(rules.map(\.trimmed).joined(separator: "\n").utf8)
    return try add(PlannedList(ListSource(source: name, trusted: true), origin: .text(text)))
  }

  private mutating func add(services: [String], named name: String) throws(Failure) -> Int? {
    let domains = Service.all.filter { services.contains($0.name) }.flatMap(\.domains)
    return try add(rules: domains.map { "||\($0)^" }, named: name)
  }

  /// A disabled list holds on to its name, so that no other list's name changes.
  private mutating func addDisabled(_ source: ListSource) throws(Failure) {
    guard !disabled.contains(where: { $0.options == source }) else { return }
    var list = PlannedList(source, origin: try source.origin())
    guard numbersByKey[list.key] == nil, !disabled.contains(where: { $0.key == list.key }) else {
      return
    }
    try checkRoom()
    list.name = names.takeName(like: list.name)
    disabled.append(list)
  }

  private mutating func add(_ list: PlannedList) throws(Failure) -> Int {
    if let known = numbersByKey[list.key] { return known }
    var unique = list
    if let twin = disabled.firstIndex(where: { $0.key == list.key }) {
      names.remove(disabled.remove(at: twin).name)
    }
    try checkRoom()
    unique.name = names.takeName(like: list.name)
    numbersByKey[list.key] = lists.count
    lists.append(unique)
    return lists.count - 1
  }

  private func checkRoom() throws(Failure) {
    guard lists.count + disabled.count < ListLimits.sources else {
      throw .usage(
        "there are more than \(ListLimits.sources) different lists, counting each group's rules "
          + "as one. Join some")
    }
  }

}

extension ListSource {
  /// What it is called, unless another list has that name already.
  package var preferredName: String { name(at: (try? origin()) ?? .text([])) }

  fileprivate func name(at origin: PlannedList.Origin) -> String {
    let usual =
      switch origin {
      case .text: source
      case .file(let path): Files.name(of: path)
      case .subscription(let url): isURL ? url.fileName ?? url.host : source
      }
    return (name ?? usual).printable
  }
}

extension Set<String> {
  /// Names label metrics, so a second `hosts` becomes `hosts-2`.
  package mutating func takeName(like wanted: String) -> String {
    var name = wanted
    var number = 1
    while !insert(name).inserted {
      number += 1
      name = "\(wanted)-\(number)"
    }
    return name
  }
}

extension WebAddress {
  fileprivate var fileName: String? {
    path.prefix { $0 != "?" }.split(separator: "/").last.map(String.init)
  }
}
