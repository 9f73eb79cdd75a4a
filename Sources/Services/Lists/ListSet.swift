import DNSWire
import Downloads
import Filtering
import Primitives
import Settings

/// The lists of one configuration, loaded, and the filter that they make. Every call may block.
package struct ListSet: Sendable {
  private(set) var plan: ListPlan
  /// By key.
  var loaded: [String: LoadedList]
  package private(set) var filter: Filter
  /// What `filter` was made from.
  private var inForce: [CompiledList?]

  /// For commands. It opens no socket, and reads the state folder without writing to it.
  package init(inspecting settings: ListSettings) throws(Failure) {
    let store = ListStore(stateFolder: settings.stateFolder, isWritable: false)
    try self.init(settings, loader: ListLoader(store: store, isUrgent: true))
  }

  init(_ settings: ListSettings, loader: ListLoader, after previous: ListSet? = nil) throws(Failure)
  {
    plan = try ListPlan(settings)
    loaded = [:]
    for list in plan.lists {
      loaded[list.key] = try loader.load(list, previous: previous?.loaded[list.key])
    }
    filter = previous?.filter ?? .empty
    inForce = previous?.inForce ?? []
    if previous?.plan != plan || !isFilterCurrent { self = try rebuilt() }
  }

  var isFilterCurrent: Bool {
    plan.lists.map { loaded[$0.key]?.compiled }.elementsEqual(inForce, by: ===)
  }

  func isInForce(_ list: PlannedList) -> Bool {
    inForce.contains { $0 === loaded[list.key]?.compiled }
  }

  func rebuilt() throws(Failure) -> ListSet {
    var next = self
    next.inForce = plan.lists.map { loaded[$0.key]?.compiled }
    let nothing = try CompiledList(text: MemoryStore(), options: ListSource(source: ""))
    let lists = zip(plan.lists, next.inForce).map { ($0.name, $1 ?? nothing) }
    let concealed = lists.indices.filter { !plan.lists[$0].showsText(of: lists[$0].1) }
    next.filter = try Filter(lists: lists, selections: plan.selections, concealing: Set(concealed))
    return next
  }

  /// In the order of `filter.listNames`.
  package var statuses: [ListStatus] {
    zip(plan.lists, inForce).map { $0.status(of: loaded[$0.key] ?? LoadedList(), inForce: $1) }
  }

  /// The lists that are configured and not in `filter`.
  package var disabledStatuses: [ListStatus] {
    plan.disabled.map { $0.status(of: LoadedList(), inForce: nil) }
  }

  /// Where rules that matched `name` stand in their lists, for those whose text can be read again.
  /// The rules of services stand in no text that a user could look at.
  package func origins(of matches: [RuleMatch], for name: Name) -> [RuleMatch: RuleOrigin] {
    let store = ListStore(stateFolder: plan.settings.stateFolder, isWritable: false)
    var origins: [RuleMatch: RuleOrigin] = [:]
    for (number, wanted) in Dictionary(grouping: matches, by: \.list)
    where number < plan.lists.count && !filter.groups.serviceLists.contains(number) {
      let list = plan.lists[number]
      guard let text = ListLoader(store: store, isUrgent: true).text(of: list),
        let found = try? filter.origins(of: wanted, for: name, in: text, options: list.options)
      else { continue }
      origins.merge(found) { first, _ in first }
    }
    return origins
  }

  /// Downloads every subscription into the state folder, for when no proxy is running.
  package static func update(
    _ settings: ListSettings, resolve: @escaping Download.Resolve,
    progress: @escaping (ListStatus) -> Void
  ) throws(Failure) -> [ListStatus] {
    let store = ListStore(stateFolder: settings.stateFolder, isWritable: true)
    let loader = ListLoader(store: store, isUrgent: true)
    let subscriptions = try ListPlan(settings).lists.filter { $0.url != nil }
    if !subscriptions.isEmpty { try store.requireWriting() }
    return try subscriptions.map { list throws(Failure) in
      let stored = try loader.load(list, previous: nil)
      var status = list.status(of: stored, inForce: stored.compiled)
      status.isUpdating = true
      progress(status)
      let fresh = loader.update(list, current: stored, through: settings.proxy, resolve: resolve) {
        status.received = $0
        progress(status)
      }
      status = list.status(of: fresh, inForce: fresh.compiled)
      progress(status)
      return status
    }
  }
}

extension PlannedList {
  func status(of loaded: LoadedList, inForce compiled: CompiledList?) -> ListStatus {
    var status = ListStatus(name: name, source: shownSource)
    status.isEnabled = options.isEnabled
    status.isSubscription = url != nil
    status.updated = loaded.updated
    status.lastError = loaded.lastError
    guard let compiled else { return status }
    status.isLoaded = true
    status.format = compiled.format
    status.rules = compiled.rules
    status.skipped = compiled.skipped
    status.examples = showsText(of: compiled) ? compiled.examples : []
    return status
  }

  /// Whether its lines may be shown. Otherwise an edit could be used to read any page that this host
  /// can reach. Almost any line is a valid pattern, so only names prove a download to be a list.
  fileprivate func showsText(of compiled: CompiledList) -> Bool {
    guard options.isFromEdit, url != nil else { return true }
    let names = compiled.rules - compiled.patternCount
    return options.format != .regex && (compiled.skipped + compiled.patternCount) * 10 <= names
  }
}
