import Configuration
import HTTP
import Platform
import Primitives
import Settings
import TextTools

/// Calls the API of the running proxy that the settings describe.
struct AdminClient {
  /// A reload may have to compile a large list.
  private static let responseTimeout = Interval.seconds(70)

  let settings: Settings
  private let source: SettingsSource

  init(_ settings: Settings, from source: SettingsSource) {
    self.settings = settings
    self.source = source
  }

  /// A connection to the proxy's socket, if this user can open that.
  func localChannel() throws(Failure) -> AdminChannel? {
    try AdminChannel.local(settings, from: source)
  }

  /// Whether anything accepts connections at the proxy's socket or admin address.
  var isListening: Bool {
    // A proxy that is too busy to answer is still there.
    do { if try localChannel() != nil { return true } } catch { return true }
    return settings.admin.listen.flatMap { try? AdminChannel.connect(to: $0.reachable) } != nil
  }

  /// Values that are nil are left out. What the proxy refuses as bad input is a usage failure.
  func call(_ method: String, _ route: String, _ values: [String: String?] = [:]) throws(Failure)
    -> JSON
  {
    let channel = try AdminChannel(settings, from: source)
    let query = PercentCoding.query(values.map { ($0.key, $0.value) })
    let request = HTTPRequest(
      method: method, target: "/api/v1/" + route + query, headers: channel.headers)
    let response: HTTPResponse
    do throws(Failure) {
      response = try HTTPClient.send(
        request, over: channel.stream, by: Clock.now + Self.responseTimeout)
    } catch { throw error.within("cannot talk to pinion at \(channel.place)") }
    guard let answer = try? JSON(parsing: response.body), answer.members != nil else {
      throw Failure("what answers at \(channel.place) is not pinion's API. Check admin.listen.")
    }
    let reason = answer["error"].string?.fields("\n").map(\.printable).joined(separator: "\n")
    switch response.status {
    case 200: return answer
    case 400, 422: throw .usage(reason ?? "the request was refused")
    case 401:
      throw Failure(
        "pinion at \(channel.place) refused the token in \(settings.adminTokenPath.printable). Run this "
          + "as the user and with the --config that the proxy has; after a change of token, reload it."
      )
    default:
      throw Failure(reason ?? "pinion at \(channel.place) answered with status \(response.status)")
    }
  }
}

extension Invocation {
  func admin() throws(Failure) -> AdminClient {
    AdminClient(try settingsOfRunningProxy(), from: settingsSource)
  }

  /// For a command that only talks to the proxy. The proxy keeps its settings while its file has a
  /// mistake, so then the keys that lead to it are enough.
  func settingsOfRunningProxy() throws(Failure) -> Settings {
    do { return try settings() } catch {
      guard let partial = settingsSource.loadAddresses(),
        AdminClient(partial, from: settingsSource).isListening
      else {
        throw error
      }
      Terminal.printError("warning: \(error)")
      return partial
    }
  }
}
