import Platform
import Primitives
import Settings

/// The listening sockets: those that systemd passed, and the rest newly bound.
///
/// A socket may be bound to an address that the host does not have yet. A link-local address is the
/// exception: its socket is tied to an interface's number, and is made again when that changes.
struct Ports {
  /// A socket for a loop to listen on.
  struct Listener: Sendable {
    let service: ListenAddress.Service
    let socket: Socket
  }

  private struct Port {
    let address: ListenAddress
    let kind: Socket.Kind
    /// One for each loop, or one that all share, or none while the zone's interface has not come.
    var sockets: [Socket] = []
    /// The number that the zone's interface had when the sockets were bound.
    var scope: UInt32?
  }

  let loopCount: Int
  private var ports: [Port] = []

  init(_ settings: Settings, passed: [Socket]) throws(Failure) {
    loopCount = settings.threads
    var unclaimed = passed
    for address in settings.listenAddresses {
      for kind in address.service == .dns ? [Socket.Kind.datagram, .stream] : [.stream] {
        var port = Port(address: address, kind: kind)
        let index = unclaimed.firstIndex { $0.kind == kind && $0.localEndpoint == address.endpoint }
        if let index {
          port.sockets = [unclaimed.remove(at: index)]
          port.scope = address.endpoint.host.scope
        } else {
          port = try bound(port)
        }
        ports.append(port)
      }
    }
    // The socket unit's author wanted DNS on these too.
    for socket in unclaimed {
      guard let endpoint = socket.localEndpoint else { continue }
      ports.append(
        Port(
          address: ListenAddress(.dns, endpoint), kind: socket.kind, sockets: [socket],
          scope: endpoint.host.scope))
    }
  }

  func listeners(ofLoop index: Int) -> [Listener] {
    ports.filter { $0.address.service != .admin && !$0.sockets.isEmpty }
      .map { Listener(service: $0.address.service, socket: $0.sockets[index % $0.sockets.count]) }
  }

  var admin: [Socket] { ports.filter { $0.address.service == .admin }.flatMap(\.sockets) }

  /// Whether `followInterfaces` may have to bind a port that an ordinary user cannot.
  var needsPrivilegeLater: Bool {
    ports.map(\.address.endpoint).contains { $0.host.zone != nil && $0.port < 1024 }
  }

  /// For the log: `127.0.0.1:53, tls://0.0.0.0:853`.
  var summary: String {
    ports.filter { !$0.sockets.isEmpty || !$0.address.isOptional }.compactMap { port in
      let endpoint = port.address.endpoint
      return switch port.address.service {
      case .dns: port.kind == .datagram ? "\(endpoint)" : nil
      case .dot: "tls://\(endpoint)"
      case .doh: "https://\(endpoint)"
      case .dohPlain: "http://\(endpoint)"
      case .admin: nil
      }
    }.joined(separator: ", ")
  }

  /// Binds again wherever a zone's interface has come or been made anew. True if any socket is new.
  mutating func followInterfaces() -> Bool {
    var hasChanged = false
    for (index, port) in ports.enumerated() {
      let host = port.address.endpoint.host
      guard host.zone != nil, let scope = host.scope, scope != port.scope else { continue }
      do {
        ports[index] = try bound(port)
        hasChanged = true
      } catch { Log.warning("\(error)", limitedBy: "listen \(port.address.endpoint)") }
    }
    return hasChanged
  }

  /// The port with new sockets, or unchanged if it has to wait for its interface or can be spared.
  private func bound(_ port: Port) throws(Failure) -> Port {
    let address = port.address
    let count = address.service == .admin ? 1 : loopCount
    func listen(isShared: Bool) throws(SystemError) -> Socket {
      try .listening(
        port.kind, on: address.endpoint, isShared: isShared, mayBeAbsent: !address.isOptional)
    }
    var result = Port(address: address, kind: port.kind, scope: address.endpoint.host.scope)
    do {
      // Shared sockets would join another pinion's without complaint, so first try it alone.
      if count > 1 { _ = try listen(isShared: false) }
      for _ in 0..<count { result.sockets.append(try listen(isShared: count > 1)) }
      return result
    } catch {
      let lacksVersion6 = error == .familyNotSupported || error == .addressNotAvailable
      if error == .noSuchInterface || (address.isOptional && lacksVersion6) { return port }
      let failure = Self.explain(error, port.kind, on: address.endpoint)
      throw address.service == .admin ? failure.within(address.service.rawValue) : failure
    }
  }

  private static func explain(_ error: SystemError, _ kind: Socket.Kind, on endpoint: Endpoint)
    -> Failure
  {
    let owner = error == .addressInUse ? PortOwner.name(kind, port: endpoint.port) : nil
    let cause =
      switch error {
      case .addressInUse where owner == "systemd-resolve":
        "address in use by systemd-resolved. Listen on 127.0.0.1:53, or set DNSStubListener=no in "
          + "/etc/systemd/resolved.conf."
      case .addressInUse:
        "address in use by \(owner?.printable ?? "another program"). Stop it, or choose another "
          + "address or port."
      case .permissionDenied:
        "permission denied. A port below 1024 needs root or CAP_NET_BIND_SERVICE: use sudo, or a "
          + "port such as 5053."
      case .familyNotSupported: "this host has no IPv6. Remove the address."
      default: "\(error)"
      }
    return Failure("cannot listen on \(endpoint): \(cause)")
  }
}
