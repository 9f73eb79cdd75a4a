import Configuration
import Control
import HTTP
import OpenSSL
import Platform
import Primitives
import Settings
import TextTools
import Trust

/// One connection to the running proxy's API, with what a request on it must carry.
///
/// The socket in the state folder comes first, and needs no token. Anyone may take the admin port
/// while pinion is down, so the token goes there only once the listener has proved who it is.
struct AdminChannel {
  private static let connectTimeout = Interval.seconds(3)

  /// Where it leads, for messages.
  let place: String
  fileprivate let stream: any ByteStream
  fileprivate let headers: HTTPHeaders

  /// A connection to the socket in the state folder, if this user can open that.
  static func local(_ settings: Settings) -> AdminChannel? {
    (try? Socket.connected(to: settings.adminSocketPath)).map {
      AdminChannel(
        place: settings.adminSocketPath.printable, stream: TCPStream($0),
        headers: ["host": "localhost"])
    }
  }

  /// A connection to the admin listener in clear text, for the paths that need no token.
  static func anonymous(_ settings: Settings) throws(Failure) -> AdminChannel {
    let (socket, address) = try connect(settings)
    return AdminChannel(
      place: "\(address)", stream: TCPStream(socket), headers: ["host": "\(address)"])
  }

  /// Whether this leads to the proxy that the settings mean: an admin address may be a tunnel to
  /// another, and a misspelt `state_dir` gives the default one. Asking uses the connection up.
  func leadsToProxy(of settings: Settings, from source: SettingsSource) throws(Failure) -> Bool {
    let response = try send("GET", "/instance", within: Self.connectTimeout)
    let instance: JSON
    do { instance = try JSON(parsing: response.body) } catch {
      throw error.within("cannot talk to pinion at \(place)")
    }
    // An older proxy gives only "admin".
    let theirs = (instance["addresses"].elements + [instance["admin"]]).compactMap(\.string)
    let ours = settings.admin.listen.map(\.reachable.description)
    if ours.contains(where: theirs.contains) { return true }
    let namesAnother = source.overridesAdminAddress && !ours.isEmpty
    return instance["config"].string == source.resolvedPath && !namesAnother
  }

  /// Makes the connection's one request.
  func send(_ method: String, _ target: String, body: [UInt8] = [], within timeout: Interval)
    throws(Failure)
    -> HTTPResponse
  {
    let request = HTTPRequest(method: method, target: target, headers: headers, body: body)
    do { return try HTTPClient.send(request, over: stream, by: Clock.now + timeout) } catch {
      throw error.within("cannot talk to pinion at \(place)")
    }
  }

  /// Connects to the first admin address that accepts.
  private static func connect(_ settings: Settings) throws(Failure) -> (Socket, Endpoint) {
    var causes: [String] = []
    for address in settings.admin.listen.reachable {
      do {
        return (try Socket.connected(to: address, by: Clock.now + connectTimeout), address)
      } catch { causes.append("\(address): \(error)") }
    }
    guard !causes.isEmpty else {
      throw Failure(
        "cannot reach pinion at \(settings.adminSocketPath.printable), and admin.listen is off. "
          + "Check that it is running and can write to that folder, and run this as root or as its user."
      )
    }
    throw Failure(
      "cannot reach pinion at its admin address \(causes.joined(separator: "; ")). Check that it is "
        + "running, or name its file with --config.")
  }

  /// A connection to the admin listener, with the token.
  static func authorized(_ settings: Settings) throws(Failure) -> AdminChannel {
    let (socket, address) = try connect(settings)
    let token = try token(settings)
    let stream: any ByteStream
    if let certificate = settings.admin.tls?.certificate {
      stream = try verifiedStream(over: socket, to: address, certificate: certificate)
    } else {
      let user = PortOwner.user(accepting: socket, by: Clock.now + connectTimeout)
      guard let user, trustedUsers(settings).contains(user) else {
        throw Failure(
          "what listens at \(address) is not a process of pinion's user on this host, so it does "
            + "not get the token. Check that pinion is running, or set admin.certificate to reach another host."
        )
      }
      stream = TCPStream(socket)
    }
    return AdminChannel(
      place: "\(address)", stream: stream,
      headers: ["host": "\(address)", "authorization": "Bearer \(token)"])
  }

  /// Root, this user and whoever may be pinion's. A state folder in a place such as /tmp may be anyone's.
  private static func trustedUsers(_ settings: Settings) -> Set<UserID> {
    let parent = Files.status(of: Files.folder(of: settings.stateFolder))
    let isPublicPlace = (parent?.permissions ?? 0) & 0o002 != 0
    let isTokenSafe = settings.admin.tokenFile != nil || !isPublicPlace
    let paths = [
      isPublicPlace ? nil : settings.stateFolder, isTokenSafe ? settings.adminTokenPath : nil,
    ]
    let owners = paths.map { $0.flatMap { Files.status(of: $0)?.owner.user } }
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
