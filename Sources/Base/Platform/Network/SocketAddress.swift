import Glibc
import Primitives

/// Room for a `sockaddr_in` or a `sockaddr_in6`.
struct SocketAddress {
  var storage = sockaddr_in6()

  static var capacity: socklen_t { socklen_t(MemoryLayout<sockaddr_in6>.size) }

  init() {}

  @inline(always)
  init(_ peer: Peer) {
    storage.sin6_port = peer.port.bigEndian
    if peer.address.isVersion4 {
      storage.sin6_family = sa_family_t(AF_INET)
      // `sin_addr` lies where `sin6_flowinfo` does.
      storage.sin6_flowinfo = peer.address.version4Bits.bigEndian
    } else {
      storage.sin6_family = sa_family_t(AF_INET6)
      storage.sin6_addr = in6_addr(peer.address)
      storage.sin6_scope_id = peer.scope
    }
  }

  /// Finds the number that the zone's interface has now.
  init(resolving endpoint: Endpoint) throws(SystemError) {
    guard let scope = endpoint.host.scope else { throw .noSuchInterface }
    self.init(Peer(endpoint.address, port: endpoint.port, scope: scope))
  }

  var length: socklen_t {
    storage.sin6_family == AF_INET ? socklen_t(MemoryLayout<sockaddr_in>.size) : Self.capacity
  }

  var peer: Peer {
    let port = UInt16(bigEndian: storage.sin6_port)
    if storage.sin6_family == AF_INET {
      return Peer(IPAddress(version4: UInt32(bigEndian: storage.sin6_flowinfo)), port: port)
    }
    return Peer(IPAddress(storage.sin6_addr), port: port, scope: storage.sin6_scope_id)
  }

  var endpoint: Endpoint {
    Endpoint(ZonedAddress(peer.address, scope: peer.scope), port: peer.port)
  }

  /// Lends the address to a call that reads it.
  func read<Result>(_ call: (UnsafePointer<sockaddr>, socklen_t) -> Result) -> Result {
    withUnsafePointer(to: storage) {
      $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { call($0, length) }
    }
  }

  /// Lends the address to a call that fills it in.
  mutating func fill<Result>(
    _ call: (UnsafeMutablePointer<sockaddr>, UnsafeMutablePointer<socklen_t>) -> Result
  ) -> Result {
    var length = Self.capacity
    return withUnsafeMutablePointer(to: &storage) {
      $0.withMemoryRebound(to: sockaddr.self, capacity: 1) { call($0, &length) }
    }
  }
}

extension in6_addr {
  init(_ address: IPAddress) {
    self = unsafeBitCast((address.high.bigEndian, address.low.bigEndian), to: in6_addr.self)
  }
}

extension IPAddress {
  init(_ address: in6_addr) {
    let (high, low) = unsafeBitCast(address, to: (UInt64, UInt64).self)
    self.init(high: UInt64(bigEndian: high), low: UInt64(bigEndian: low))
  }
}
