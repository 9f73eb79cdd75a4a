import Control
import HTTP
import OpenSSL
import Platform
import Primitives
import Settings
import Trust

/// One connection to the running proxy's API, with what a request on it must carry.
///
/// The socket in the state folder comes first, and needs no token. Anyone may take the admin port
/// while pinion is down, so the token goes there only once the listener has proved who it is.
struct AdminChannel {
  private static let connectTimeout = Interval.seconds(3)

  /// Where it leads, for messages.
  let place: String
  let stream: any ByteStream
  let headers: HTTPHeaders

  init(_ settings: Settings) throws(Failure) {
    if let local = Self.local(settings) {
      self = local
    } else {
      self = try Self.overNetwork(settings)
    }
  }

  private init(place: String, stream: any ByteStream, headers: HTTPHeaders) {
    self.place = place
    self.stream = stream
    self.headers = headers
  }

  /// Nil if this user cannot reach the socket, or the settings are about another host.
  static func local(_ settings: Settings) -> AdminChannel? {
    guard settings.admin.listen.map(isOnThisHost) ?? true,
      let socket = try? Socket.connected(to: settings.adminSocketPath)
    else { return nil }
    return AdminChannel(
      place: settings.adminSocketPath.printable, stream: TCPStream(socket),
      headers: ["host": "localhost"])
  }

  static func connect(to address: Endpoint) throws(Failure) -> Socket {
    do { return try Socket.connected(to: address, by: Clock.now + connectTimeout) } catch {
      throw Failure(
        "cannot reach pinion at its admin address \(address): \(error). Check that it is running, "
          + "or name its file with --config.")
    }
  }

  private static func overNetwork(_ settings: Settings) throws(Failure) -> AdminChannel {
    guard let address = settings.admin.listen?.reachable else {
      throw Failure(
        "cannot reach pinion at \(settings.adminSocketPath.printable), and admin.listen is off. "
          + "Check that it is running, and run this with sudo or as the user that runs pinion.")
    }
    let listeners = PortOwner.users(listeningOn: address.port)
    let socket = try connect(to: address)
    let token = try token(settings)
    let stream: any ByteStream
    if let certificate = settings.admin.tls?.certificate {
      stream = try verifiedStream(over: socket, to: address, certificate: certificate)
    } else {
      // Asking before and after catches a listener that has taken the connection and gone.
      let trusted = trustedUsers(settings)
      let owners = [listeners, PortOwner.users(listeningOn: address.port)]
      guard isOnThisHost(address), owners.allSatisfy({ !$0.isEmpty && $0.isSubset(of: trusted) })
      else {
        throw Failure(
          "what listens at \(address) is not a process of pinion's user on this host, so it does "
            + "not get the token. Check that pinion is running, or set admin.tls to reach another host."
        )
      }
      stream = TCPStream(socket)
    }
    return AdminChannel(
      place: "\(address)", stream: stream,
      headers: ["host": "\(address)", "authorization": "Bearer \(token)"])
  }

  private static func isOnThisHost(_ address: Endpoint) -> Bool {
    var anyPort = address
    anyPort.port = 0
    return (try? Socket.listening(.datagram, on: anyPort)) != nil
  }

  /// Those who can read the token anyway.
  private static func trustedUsers(_ settings: Settings) -> Set<UserID> {
    let owners = [settings.adminTokenPath, settings.stateFolder].map {
      Files.status(of: $0)?.owner.user
    }
    let account = settings.user.flatMap { try? Account(named: $0) }
    return Set(([0, Environment.user, account?.user] + owners).compactMap { $0 })
  }

  private static func token(_ settings: Settings) throws(Failure) -> String {
    do { return try AdminToken.read(settings.adminTokenPath) } catch {
      throw Failure(
        "cannot get the API's token: \(error). Run this with sudo, or as the user that runs pinion."
      )
    }
  }

  /// The listener must show the certificate that the settings give it, or one from the same file's CA.
  private static func verifiedStream(over socket: Socket, to address: Endpoint, certificate: String)
    throws(Failure) -> any ByteStream
  {
    let name = try Certificate.load(certificate).first?.hostNames.first
    let host =
      name.map { $0.hasPrefix("*") ? "pinion" + $0.dropFirst() : $0 } ?? "\(address.address)"
    var policy = TrustPolicy()
    policy.caFile = certificate
    policy.ocsp = .off
    return try Verifier(TrustContext(host: host, policy: policy))
      .stream(over: socket, protocols: ["http/1.1"])
  }
}
