import Platform
import Primitives
import Resolution
import Settings

/// Gathers the `Neighbourhood` from the kernel, the lease files and the router, and hands each change
/// to the controller.
package final class NeighbourhoodMonitor {
  /// After a change has been published, the next waits this many times as long as that took. So one
  /// new neighbour is known at once, and a flood of them takes a fifth of the control loop at most.
  private static let restFactor = 4
  private static let shortestRest = Interval.milliseconds(1)
  private static let solicitationInterval = Interval.seconds(5)

  /// Nil until the loops run.
  private unowned var controller: Controller?
  private let loop: EventLoop
  private let neighbours: NeighbourWatcher?
  private let leases: LeaseWatcher
  private var links = try? Links()
  private var isOutOfDate = false
  private var nextPublication = Instant(sinceBoot: .zero)
  private var nextSolicitation = Instant(sinceBoot: .zero)
  private lazy var publication = Timer(on: loop) { [unowned self] in catchUp() }
  private lazy var solicitation = Timer(on: loop) { [unowned self] in solicitDevices() }

  /// Blocks until the lease files have been read.
  init(_ settings: Settings, on loop: EventLoop) {
    self.loop = loop
    leases = LeaseWatcher(settings.leaseFiles, on: loop)
    do { neighbours = try NeighbourWatcher(on: loop) } catch {
      Log.warning("\(error). Devices are not recognised by their MAC addresses.")
      neighbours = nil
    }
    neighbours?.onChange = { [unowned self] in noteChange() }
    leases.onChange = { [unowned self] in noteChange() }
  }

  var leaseWarnings: [String] { leases.files.warnings }

  var current: Neighbourhood {
    // Without the table's events, a query would wait for its MAC address in vain.
    var neighbourhood = Neighbourhood(
      neighbours?.table, links: neighbours == nil ? nil : links, leases: leases.leases)
    neighbourhood.routerNames = controller?.clientNames.names ?? [:]
    if let previous = controller?.state.neighbourhood {
      neighbourhood.rememberDepartures(since: previous)
    }
    return neighbourhood
  }

  func start(for controller: Controller) {
    self.controller = controller
    controller.clientNames.onChange = { [unowned self] in noteChange() }
    controller.clientNames.adopt(controller.configuration.policy)
    solicitDevices()
  }

  /// Takes up new settings. `completion` runs once their lease files have been read.
  func reload(_ settings: Settings, completion: @escaping () -> Void) {
    solicitDevices()
    leases.reload(settings.leaseFiles) { [self] in
      catchUp()
      completion()
    }
  }

  /// Reads the links again, after a change of address or route.
  package func followNetwork() {
    links = (try? Links()) ?? links
    noteChange()
    solicitation.arm(noLaterThan: nextSolicitation)
  }

  /// Publishes what has changed. While no query needs to know devices, nothing else does that, so
  /// call it before asking the controller about one.
  package func catchUp() {
    guard isOutOfDate, let controller else { return }
    isOutOfDate = false
    publication.cancel()
    let started = Clock.now
    let previous = controller.state.neighbourhood
    let next = current
    if next != previous { controller.note(.neighbourhood(next)) }
    let arrivals = next.hardwareAddresses.filter { previous.hardwareAddresses[$0.key] != $0.value }
    controller.clientNames.lookUp(neighbours: arrivals)
    if arrivals.keys.contains(where: { !$0.isVersion4 }) {
      solicitation.arm(noLaterThan: nextSolicitation)
    }
    let ended = Clock.now
    nextPublication = ended + max((ended - started) * Self.restFactor, Self.shortestRest)
  }

  private func noteChange() {
    isOutOfDate = true
    guard controller?.configuration.policy.usesDevices == true else { return }
    publication.arm(noLaterThan: nextPublication)
  }

  /// Looks for the MACs of devices that are configured by address. Only the MAC ties their IPv6
  /// addresses to them, and a device that asks over IPv6 may never use its IPv4 address here.
  private func solicitDevices() {
    guard let controller, controller.configuration.policy.usesDevices else { return }
    let known = current
    for address in controller.state.settings.devices.flatMap(\.match).compactMap(\.address)
    where known.hardwareAddresses[address] == nil && known.isOnLink(address) {
      NeighbourTable.solicit(Peer(address, port: 0))
      nextSolicitation = loop.now + Self.solicitationInterval
    }
  }
}

extension Neighbourhood {
  /// What can be read at this moment, for a command. It has no names from the router.
  package init(reading settings: Settings) {
    let leases = LeaseFiles(settings.leaseFiles).leases(at: Clock.wall)
    self.init(.current, links: try? Links(), leases: leases)
  }

  fileprivate init(_ table: NeighbourTable?, links: Links?, leases: [Lease]) {
    self.init()
    hardwareAddresses = table?.hardwareAddresses ?? [:]
    self.links = links?.networks ?? []
    routed = links?.exceptions ?? []
    ownAddresses = links?.ownAddresses ?? []
    self.leases = leases
  }
}
