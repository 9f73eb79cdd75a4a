import DNSWire
import Primitives
import Settings

/// The records with which clients find this proxy's encrypted listeners (RFC 9462 and RFC 9461).
enum Discovery {
  static func records(for listeners: EncryptedSettings) -> [LocalRecord] {
    guard let name = Name(listeners.name) else { return [] }
    let services =
      services(at: listeners.doh, protocols: ["h2"], path: "/dns-query{?dns}")
      + services(at: listeners.dot, protocols: ["dot"], path: nil)
    // A client that knows only the address asks the first name, one that knows the name the second.
    return [Name("_dns.resolver.arpa"), Name("_dns.\(name)")].compactMap { $0 }.flatMap { owner in
      services.enumerated().map { index, parameters in
        let bytes = pair(index + 1) + Array(name.span) + parameters
        return LocalRecord(owner, RecordData(type: .svcb, bytes: bytes), ttl: 300)
      }
    }
  }

  /// The parameters of one service for each port, in the order of their keys.
  private static func services(at listeners: [Endpoint], protocols: [String], path: String?)
    -> [[UInt8]]
  {
    Set(listeners.map(\.port)).sorted().map { port in
      let hints = listeners.filter { $0.port == port && !$0.address.isUnspecified }.map(\.address)
      let values: [(key: Int, value: [UInt8])] = [
        (1, protocols.flatMap { [UInt8($0.utf8.count)] + $0.utf8 }),
        (3, pair(Int(port))),
        (4, hints.filter(\.isVersion4).flatMap(\.bytes)),
        (6, hints.filter { !$0.isVersion4 }.flatMap(\.bytes)),
        (7, Array((path ?? "").utf8)),
      ]
      return values.filter { !$0.value.isEmpty }
        .flatMap { pair($0.key) + pair($0.value.count) + $0.value }
    }
  }

  private static func pair(_ number: Int) -> [UInt8] {
    [UInt8(truncatingIfNeeded: number >> 8), UInt8(truncatingIfNeeded: number)]
  }
}
