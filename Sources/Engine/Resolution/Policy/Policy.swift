import DNSWire
import Filtering
import Forwarding
import Primitives
import Settings

/// Everything that decides what happens to a query. A change makes a new value, which every loop
/// takes in one step.
package struct Policy: Sendable {
  package let settings: Settings
  package let filter: Filter
  package let overrides: Overrides
  package let zone: LocalZone
  let routing: Routing
  let devices: ConfiguredDevices
  /// Whether a client's MAC address or name can change its answers.
  package let identifiesDevices: Bool
  let loopProbe: LoopProbe
  /// What the query log leaves out, or nil while it is off.
  let logging: LogPrivacy?
  let rateLimiter: RateLimiter?
  package let access: AccessControl

  package let network: UInt64
  /// The records in `zone` that nobody configured.
  private let ownRecords: [LocalRecord]
  private let hosts: [LocalRecord]

  /// `onLink` holds the IPv6 prefixes of this host's links, and `network` stands for the network that
  /// it is on. The result shares the tables of `previous` that would come out the same, so that a
  /// pause costs no second copy of them.
  package init(
    _ settings: Settings, filter: Filter = .empty, overrides: Overrides = Overrides(),
    hosts: [LocalRecord] = [],
    onLink: [IPNetwork] = [], hostAddresses: [IPAddress] = [], network: UInt64 = 0,
    portal: Portal? = nil, loopMarker: UInt64 = 0,
    after previous: Policy? = nil
  ) {
    self.settings = settings
    self.filter = filter
    self.overrides = overrides
    self.hosts = hosts
    self.network = network
    let inputs = Routing.Inputs(settings, groups: filter.groups, portal: portal, network: network)
    routing = previous.flatMap { $0.routing.inputs == inputs ? $0.routing : nil } ?? Routing(inputs)
    let probe = LoopProbe(marker: loopMarker)
    loopProbe = probe
    let discovery = Discovery.records(for: settings, hostAddresses: hostAddresses)
    // The root is there whether or not a route has it, so that a portal changes no record.
    let domains = routing.routes.filter { $0.group == nil }.map(\.domain)
    let probed = [Name.root] + domains.filter { !$0.isRoot }
    ownRecords = discovery + probed.compactMap(probe.record(below:))
    if let previous, previous.ownRecords == ownRecords,
      previous.settings.records == settings.records, previous.hosts == hosts,
      previous.settings.localDomain == settings.localDomain
    {
      zone = previous.zone
    } else {
      zone = LocalZone((settings.records + hosts).qualified(by: settings.localDomain) + ownRecords)
    }
    devices =
      previous.flatMap { $0.devices.all == settings.devices ? $0.devices : nil }
      ?? ConfiguredDevices(settings.devices)
    access = AccessControl(settings, devices: devices, onLink: onLink)
    identifiesDevices = filter.needsLookUp || overrides.needsLookUp
    logging = LogPrivacy(settings.queryLog)
    rateLimiter = RateLimiter(rate: settings.limits.clientRate)
  }

  package var routes: [Route] { routing.routes }

  /// Whether an answer, the rate limit or the query log depends on which device a client is.
  package var usesDevices: Bool {
    identifiesDevices || rateLimiter != nil || logging?.hidesClients == false
  }

  /// Whether a rule or the query log has a use for the names that clients have given themselves.
  package var usesClientNames: Bool { filter.namesClients || logging?.hidesClients == false }
}

/// What a decision needs to know about the world. It is asked only when a rule depends on it.
package protocol HostState: AnyObject {
  var wallTime: Timestamp { get }
  /// Since Monday 00:00, in local time.
  var timeOfWeek: Interval { get }
  /// Has the kernel look for a neighbour's MAC address. It arrives in a new `DeviceDirectory`.
  func solicit(_ neighbour: Peer)
}
