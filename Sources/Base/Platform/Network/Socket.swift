import CPinion
import Glibc
import Primitives

/// A non-blocking socket, closed when released.
package final class Socket: Sendable {
  package enum Kind: Sendable { case stream, datagram }

  package let descriptor: Descriptor
  package var number: Int32 { descriptor.number }

  package init(adopting number: Int32) { descriptor = Descriptor(number) }

  /// With `interface`, the kernel sends its packets through that one or not at all, whatever the
  /// routes say.
  package convenience init(_ kind: Kind, for address: IPAddress, through interface: String? = nil)
    throws(SystemError)
  {
    let type = (kind == .stream ? SOCK_STREAM : SOCK_DGRAM).rawValue
    let flags = SOCK_NONBLOCK.rawValue | SOCK_CLOEXEC.rawValue
    let family = address.isVersion4 ? AF_INET : AF_INET6
    self.init(adopting: try systemCall { socket(family, Int32(type | flags), 0) })
    guard let interface else { return }
    let length = socklen_t(interface.utf8.count)
    try systemCall { setsockopt(number, SOL_SOCKET, SO_BINDTODEVICE, interface, length) }
  }

  /// Binds, and for a stream listens. With `isShared`, several sockets split one port's traffic. With
  /// `mayBeAbsent`, the host need not have the address yet, though it must have a zone's interface.
  package static func listening(
    _ kind: Kind, on endpoint: Endpoint, isShared: Bool = false, mayBeAbsent: Bool = false
  ) throws(SystemError) -> Socket {
    let socket = try Socket(kind, for: endpoint.address)
    // So that 0.0.0.0 and :: can both be bound.
    if !endpoint.address.isVersion4 { socket.set(IPV6_V6ONLY, at: IPPROTO_IPV6) }
    if kind == .stream { socket.set(SO_REUSEADDR) }
    if isShared { socket.set(SO_REUSEPORT) }
    // IPv6 sockets take this option too.
    if mayBeAbsent { socket.set(IP_FREEBIND, at: IPPROTO_IP) }
    let address = try SocketAddress(resolving: endpoint)
    try systemCall { address.read { bind(socket.number, $0, $1) } }
    if kind == .stream { try systemCall { listen(socket.number, 1024) } }
    return socket
  }

  /// Starts to connect. A stream becomes writable when that ends; `pendingError` says how.
  package static func connecting(
    _ kind: Kind, to endpoint: Endpoint, through interface: String? = nil
  ) throws(SystemError) -> Socket {
    let socket = try Socket(kind, for: endpoint.address, through: interface)
    if kind == .stream { socket.set(TCP_NODELAY, at: IPPROTO_TCP) }
    let status = try SocketAddress(resolving: endpoint).read { connect(socket.number, $0, $1) }
    guard status == 0 || errno == EINPROGRESS else { throw .last }
    return socket
  }

  /// Connects a stream, blocking this thread. For commands, not for an event loop.
  package static func connected(to endpoint: Endpoint, by deadline: Instant) throws(SystemError)
    -> Socket
  {
    let socket = try connecting(.stream, to: endpoint)
    guard socket.wait(for: .writable, until: deadline) else { throw .timedOut }
    if let error = socket.pendingError { throw error }
    return socket
  }

  /// Blocks this thread until the socket is ready. False if the deadline came first.
  package func wait(for interest: Readiness, until deadline: Instant) -> Bool {
    var request = pollfd(fd: number, events: Int16(interest.rawValue), revents: 0)
    return (try? systemCall { poll(&request, 1, (deadline - Clock.now).pollTimeout) }) == 1
  }

  package func accept() throws(SystemError) -> (socket: Socket, peer: Peer) {
    var address = SocketAddress()
    let socket = Socket(adopting: try systemCall { address.fill { pinion_accept(number, $0, $1) } })
    socket.set(TCP_NODELAY, at: IPPROTO_TCP)
    // What a client does not read waits where it is counted, not in megabytes of the kernel's memory.
    socket.set(TCP_NOTSENT_LOWAT, at: IPPROTO_TCP, to: 32 << 10)
    return (socket, address.peer)
  }

  /// Appends up to `limit` bytes. Returns 0 when the peer has finished sending.
  package func receive(into buffer: inout ByteBuffer, limit: Int) throws(SystemError) -> Int {
    try descriptor.read(into: &buffer, limit: limit)
  }

  package func send(_ bytes: Span<UInt8>) throws(SystemError) -> Int {
    try systemCall {
      bytes.withUnsafeBytes { Glibc.send(number, $0.baseAddress, $0.count, Int32(MSG_NOSIGNAL)) }
    }
  }

  /// Whether its descriptor is among the last that the process may open. Those are left for health
  /// checks, commands, files and connections to upstreams, so clients' traffic must not keep one.
  package var isInReserve: Bool { number >= Self.firstReserved }

  /// The same socket under the lowest descriptor that is free.
  package func renumbered() -> Socket? {
    (try? systemCall { fcntl(number, F_DUPFD_CLOEXEC, 0) }).map(Socket.init(adopting:))
  }

  private static let firstReserved =
    ProcessFigures.descriptorLimit - min(ProcessFigures.descriptorLimit / 4, 128)

  package var pendingError: SystemError? {
    let code = option(SO_ERROR)
    return code == 0 ? nil : SystemError(code)
  }

  package var kind: Kind { option(SO_TYPE) == SOCK_STREAM.rawValue ? .stream : .datagram }

  package var localEndpoint: Endpoint? { endpoint(getsockname) }
  package var peerEndpoint: Endpoint? { endpoint(getpeername) }

  /// Has the kernel end a connection whose peer has vanished: one that is idle within a minute, so
  /// that it also stays in a NAT's table, and one with unacknowledged data within ten seconds.
  package func detectDeadPeer() {
    set(SO_KEEPALIVE)
    set(TCP_KEEPIDLE, at: IPPROTO_TCP, to: 45)
    set(TCP_KEEPINTVL, at: IPPROTO_TCP, to: 5)
    set(TCP_KEEPCNT, at: IPPROTO_TCP, to: 3)
    set(TCP_USER_TIMEOUT, at: IPPROTO_TCP, to: 10_000)
  }

  @discardableResult
  func set(_ name: Int32, at level: some BinaryInteger = SOL_SOCKET, to value: Int32 = 1) -> Bool {
    var value = value
    return setsockopt(number, Int32(level), name, &value, 4) == 0
  }

  func option(_ name: Int32) -> Int32 {
    var value: Int32 = 0
    var length: socklen_t = 4
    return getsockopt(number, SOL_SOCKET, name, &value, &length) == 0 ? value : errno
  }

  private func endpoint(
    _ call: (Int32, UnsafeMutablePointer<sockaddr>?, UnsafeMutablePointer<socklen_t>?) -> Int32
  ) -> Endpoint? {
    var address = SocketAddress()
    guard address.fill({ call(number, $0, $1) }) == 0,
      [AF_INET, AF_INET6].contains(Int32(address.storage.sin6_family))
    else { return nil }
    return address.endpoint
  }
}
