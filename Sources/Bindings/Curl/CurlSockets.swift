import CCurl
import OpenSSL
import Platform
import Primitives

/// Supplies libcurl with sockets and their TLS policy.
///
/// The first socket is the one that won the race. While a connection is open libcurl may make
/// further ones to the same address through the same interface, but a new first one is the dialer's
/// job. So is every tunnel through a proxy.
final class CurlSockets {
  let peer: Endpoint
  let isTunnel: Bool
  /// libcurl has been refused a socket that only the dialer can open.
  private(set) var isSpent = false

  private let interface: String?
  private let makeHandshake: MakeHandshake
  private var first: Socket?
  private var open: [Int32: RecordBuffer] = [:]

  init?(first: Socket, interface: String?, isTunnel: Bool, makeHandshake: @escaping MakeHandshake) {
    guard let peer = first.peerEndpoint else { return nil }
    self.peer = peer
    self.first = first
    self.interface = interface
    self.isTunnel = isTunnel
    self.makeHandshake = makeHandshake
  }

  /// Sends what libcurl has written.
  func flush() { for output in open.values { output.flush() } }

  func isBlocked(_ number: Int32) -> Bool { open[number]?.isBlocked == true }

  func serve(_ handle: EasyHandle) throws(Failure) {
    let owner = Unmanaged.passUnretained(self).toOpaque()
    let code = pinion_curl_set_socket_callbacks(
      handle.pointer, owner,
      { easy, _, _ in
        guard let request = CurlRequest.owning(easy) else { return CURL_SOCKET_BAD }
        request.lastOpened = request.sockets.lend() ?? CURL_SOCKET_BAD
        return request.lastOpened
      },
      { owner, number, _ in
        let isConnected = CurlSockets.at(owner)?.open[number]?.socket.peerEndpoint != nil
        return isConnected ? CURL_SOCKOPT_ALREADY_CONNECTED : CURL_SOCKOPT_OK
      },
      { owner, number in
        CurlSockets.at(owner)?.open[number] = nil
        return 0
      })
    try handle.check(code)
    if let scope = peer.host.scope, scope != 0 {
      try handle.set(CURLOPT_ADDRESS_SCOPE, number: Int(scope))
    }
    try handle.requireVerifiedTLS { easy, context, _ in
      guard let context = OpaquePointer(context), let request = CurlRequest.owning(easy),
        case let sockets = request.sockets,
        TLSClient.install(
          sockets.makeHandshake(), into: context, output: sockets.open[request.lastOpened])
      else { return CURLE_SSL_CONNECT_ERROR }
      return CURLE_OK
    }
  }

  private static func at(_ pointer: UnsafeMutableRawPointer?) -> CurlSockets? {
    pointer.map { Unmanaged.fromOpaque($0).takeUnretainedValue() }
  }

  private func lend() -> Int32? {
    isSpent = first == nil && (open.isEmpty || isTunnel)
    guard !isSpent,
      let socket = first.take() ?? (try? Socket(.stream, for: peer.address, through: interface))
    else { return nil }
    socket.detectDeadPeer()
    open[socket.number] = RecordBuffer(for: socket)
    return socket.number
  }
}
