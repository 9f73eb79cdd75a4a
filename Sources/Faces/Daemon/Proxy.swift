import Admin
import Configuration
import Curl
import DNSWire
import Lists
import PinUpdates
import Platform
import Primitives
import QueryLog
import Resolution
import Settings
import Upstreams

/// The running proxy. It lives on the control loop, which does everything but answer queries, and
/// gives the query loops their orders.
package final class Proxy {
  let source: SettingsSource
  let loop: EventLoop
  let manager: ServiceManager
  /// Nil if it cannot be written.
  let stateFolder: String?
  package let lists: ListManager
  let pins: PinUpdater
  let admin: AdminServer
  let files: FileWatcher?
  var setup: Setup
  var reloads = Reloads()
  var isStopping = false
  private(set) var workers: [LoopHandle<Worker>] = []
  package private(set) var policy: Policy
  private(set) var networkChanges = 0

  private let hostLookup = HostLookup()
  private let network: NetworkWatcher?
  private let loopMarker = UInt64.random(in: 0 ... .max)
  private var portal: Portal?
  private var sleep: SleepWatcher?
  private lazy var watchdog = Timer(on: loop) { [unowned self] in feedWatchdog() }
  private lazy var reminder = Timer(on: loop) { [unowned self] in logWarnings() }

  package var settings: Settings { setup.settings }

  /// Serves until a signal ends the process.
  package static func run(source: SettingsSource) throws(Failure) -> Never {
    Signals.catchEarly()
    ServerProcess.prepare()
    Environment.remove("SSLKEYLOGFILE")
    let manager = ServiceManager()
    let (proxy, ports) = try load(source, manager: manager)
    try proxy.start(on: ports)
    while true { proxy.loop.run() }
  }

  /// The ports open last, so that no client waits for the lists, unless only root can open them and
  /// root is not to touch the lists.
  private static func load(_ source: SettingsSource, manager: ServiceManager) throws(Failure)
    -> (Proxy, Ports)
  {
    let loop = try EventLoop()
    let files = optional("SIGHUP still reloads") { () throws(Failure) in try FileWatcher(on: loop) }
    files?.watch([source.path].compactMap { $0 })
    let settings = try source.load()
    Log.configure(level: settings.log.level, format: settings.log.format)
    let setup = try Setup(settings)
    var early: Ports?
    if Environment.isRoot, let account = try settings.user.map(Account.init), !account.isCurrent {
      early = try Ports(settings, passed: manager.sockets)
      account.provide(folder: settings.stateFolder)
      try account.become()
    }
    let proxy = try Proxy(setup, from: source, on: loop, manager: manager, files: files)
    if let early { return (proxy, early) }
    return (proxy, try Ports(settings, passed: manager.sockets))
  }

  private init(
    _ setup: Setup, from source: SettingsSource, on loop: EventLoop, manager: ServiceManager,
    files: FileWatcher?
  ) throws(Failure) {
    let settings = setup.settings
    let resolve = hostLookup.addresses
    self.setup = setup
    self.source = source
    self.loop = loop
    self.manager = manager
    self.files = files
    stateFolder = Self.optional("Nothing is kept across restarts; set state_dir") {
      () throws(Failure) in
      try Files.makeFolder(settings.stateFolder)
      _ = try File.temporary(in: settings.stateFolder)
      Replacement.removeLeftovers(in: settings.stateFolder)
      return settings.stateFolder
    }
    network = Self.optional("A dead connection is still replaced within 2 s") {
      () throws(Failure) in try NetworkWatcher(on: loop)
    }
    pins = PinUpdater(loop: loop, resolve: resolve)
    pins.configure(settings.pinUpdates, stateFolder: stateFolder)
    lists = try ListManager(
      ListSettings(settings, stateFolder: stateFolder), loop: loop, resolve: resolve)
    admin = try AdminServer(settings, stateFolder: stateFolder, loop: loop)
    policy = Policy(settings, filter: lists.filter, overrides: admin.overrides)
    self.setup.forwarding.apply(pins.bundle)
  }

  /// For a part that the proxy can do without.
  private static func optional<Part>(_ consequence: String, _ make: () throws(Failure) -> Part)
    -> Part?
  {
    do { return try make() } catch {
      Log.warning("\(error). \(consequence).")
      return nil
    }
  }

  private func start(on ports: Ports) throws(Failure) {
    // First, because clients may take every descriptor as soon as a loop runs.
    try listenForEvents()
    let orders = makeOrders()
    let pins = LoopHandle(pins, on: loop)
    let snapshot = stateFolder.map { CacheFile(in: $0, for: settings) }
    for sockets in ports.shares {
      let post = Worker.Post(sockets: sockets, loopCount: settings.threads, feed: admin.makeFeed())
      {
        pins.post { $0.refreshSoon() }
      }
      workers.append(try Worker.start(post, orders, restoring: snapshot))
    }
    snapshot?.remove()
    hostLookup.use(workers[0])
    admin.proxy = self
    try admin.listen(on: ports.admin)
    try Log.writeInBackground()
    logWarnings()
    let upstreams = settings.upstreams.map(\.name).joined(separator: ", ")
    Log.info(
      "pinion \(pinionVersion) is listening on \(ports.summary), and forwards to \(upstreams)")
    manager.notify("READY=1")
    feedWatchdog()
    self.pins.start()
    lists.start()
    ServerProcess.trimMemory()
  }

  private func listenForEvents() throws(Failure) {
    lists.onChange = { [unowned self] _ in if !reloads.isCommitting { publish() } }
    pins.onChange = { [unowned self] in
      setup.forwarding.apply(pins.bundle)
      publish()
    }
    files?.onChange = { [unowned self] in reloadChangedFiles() }
    watchFiles()
    network?.onChange = { [unowned self] before in
      let hasMoved = before.uplinks != network?.state.uplinks
      if before.onLink != network?.state.onLink { publish() }
      if hasMoved { return resetConnections(because: "the network has changed") }
      retryAffectedUpstreams()
    }
    sleep = try SleepWatcher(on: loop) { [unowned self] slept in
      // A clock that has been set may be what certificates were waiting for.
      guard let slept else { return retryAffectedUpstreams() }
      resetConnections(because: "resumed after \(Interval.seconds(slept.wholeSeconds)) of sleep")
    }
    try Signals.deliver(on: loop) { [unowned self] in $0 == .stop ? stop() : reload() }
  }

  /// Puts the present settings, lists and overrides in force on every loop.
  func publish(completion: @escaping () -> Void = {}) {
    let orders = makeOrders()
    askWorkers({ $0.follow(orders) }, completion: { _ in completion() })
  }

  package func apply(_ overrides: Overrides) {
    policy = Policy(settings, filter: lists.filter, overrides: overrides)
    publish()
  }

  /// Sends the default route's names to these resolvers in clear text. None closes the portal.
  package func setPortal(resolvers: [Endpoint], until: Instant) {
    portal = resolvers.isEmpty ? nil : Portal(resolvers: resolvers, until: until)
    publish()
  }

  /// Runs `question` on every loop, and gathers the answers.
  func askWorkers<Answer: Sendable>(
    _ question: @escaping @Sendable (Worker) -> Answer, completion: @escaping ([Answer]) -> Void
  ) {
    var answers: [Answer] = []
    for worker in workers {
      worker.ask(from: loop, question) { [count = workers.count] in
        answers.append($0)
        if answers.count == count { completion(answers) }
      }
    }
  }

  func watchFiles() {
    files?.watch(
      [source.path].compactMap { $0 } + setup.paths + lists.localPaths + pins.localPaths
        + admin.localPaths)
  }

  /// Again each day, since pins and certificates near their end while the process runs.
  func logWarnings() {
    for warning in setup.warnings(at: Clock.wall) { Log.warning(warning) }
    reminder.arm(after: .days(1))
  }

  private func makeOrders() -> Worker.Orders {
    let overrides = policy.overrides
    policy = Policy(
      settings, filter: lists.filter, overrides: overrides, onLink: network?.state.onLink ?? [],
      portal: portal,
      loopMarker: loopMarker)

    var forwarding = setup.forwarding
    forwarding.upstreams += (portal?.upstreams ?? []).map { UpstreamPlan($0, trust: nil) }
    return Worker.Orders(policy: policy, forwarding: forwarding, dot: setup.dot, doh: setup.doh)
  }

  private func resetConnections(because cause: String) {
    networkChanges += 1
    Log.info("\(cause), so connections to upstreams are replaced", limitedBy: "network")
    for worker in workers { worker.post { $0.resetConnections(isEverywhere: true) } }
  }

  private func retryAffectedUpstreams() {
    for worker in workers { worker.post { $0.resetConnections(isEverywhere: false) } }
  }

  /// Only while every query loop answers, so that systemd restarts a process that is stuck.
  private func feedWatchdog() {
    guard let period = manager.watchdog else { return }
    askWorkers({ _ in }) { [unowned self] _ in
      manager.notify("WATCHDOG=1")
      watchdog.arm(after: period / 3)
    }
  }
}
