import Configuration
import DNSWire
import Lists
import PinUpdates
import Platform
import Primitives
import QueryLog
import Resolution
import Settings
import SharedState

/// Owns the `State`, and everything that feeds or keeps it. It lives on the control loop, so changes
/// happen one at a time, and all of them go through `apply`.
///
/// Slow work, such as compiling a list, comes before `apply` and on another thread, so that a pause
/// never waits for it.
package final class Controller {
  package let started = Clock.now
  package let loops: any QueryLoops
  package let lists: ListManager
  package let pins: PinUpdater
  package let queryLog: QueryLog
  package let neighbourhood: NeighbourhoodMonitor
  package let hostNetwork: HostNetworkMonitor
  package private(set) var state: State
  /// What the loops were given last.
  package private(set) var configuration: LoopConfiguration {
    didSet { queryLog.adopt(configuration.devices) }
  }
  package private(set) var networkChanges = 0
  package private(set) var isStopping = false
  package private(set) lazy var clientNames = ClientNames(for: self)
  package private(set) lazy var password = PasswordStore(in: stateFolder, loop: loop)
  package let requests: RequestStore
  /// Nil unless `shared_state` is set.
  package private(set) var replication: Replication? {
    didSet { requests.replication = replication }
  }
  weak var reloader: Reloader?
  let loop: EventLoop
  package let stateFolder: StateFolder
  let ruleStore: RuleStore
  private var editGuard: OverwriteGuard
  private let resolve: @Sendable (String) -> [IPAddress]
  private lazy var recovery = RetryTimer(on: loop) { [unowned self] in recover() }
  private lazy var expiry = Timer(on: loop) { [unowned self] in note(.expire) }
  private lazy var reminder = Timer(on: loop) { [unowned self] in logWarnings() }

  /// Blocks until the lists and whatever else the last run left have been read. `resolve` finds the
  /// hosts of lists and pin bundles, and is not used before `start`.
  package init(
    _ loaded: LoadedSettings, stateFolder: StateFolder, network: NetworkState,
    loops: any QueryLoops,
    on loop: EventLoop, resolve: @escaping @Sendable (String) -> [IPAddress]
  ) throws(Failure) {
    let settings = loaded.settings
    self.loops = loops
    self.loop = loop
    self.stateFolder = stateFolder
    self.resolve = resolve
    editGuard = OverwriteGuard(
      of: "edits", at: EditFile.path(in: stateFolder.path), in: stateFolder)
    pins = PinUpdater(stateFolder: stateFolder.path, loop: loop, resolve: resolve)
    pins.configure(settings.pinUpdates, proxy: settings.proxy.server)
    lists = try ListManager(
      ListSettings(settings), loop: loop, resolve: resolve)
    let admin = try AdminCredentials(settings)
    queryLog = try QueryLog(settings.queryLog, stateFolder: stateFolder.path)
    queryLog.keepRecentBlocks(settings.offersSelfService)
    requests = RequestStore(in: stateFolder, loop: loop)
    ruleStore = RuleStore(in: stateFolder, loop: loop)
    neighbourhood = NeighbourhoodMonitor(settings, on: loop)
    hostNetwork = HostNetworkMonitor(in: stateFolder, on: loop)
    state = State(
      loaded, admin: admin, filter: lists.filter, pinBundle: pins.bundle, network: network,
      rules: ruleStore.load(), neighbourhood: neighbourhood.current,
      hostNetwork: hostNetwork.adopt(settings), loopMarker: .random(in: 0 ... .max))
    configuration = LoopConfiguration(state)
    queryLog.adopt(configuration.devices)
    hostNetwork.onChange = { [unowned self] in note(.hostNetwork($0)) }
    lists.onChange = { [unowned self] in note(.filter($0)) }
    pins.onChange = { [unowned self] in note(.pinBundle(pins.bundle)) }
    if loaded.store != nil { try restoreSharedState() }
  }

  /// Begins the downloads and the timers, once the loops run.
  package func start() {
    scheduleExpiry()
    if needsRecovery { recovery.failed() }
    if stateFolder.failure == nil { logMissingToken() }
    neighbourhood.start(for: self)
    pins.start()
    lists.start()
    followSharingSettings()
  }

  package func stop() {
    isStopping = true
    lists.stop()
    replication?.synchronizer?.sayGoodbye()
  }

  /// Writes what is still unsaved, just before the process ends.
  package func close() {
    try? stateFolder.claim()
    ruleStore.flush()
    requests.flush()
    replication?.writer.flush()
    hostNetwork.flush()
    pins.flush()
    queryLog.close()
  }

  /// Validates a change, commits it, publishes it to the loops and saves it. If this throws, nothing
  /// has changed. `completion` runs once every loop has the change and it is on disk, or else gets
  /// the reason why it is only in force.
  /// `edits` are the shared records of the edits that it brings, if they were made here.
  package func apply(
    _ change: State.Change, sharing edits: [SharedRecord.Content] = [],
    completion: @escaping (_ notSaved: Failure?) -> Void
  ) throws(Failure) {
    // The change may be the first that needs to know devices.
    neighbourhood.catchUp()
    let previous = state
    state = try previous.applying(change, at: Clock.now)
    if case .reload = change {
      // New conditions may need facts that nothing has read yet.
      state = try state.applying(.hostNetwork(hostNetwork.adopt(state.settings)), at: Clock.now)
    }
    if case .neighbourhood = change { return publishDevices(completion: completion) }
    configuration = LoopConfiguration(state, after: configuration)
    log(change, after: previous)
    scheduleExpiry()
    if needsRecovery { recovery.failed() }
    if case .expire = change { replication?.removeEnded(in: previous) }
    // The change may hold a filter, which must not live on in the closure.
    let isSaved = change.isSaved
    let completion =
      replication?.record(
        edits + change.shared(from: previous, to: state, at: Clock.now), completion: completion)
      ?? completion
    loops.publish(configuration) { [self] in
      if isSaved { ruleStore.save(state.rules, completion: completion) } else { completion(nil) }
    }
    clientNames.adopt(configuration.policy)
  }

  /// Applies a change that reports a fact, and so is never refused.
  package func note(_ change: State.Change) { try? apply(change) { _ in } }

  /// Replaces every connection to an upstream, after a change of network or a resume from sleep.
  package func resetConnections(because cause: String) {
    networkChanges += 1
    Log.info("\(cause), so connections to upstreams are replaced", limitedBy: "network")
    loops.resetConnections(isEverywhere: true)
  }

  /// Says what happens to a question. Finding a rule's line means reading its list again, which
  /// gets a thread.
  package func explain(
    _ question: Question, from client: ClientIdentity,
    completion: @escaping (ExplanationReport) -> Void
  ) {
    loops.explain(question, from: client, assumingSelfService: false) { [self] explanation in
      loop.offload(
        { [lists = lists.lists] in ExplanationReport(explanation, lists: lists) },
        completion: completion)
    }
  }

  /// Starts, changes or ends sharing, as the settings in force say.
  func followSharingSettings() {
    guard let plan = state.loaded.store else {
      replication?.disconnect()
      replication = nil
      return
    }
    if replication == nil { replication = Replication(for: self) }
    replication?.connect(to: plan, resolve: resolve)
  }

  /// Puts the saved shared rules and pauses in force before the first query.
  private func restoreSharedState() throws(Failure) {
    let restored = Replication(for: self)
    replication = restored
    state = try state.applying(restored.everything, at: Clock.now)
    configuration = LoopConfiguration(state, after: configuration)
  }

  /// Why the edits in force are not those of the state folder, or cannot be saved there.
  func editRefusal() -> Failure? { state.edited.damage ?? editGuard.refusal() }

  /// Why the state folder may hold edits that this process has not read.
  func unreadEdits() -> Failure? {
    _ = editGuard.refusal()
    return state.edited.damage ?? editGuard.damage
  }

  /// Logs the warnings now and each day, since pins and certificates near their end as time passes.
  package func logWarnings() {
    for warning in state.warnings(at: Clock.wall) { Log.warning(warning) }
    reminder.arm(after: .days(1))
  }

  /// Neighbours come and go all day and a query may be waiting for one, so this skips all that a new
  /// policy would set off.
  private func publishDevices(completion: @escaping (Failure?) -> Void) {
    let devices = DeviceDirectory(configuration.policy, neighbourhood: state.neighbourhood)
    configuration.devices = devices
    loops.askResolvers({ $0.adopt(devices, at: Clock.now) }, completion: { _ in completion(nil) })
  }

  private func logMissingToken() {
    guard let failure = state.admin.tokenFailure else { return }
    Log.warning("the API and the dashboard are closed: \(failure)")
  }

  private var needsRecovery: Bool { stateFolder.failure != nil || state.admin.tokenFailure != nil }

  /// Tries again what a state folder that was full or read-only has kept from happening.
  private func recover() {
    try? stateFolder.claim()
    if state.admin.tokenFailure != nil, let admin = try? AdminCredentials(state.settings),
      admin.token != nil
    {
      note(.admin(admin))
    }
    if needsRecovery { recovery.failed() } else { recovery.succeeded() }
  }

  private func scheduleExpiry() {
    if let next = state.nextExpiry { expiry.arm(at: next) } else { expiry.cancel() }
  }

  private func logRoutes(after previous: State) {
    for (old, new) in zip(previous.upstreams, state.upstreams) where old.isInForce != new.isInForce
    {
      let label = "upstream \(new.name) is \(new.isInForce ? "" : "not ")in force"
      Log.info("\(label): \(new.conditionsReason ?? "")", limitedBy: label)
    }
  }

  private func log(_ change: State.Change, after previous: State) {
    switch change {
    case .pause(let pause):
      let length = Interval.seconds((pause.until - Clock.now + .milliseconds(500)).wholeSeconds)
      Log.info(
        "blocking is paused for \(pause.device == nil ? "everyone" : "one client"), for \(length)")
    case .resume where state.pauses.count < previous.pauses(at: Clock.now).count:
      Log.info("a pause of blocking was ended early")
    case .shared
    where Set(state.pauses.map(\.device)) != Set(previous.pauses(at: Clock.now).map(\.device)):
      Log.info("another replica has paused or resumed blocking")
    case .openPortal(let resolvers, let length):
      let names = resolvers.map(\.description).joined(separator: ", ")
      Log.warning("portal mode: for \(length), names go in clear text to \(names)")
    case .reload:
      Log.info("reloaded")
      if state.warnings(at: Clock.wall) != previous.warnings(at: Clock.wall) { logWarnings() }
    default: break
    }
    if case .hostNetwork = change { logRoutes(after: previous) }
    if previous.admin.token != nil { logMissingToken() }
    if previous.portal != nil, state.portal == nil {
      Log.info("portal mode has ended: names go to the configured upstreams again")
    }
  }
}
