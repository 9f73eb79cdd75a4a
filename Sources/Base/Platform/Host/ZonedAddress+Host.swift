import CPinion
import Glibc
import Primitives

// What this host's interfaces make of an address, at the moment of asking.
extension ZonedAddress {
  init(_ address: IPAddress, scope: UInt32) {
    guard scope != 0 else {
      self.init(address)
      return
    }
    var name = [CChar](repeating: 0, count: Int(IF_NAMESIZE))
    let zone = name.withUnsafeMutableBufferPointer {
      if_indextoname(scope, $0.baseAddress).map { String(cString: $0) }
    }
    self.init(address, zone: zone ?? "\(scope)")
  }

  /// The number of the zone's interface: 0 without a zone, and nil while there is no such interface.
  package var scope: UInt32? {
    guard let zone else { return 0 }
    let index = if_nametoindex(zone)
    return index == 0 ? UInt32(zone) : index
  }

  /// Whether it is one of this host's addresses, which are the only ones that can be bound.
  package var isOnThisHost: Bool {
    do {
      _ = try Socket.listening(.datagram, on: Endpoint(self, port: 0))
      return true
    } catch {
      // A lack of descriptors or memory is no sign that the address has gone.
      return ![EADDRNOTAVAIL, ENODEV, EAFNOSUPPORT, EINVAL].contains(error.code)
    }
  }
}

extension [Endpoint] {
  /// Where a command may reach listeners that are bound here. An address that this host lacks may be
  /// another host's, as a floating one is, so it counts only if there is no other.
  package var reachable: [Endpoint] {
    let all = map(\.reachable)
    let present = all.filter(\.host.isOnThisHost)
    return present.isEmpty ? all : present
  }
}
