import Admin
import Configuration
import Control
import PinUpdates
import Platform
import Primitives
import QueryLog
import Resolution
import Settings

/// The running process: it starts the threads, opens the ports, passes signals and the host's events
/// to the controller, and stops.
package final class Server {
  /// The times for draining, which leave room for saving within the five seconds of an exit.
  private static let queryDrainTimeout = Interval.seconds(3)
  private static let loopDrainTimeout = Interval.milliseconds(3500)

  private let loop: EventLoop
  private let manager: ServiceManager

  private let network: NetworkWatcher?
  private let workers: Workers
  private let controller: Controller
  private let reloader: Reloader
  private var ports: Ports?
  private var admin: AdminServer?
  private var sleep: SleepWatcher?
  private lazy var watchdog = Timer(on: loop) { [unowned self] in feedWatchdog() }

  /// Serves until a signal ends the process.
  package static func run(source: SettingsSource) throws(Failure) -> Never {
    Signals.catchEarly()
    ServerProcess.prepare()
    Environment.remove("SSLKEYLOGFILE")
    let manager = ServiceManager()
    let server = try start(source, manager: manager)
    while true { server.loop.run() }
  }

  /// The ports open last, so that no client waits for the lists, unless only root can open them and
  /// root is not to touch the lists.
  private static func start(_ source: SettingsSource, manager: ServiceManager) throws(Failure)
    -> Server
  {
    let loop = try EventLoop()
    let files = optional("SIGHUP still reloads") { () throws(Failure) in try FileWatcher(on: loop) }
    files?.watch([source.path].compactMap { $0 })
    let edited = try source.loadEdited()
    let settings = edited.settings
    Log.configure(level: settings.log.level, format: settings.log.format)
    let loaded = try LoadedSettings(edited)
    var early: Ports?
    if Environment.isRoot, let account = try settings.user.map(Account.init), !account.isCurrent {
      early = try Ports(settings, passed: manager.sockets)
      account.provide(folder: settings.stateFolder)
      try account.become(keepingPorts: early?.needsPrivilegeLater == true)
    }
    let server = try Server(loaded, from: source, on: loop, manager: manager, files: files)
    if let early {
      try server.start(on: early)
    } else {
      try server.start(on: Ports(settings, passed: manager.sockets))
    }
    return server
  }

  private init(
    _ loaded: LoadedSettings, from source: SettingsSource, on loop: EventLoop,
    manager: ServiceManager, files: FileWatcher?
  ) throws(Failure) {
    self.loop = loop
    self.manager = manager
    let stateFolder = try StateFolder(at: loaded.settings.stateFolder)
    network = Self.optional("A dead connection is still replaced within 2 s") {
      () throws(Failure) in try NetworkWatcher(on: loop)
    }
    workers = Workers(controlledFrom: loop)
    controller = try Controller(
      loaded, stateFolder: stateFolder, network: network?.state ?? NetworkState(), loops: workers,
      on: loop,
      resolve: workers.hostLookup.addresses)
    reloader = Reloader(for: controller, from: source, watching: files)
  }

  /// Makes a part that the process can do without.
  private static func optional<Part>(_ consequence: String, _ make: () throws(Failure) -> Part)
    -> Part?
  {
    do { return try make() } catch {
      Log.warning("\(error). \(consequence).")
      return nil
    }
  }

  private var cacheFile: CacheFile? {
    controller.stateFolder.failure == nil ? CacheFile(for: controller.state.settings) : nil
  }

  private func start(on ports: Ports) throws(Failure) {
    // First, because clients may take every descriptor as soon as a loop runs.
    try listenForEvents()
    let pins = LoopHandle(controller.pins, on: loop)
    self.ports = ports
    for index in 0..<ports.loopCount {
      let resources = Worker.Resources(
        listeners: ports.listeners(ofLoop: index), loopCount: ports.loopCount,
        feed: controller.queryLog.makeFeed(),
        onPinMismatch: { pins.post { $0.refreshSoon() } })
      workers.add(try Worker.start(resources, controller.configuration, restoring: cacheFile))
    }
    cacheFile?.remove()
    admin = AdminServer(controller: controller, reloader: reloader, on: loop)
    try admin?.listen(on: ports.admin)
    // An interface may have come while the lists were loading, before anything watched the network.
    followInterfaces()
    try Log.writeInBackground()
    controller.logWarnings()
    for problem in controller.absentAddresses { Log.warning(problem.message) }
    let upstreams = controller.state.settings.upstreams.map(\.name).joined(separator: ", ")
    Log.info(
      "pinion \(pinionVersion) is listening on \(ports.summary), and forwards to \(upstreams)")
    admin?.logHowToSignIn()
    manager.notify("READY=1")
    feedWatchdog()
    controller.start()
    ServerProcess.trimMemory()
    ServerProcess.releaseCodePages()
  }

  private func listenForEvents() throws(Failure) {
    reloader.onBegin = manager.notifyReloading
    reloader.onEnd = { [manager] in manager.notify("READY=1") }
    network?.onChange = { [unowned self] before, after in
      // First, or queries would be sent again to upstreams that were for the last network.
      controller.hostNetwork.followNetwork()
      followInterfaces()
      controller.neighbourhood.followNetwork()
      if before != after { controller.note(.network(after)) }
      guard before.uplinks != after.uplinks else {
        return workers.resetConnections(isEverywhere: false)
      }
      controller.resetConnections(because: "the network has changed")
    }
    sleep = try SleepWatcher(on: loop) { [unowned self] slept in
      if controller.state.rules.contains(where: { $0.expires != nil }) {
        controller.note(.clockSet)
      }
      controller.replication?.followClock()
      // A clock that has been set may be what certificates were waiting for.
      guard let slept else { return workers.resetConnections(isEverywhere: false) }
      controller.hostNetwork.followNetwork()
      controller.note(.resumed)
      controller.resetConnections(
        because: "resumed after \(Interval.seconds(slept.wholeSeconds)) of sleep")
    }
    try Signals.deliver(on: loop) { [unowned self] in $0 == .stop ? stop() : reloader.reload() }
  }

  /// Hands out the new sockets of link-local addresses whose interface has come.
  private func followInterfaces() {
    guard !controller.isStopping, ports?.followInterfaces() == true, let ports else { return }
    do { try admin?.listen(on: ports.admin) } catch { Log.warning("\(error)") }
    for (index, handle) in workers.handles.enumerated() {
      let listeners = ports.listeners(ofLoop: index)
      handle.post { [configuration = controller.configuration] worker in
        do { try worker.listen(on: listeners, configuration) } catch { Log.warning("\(error)") }
      }
    }
  }

  /// Feeds the watchdog only while every query loop answers, so that systemd restarts a process that is stuck.
  private func feedWatchdog() {
    guard let period = manager.watchdog else { return }
    workers.ping { [unowned self] in
      manager.notify("WATCHDOG=1")
      watchdog.arm(after: period / 3)
    }
  }

  /// Finishes the queries in flight, saves what is kept, and ends the process.
  private func stop() {
    guard !controller.isStopping else { return }
    controller.stop()
    ports = nil
    manager.notify("STOPPING=1")
    Log.info("stopping")
    let snapshot = cacheFile?.draft()
    var drained = 0
    let deadline = Timer(on: loop) { [self] in
      snapshot?.commit()
      admin = nil
      controller.close()
      ServerProcess.end(status: 0)
    }
    deadline.arm(after: Self.loopDrainTimeout)
    let gather = LoopHandle<() -> Void>(
      { [count = workers.handles.count] in
        drained += 1
        if drained == count { deadline.arm(after: .zero) }
      }, on: loop)
    for handle in workers.handles {
      handle.post { worker in
        worker.drain(within: Self.queryDrainTimeout) {
          snapshot?.take(from: worker.resolver)
          gather.post { $0() }
        }
      }
    }
  }
}
