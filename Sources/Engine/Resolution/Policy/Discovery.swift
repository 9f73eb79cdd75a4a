import DNSWire
import Primitives
import Settings

/// The records with which clients find this proxy's encrypted listeners (RFC 9462 and RFC 9461).
enum Discovery {
  /// More addresses of each family would not leave room in a reply of 512 bytes.
  private static let hintLimit = 3

  /// A listener on a wildcard address is announced at the addresses that `records` give its name,
  /// since behind a container's bridge only the user knows those, or else at the host's.
  static func records(for settings: Settings, hostAddresses: [IPAddress]) -> [LocalRecord] {
    guard let listeners = settings.encrypted, listeners.speaksTLS, let name = Name(listeners.name)
    else { return [] }
    let owner = CompactName(name)
    let recorded = settings.records.filter { $0.owner == owner && !$0.isWildcard }
      .compactMap(\.data.address)
    let own = recorded.isEmpty ? hostAddresses : recorded
    let services =
      services(at: listeners.doh, own: own, protocols: ["h2"], path: "/dns-query{?dns}")
      + services(at: listeners.dot, own: own, protocols: ["dot"], path: nil)
    // A client that knows only the address asks the first name, one that knows the name the second.
    return [Name("_dns.resolver.arpa"), Name("_dns.\(name)")].compactMap { $0 }.flatMap { owner in
      services.enumerated().map { index, parameters in
        let bytes = UInt16(index + 1).bytes + Array(name.span) + parameters
        return LocalRecord(owner, RecordData(type: .svcb, bytes: bytes), ttl: 300)
      }
    }
  }

  /// The parameters of one service for each port, in the order of their keys.
  private static func services(
    at listeners: [Endpoint], own: [IPAddress], protocols: [String], path: String?
  )
    -> [[UInt8]]
  {
    Set(listeners.map(\.port)).sorted().map { port in
      let hints = Self.hints(for: listeners.filter { $0.port == port }.map(\.address), own: own)
      let values: [(key: Int, value: [UInt8])] = [
        (1, protocols.flatMap { [UInt8($0.utf8.count)] + $0.utf8 }),
        (3, port.bytes),
        (4, hints.filter(\.isVersion4).prefix(hintLimit).flatMap(\.bytes)),
        (6, hints.filter { !$0.isVersion4 }.prefix(hintLimit).flatMap(\.bytes)),
        (7, Array((path ?? "").utf8)),
      ]
      return values.filter { !$0.value.isEmpty }
        .flatMap { UInt16($0.key).bytes + UInt16($0.value.count).bytes + $0.value }
    }
  }

  /// The addresses that reach listeners. A hint cannot carry a zone, and loopback would lead a client
  /// on another host to itself, so it is given only where there is nothing else.
  private static func hints(for bound: [IPAddress], own: [IPAddress]) -> [IPAddress] {
    let reaching = bound.flatMap { address in
      address.isUnspecified ? own.filter { $0.isVersion4 == address.isVersion4 } : [address]
    }
    let remote = reaching.filter { !$0.isLoopback && !$0.needsZone }
    guard remote.isEmpty else { return remote }
    return bound.map { Endpoint($0, port: 0).reachable.address }.filter(\.isLoopback)
  }

}

extension Reply {
  /// Repeats the hints of a discovery answer as A and AAAA records of the resolver's name. RFC 9462 §4
  /// asks for them, because a client may have no other way to look that name up.
  mutating func addDiscoveryAddresses(for question: Question) {
    guard question.type == .svcb, question.name.description.lowercased().hasPrefix("_dns.") else {
      return
    }
    addAddressesOfServices()
  }
}
