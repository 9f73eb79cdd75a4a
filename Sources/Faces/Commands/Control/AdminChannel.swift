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
  let stream: any ByteStream
  let headers: HTTPHeaders

  init(_ settings: Settings, from source: SettingsSource) throws(Failure) {
    if let local = try Self.local(settings, from: source) {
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

  /// Nil if this user cannot open the socket, or it is not that of the proxy which the settings mean:
  /// an admin address may be a tunnel to another, and a misspelt `state_dir` gives the default one.
  static func local(_ settings: Settings, from source: SettingsSource) throws(Failure)
    -> AdminChannel?
  {
    func open() -> AdminChannel? {
      (try? Socket.connected(to: settings.adminSocketPath)).map {
        AdminChannel(
          place: settings.adminSocketPath.printable, stream: TCPStream($0),
          headers: ["host": "localhost"])
      }
    }
    guard let first = open() else { return nil }
    let request = HTTPRequest(method: "GET", target: "/instance", headers: first.headers)
    let instance: JSON
    do throws(Failure) {
      let response = try HTTPClient.send(
        request, over: first.stream, by: Clock.now + connectTimeout)
      instance = try JSON(parsing: response.body)
    } catch { throw error.within("cannot talk to pinion at \(first.place)") }
    let address = settings.admin.listen?.reachable.description
    let isSameAddress = instance["admin"].string == address
    let isSameFile = instance["config"].string == source.resolvedPath
    let namesAnother = source.overridesAdminAddress && address != nil && !isSameAddress
    let isMeant =
      isSameFile ? !namesAnother : isSameAddress && address != nil
    return isMeant ? open() : nil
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
          + "Check that it is running and can write to that folder, and run this as root or as its user."
      )
    }

    let socket = try connect(to: address)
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
    let paths =
      [settings.admin.tokenFile].compactMap { $0 }
      + (isPublicPlace ? [] : [settings.stateFolder, settings.adminTokenPath])
    let owners = paths.map {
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
