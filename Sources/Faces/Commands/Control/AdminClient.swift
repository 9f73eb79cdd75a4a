import Control
import HTTP
import OpenSSL
import Platform
import Primitives
import Settings
import TextTools
import Trust

/// Calls the running proxy's API, at the address and with the token that the settings name.
struct AdminClient {
  private static let connectTimeout = Interval.seconds(3)
  /// A reload may have to compile a large list.
  private static let responseTimeout = Interval.seconds(70)

  private let settings: Settings

  init(_ settings: Settings) { self.settings = settings }

  /// Whether anything accepts connections at the admin address.
  var isListening: Bool { (try? connect()) != nil }

  /// Values that are nil are left out. What the proxy refuses as bad input is a usage failure.
  func call(_ method: String, _ route: String, _ values: [String: String?] = [:]) throws(Failure)
    -> JSON
  {
    let (socket, address) = try connect()
    let headers: HTTPHeaders = ["host": "\(address)", "authorization": "Bearer \(try token())"]
    let query = PercentCoding.query(values.map { ($0.key, $0.value) })
    let request = HTTPRequest(method: method, target: "/api/v1/" + route + query, headers: headers)
    let response: HTTPResponse
    do throws(Failure) {
      response = try HTTPClient.send(
        request, over: stream(over: socket, to: address), by: Clock.now + Self.responseTimeout)
    } catch { throw error.within("cannot talk to pinion at \(address)") }
    guard let answer = try? JSON(parsing: response.body), answer.members != nil else {
      throw Failure("what answers at \(address) is not pinion's API. Check admin.listen.")
    }
    let reason = answer["error"].string?.fields("\n").map(\.printable).joined(separator: "\n")
    switch response.status {
    case 200: return answer
    case 400, 422: throw .usage(reason ?? "the request was refused")
    case 401:
      throw Failure(
        "pinion at \(address) refused the token in \(settings.adminTokenPath.printable). Run this "
          + "as the user and with the --config that the proxy has; after a change of token, reload it."
      )
    default: throw Failure(reason ?? "pinion at \(address) answered with status \(response.status)")
    }
  }

  private func connect() throws(Failure) -> (Socket, Endpoint) {
    guard let address = settings.admin.listen?.reachable else {
      throw Failure("this command needs the admin listener, which is off. Set admin.listen.")
    }
    do {
      return (try Socket.connected(to: address, by: Clock.now + Self.connectTimeout), address)
    } catch {
      throw Failure(
        "cannot reach pinion at its admin address \(address): \(error). Check that it is running, "
          + "or name its file with --config.")
    }
  }

  private func token() throws(Failure) -> String {
    do { return try AdminToken.read(settings.adminTokenPath) } catch {
      throw Failure(
        "cannot get the API's token: \(error). Run this with sudo, or as the user that runs pinion."
      )
    }
  }

  /// The listener must show the certificate that the settings give it, or one from the same file's CA.
  private func stream(over socket: Socket, to address: Endpoint) throws(Failure) -> any ByteStream {
    guard let path = settings.admin.tls?.certificate else { return TCPStream(socket) }
    let name = try Certificate.load(path).first?.hostNames.first
    let host =
      name.map { $0.hasPrefix("*") ? "pinion" + $0.dropFirst() : $0 } ?? "\(address.address)"
    var policy = TrustPolicy()
    policy.caFile = path
    policy.ocsp = .off
    return try Verifier(TrustContext(host: host, policy: policy))
      .stream(over: socket, protocols: ["http/1.1"])
  }
}

extension Invocation {
  func admin() throws(Failure) -> AdminClient { AdminClient(try settings()) }
}
