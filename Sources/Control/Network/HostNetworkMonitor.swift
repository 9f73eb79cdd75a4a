import Platform
import Primitives
import Settings

/// Keeps the `HostNetwork` up to date while an upstream follows it, and saves the learned domains.
package final class HostNetworkMonitor {
  /// A manager may record a VPN's settings after the kernel's event, and touch no file for it.
  private static let secondLookDelay = Interval.seconds(1)

  var onChange: (HostNetwork) -> Void = { _ in }
  private(set) var current = HostNetwork()

  private let loop: EventLoop
  private let stateFolder: String
  private let writer: StateFileWriter
  private var settings = Settings()
  private var needs = NetworkNeeds([])
  private var bus = BusRecords()
  private var isAskingBus = false
  private var isBusOutOfDate = false
  private var files: FileWatcher?
  private var neighbours: NeighbourWatcher?
  private var pacer = NetworkWatcher.pacer
  private var solicitations = Backoff()
  private lazy var secondLook = Timer(on: loop) { [unowned self] in askBus() }
  private lazy var solicitation = Timer(on: loop) { [unowned self] in solicitGateways() }
  private lazy var gatewayChange = Timer(on: loop) { [unowned self] in
    pacer.record(at: loop.now)
    refresh()
  }

  init(in folder: StateFolder, on loop: EventLoop) {
    self.loop = loop
    stateFolder = folder.path
    writer = StateFileWriter(
      of: "learned domains", at: LearnedDomainsFile.path(in: folder.path), in: folder, loop: loop)
    do { current.history = try LearnedDomainsFile.read(stateFolder: folder.path) } catch {
      Log.warning("a VPN's domains are not known until it next connects: \(error)")
    }
  }

  /// The network for new settings, so that their first query finds the right routes. It blocks for a
  /// moment if they need something that the old ones did not.
  func adopt(_ settings: Settings) -> HostNetwork {
    let previous = needs
    self.settings = settings
    needs = NetworkNeeds(settings.upstreams)
    if needs != previous { startWatching() }
    if needs.records, !previous.records { bus = BusRecords(asking: ()) }
    var next = read()
    if needs.gatewayMACs, !previous.gatewayMACs { next.awaitGateways() }
    commit(next)
    return current
  }

  /// Takes up a change of interface, address or route. What the kernel says applies at once.
  package func followNetwork() {
    guard needs.interfaces else { return }
    solicitations = Backoff()
    refresh()
    guard needs.records else { return }
    askBus()
    secondLook.arm(after: Self.secondLookDelay)
  }

  /// A last attempt at what is unsaved, as the process ends. It blocks.
  func flush() { writer.flush() }

  private func startWatching() {
    do throws(Failure) {
      files = needs.resolvers || needs.records ? try FileWatcher(on: loop) : nil
    } catch { Log.warning("\(error). A new resolver is noticed only with a change of address.") }
    do throws(Failure) {
      neighbours = needs.gatewayMACs ? try NeighbourWatcher(on: loop) : nil
    } catch { Log.warning("\(error). No gateway is recognised by its MAC address.") }
    files?.onChange = { [unowned self] in
      refresh()
      askBus()
    }
    neighbours?.onChange = { [unowned self] in noteNeighbours() }
  }

  private func read() -> HostNetwork {
    guard needs.interfaces else { return HostNetwork() }
    files?.catchUp()
    let folders = InterfaceRecord.folders + NetworkResolvers.folders
    let paths = folders.flatMap { folder in
      [folder] + Files.names(in: folder).map { Files.join(folder, $0) }
    }
    var network = HostNetwork(for: needs, bus: bus)
    // The table's events may still be queued, and a MAC from the last network must not count.
    if neighbours != nil { network.identifyGateways(in: .current) }
    files?.watch(paths + NetworkResolvers.resolvConfPaths)
    return network
  }

  private func refresh() {
    let previous = current
    commit(read())
    if current != previous { onChange(current) }
  }

  private func commit(_ network: HostNetwork) {
    let known = current.history
    current = network
    current.history = known
    current.updateHistory(under: settings)
    solicitGateways()
    guard current.history != known else { return }
    writer.save(
      { [history = current.history, stateFolder] () throws(Failure) in
        try LearnedDomainsFile.write(history, stateFolder: stateFolder)
      }, completion: { _ in })
  }

  private func solicitGateways() {
    let unresolved = neighbours == nil ? [] : current.unresolvedGateways
    guard !unresolved.isEmpty else {
      solicitations = Backoff()
      return solicitation.cancel()
    }
    for gateway in unresolved { NeighbourTable.solicit(gateway) }
    solicitation.arm(after: solicitations.next())
  }

  private func noteNeighbours() {
    guard let table = neighbours?.table else { return }
    var next = current
    next.identifyGateways(in: table)
    if next != current { gatewayChange.arm(noLaterThan: pacer.next(from: loop.now)) }
  }

  /// One question is under way at a time, on a thread of its own.
  private func askBus() {
    isBusOutOfDate = needs.records
    guard isBusOutOfDate, !isAskingBus else { return }
    isBusOutOfDate = false
    isAskingBus = true
    loop.offload({ BusRecords(asking: ()) }) { [self] answer in
      isAskingBus = false
      if answer != bus {
        bus = answer
        refresh()
      }
      if isBusOutOfDate { askBus() }
    }
  }
}
