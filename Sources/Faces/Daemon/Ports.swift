import Platform
import Primitives
import Settings

/// The listening sockets: those that systemd passed, and the rest newly bound.
struct Ports {
  /// What one loop listens on.
  struct Share: Sendable {
    var udp: [Socket] = []
    var tcp: [Socket] = []
    var dot: [Socket] = []
    var doh: [Socket] = []
  }

  private(set) var shares: [Share]
  private(set) var admin: Socket?
  private var passed: [Socket]

  init(_ settings: Settings, passed: [Socket]) throws(Failure) {
    shares = Array(repeating: Share(), count: settings.threads)
    self.passed = passed
    for endpoint in settings.listen {
      // A host without IPv6 still gets the IPv4 half of a pair that was meant to cover both.
      let isOptional =
        !endpoint.address.isVersion4 && settings.listen.contains(where: \.address.isVersion4)
        && (settings.listen == Settings.defaultListen || endpoint.address.isUnspecified)
      try open(.datagram, on: endpoint, as: \.udp, isOptional: isOptional)
      try open(.stream, on: endpoint, as: \.tcp, isOptional: isOptional)
    }
    for endpoint in settings.encrypted?.dot ?? [] { try open(.stream, on: endpoint, as: \.dot) }
    for endpoint in settings.encrypted?.doh ?? [] { try open(.stream, on: endpoint, as: \.doh) }
    if let endpoint = settings.admin.listen {
      admin = takePassed(.stream, on: endpoint)
      do { if admin == nil { admin = try .listening(.stream, on: endpoint) } } catch {
        throw Self.explain(error, .stream, on: endpoint).within("admin.listen")
      }
    }
    // The socket unit's author wanted DNS on these too.
    for socket in self.passed where socket.localEndpoint != nil {
      share(socket, as: socket.kind == .stream ? \.tcp : \.udp)
    }
  }

  /// For the log: `127.0.0.1:53, tls://0.0.0.0:853`.
  var summary: String {
    let share = shares[0]
    return [("", share.udp), ("tls://", share.dot), ("https://", share.doh)]
      .flatMap { scheme, sockets in sockets.compactMap(\.localEndpoint).map { "\(scheme)\($0)" } }
      .joined(separator: ", ")
  }

  private mutating func open(
    _ kind: Socket.Kind, on endpoint: Endpoint, as use: WritableKeyPath<Share, [Socket]>,
    isOptional: Bool = false
  ) throws(Failure) {
    if let socket = takePassed(kind, on: endpoint) { return share(socket, as: use) }
    do {
      // Shared sockets would join another pinion's without complaint, so first try it alone.
      if shares.count > 1 { _ = try Socket.listening(kind, on: endpoint) }
      for index in shares.indices {
        let socket = try Socket.listening(kind, on: endpoint, isShared: shares.count > 1)
        shares[index][keyPath: use].append(socket)
      }
    } catch {
      if isOptional, error == .familyNotSupported || error == .addressNotAvailable { return }
      throw Self.explain(error, kind, on: endpoint)
    }
  }

  private mutating func share(_ socket: Socket, as use: WritableKeyPath<Share, [Socket]>) {
    for index in shares.indices { shares[index][keyPath: use].append(socket) }
  }

  private mutating func takePassed(_ kind: Socket.Kind, on endpoint: Endpoint) -> Socket? {
    passed.firstIndex { $0.kind == kind && $0.localEndpoint == endpoint }
      .map { passed.remove(at: $0) }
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
      case .addressNotAvailable:
        "this host has no such address. Choose one that it has, or 0.0.0.0 for all."
      case .familyNotSupported: "this host has no IPv6. Remove the address."
      default: "\(error)"
      }
    return Failure("cannot listen on \(endpoint): \(cause)")
  }
}
