import DNSWire
import Platform
import Primitives
import Settings

/// What `when` and `url: network` are decided by. It is empty while no upstream follows the network.
package struct HostNetwork: Equatable, Sendable {
  /// The oldest first.
  package var interfaces: [NetworkInterface] = []
  /// By the index of the interface.
  package var records: [UInt32: InterfaceRecord] = [:]
  /// The resolvers that portal mode would use.
  package var resolvers: [ZonedAddress] = []
  package var history = LearnedDomains()

  package init() {}

  /// The interface and gateway of each family's preferred default route.
  var defaultRoutes: [(interface: NetworkInterface, gateway: NetworkInterface.Gateway)] {
    let all = interfaces.flatMap { interface in
      interface.gateways.map { (interface: interface, gateway: $0) }
    }
    return [true, false].compactMap { isVersion4 in
      all.filter { $0.gateway.address.isVersion4 == isVersion4 }
        .min { $0.gateway.metric < $1.gateway.metric }
    }
  }

  /// The default gateways whose MAC addresses the kernel has yet to find.
  var unresolvedGateways: [Peer] {
    defaultRoutes.filter { $0.gateway.hardwareAddress == nil }.map { route in
      let address = route.gateway.address
      return Peer(address, port: 0, scope: address.needsZone ? route.interface.index : 0)
    }
  }

  mutating func identifyGateways(in table: NeighbourTable) {
    for (place, interface) in interfaces.enumerated() {
      for (number, gateway) in interface.gateways.enumerated() {
        interfaces[place].gateways[number].hardwareAddress = table.hardwareAddress(
          of: gateway.address, on: interface.index)
      }
    }
  }
}

extension HostNetwork {
  /// What can be read at this moment, for a command. It blocks for a moment.
  package init(reading settings: Settings) {
    let needs = NetworkNeeds(settings.upstreams)
    guard needs.interfaces else {
      self.init()
      return
    }
    self.init(for: needs, bus: needs.records ? BusRecords(asking: ()) : BusRecords())
    if needs.gatewayMACs { awaitGateways() }
    history = (try? LearnedDomainsFile.read(stateFolder: settings.stateFolder)) ?? history
  }

  /// Reads the kernel's tables and the network managers' files.
  init(for needs: NetworkNeeds, bus: BusRecords) {
    self.init()
    // If the kernel will not say, no condition holds.
    interfaces = (try? NetworkInterface.all()) ?? []
    if needs.resolvers { resolvers = NetworkResolvers.find() }
    if needs.records { records = InterfaceRecord.all(of: interfaces, bus: bus) }
  }

  /// Has the kernel look for the gateways' MAC addresses, and blocks for 200 ms at most.
  mutating func awaitGateways() {
    identifyGateways(in: .current)
    for gateway in unresolvedGateways { NeighbourTable.solicit(gateway) }
    for _ in 0..<20 where !unresolvedGateways.isEmpty {
      Clock.sleep(.milliseconds(10))
      identifyGateways(in: .current)
    }
  }
}

/// The parts of a `HostNetwork` that some upstream has a use for. No other is read or watched.
struct NetworkNeeds: Equatable {
  let interfaces: Bool
  let gatewayMACs: Bool
  let resolvers: Bool
  let records: Bool

  init(_ upstreams: [UpstreamSettings]) {
    interfaces = upstreams.contains(where: \.followsNetwork)
    gatewayMACs = upstreams.contains {
      if case .hardwareAddress = $0.when?.gateway { true } else { false }
    }
    resolvers = upstreams.contains(where: \.usesNetworkResolver)
    records = upstreams.contains {
      $0.when?.interface != nil && ($0.usesNetworkResolver || $0.learnsDomains)
    }
  }
}
