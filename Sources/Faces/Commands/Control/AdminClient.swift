import Configuration
import HTTP
import Platform
import Primitives
import Settings
import TextTools

/// Calls the API of the running proxy that the settings describe.
final class AdminClient {
  /// A reload may have to compile a large list.
  private static let responseTimeout = Interval.seconds(70)

  let settings: Settings
  private let source: SettingsSource
  /// Whether the socket in the state folder has shown that it is the right proxy's.
  private var isLocalProxyKnown = false

  init(_ settings: Settings, from source: SettingsSource) {
    self.settings = settings
    self.source = source
  }

  /// A connection to the proxy's socket, if this user can open that and it is the right proxy's.
  func localChannel() throws(Failure) -> AdminChannel? {
    let channel = AdminChannel.local(settings)
    if isLocalProxyKnown, let channel { return channel }
    isLocalProxyKnown = try channel?.leadsToProxy(of: settings, from: source) == true
    return isLocalProxyKnown ? AdminChannel.local(settings) : nil
  }

  private func channel() throws(Failure) -> AdminChannel {
    if let local = try localChannel() { return local }
    return try .authorized(settings)
  }

  /// Whether anything accepts connections at the proxy's socket or admin address.
  var isListening: Bool {
    // A proxy that is too busy to answer is still there.
    do { if try localChannel() != nil { return true } } catch { return true }
    return (try? AdminChannel.anonymous(settings)) != nil
  }

  /// Values that are nil are left out. What the proxy refuses as bad input is a usage failure.
  func call(
    _ method: String, _ route: String, _ values: [String: String?] = [:], body: [UInt8] = []
  ) throws(Failure) -> JSON {
    let channel = try channel()
    let query = PercentCoding.query(values.map { ($0.key, $0.value) })
    let response = try channel.send(
      method, "/api/v1/" + route + query, body: body, within: Self.responseTimeout)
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
  /// For a command that only talks to the proxy. The proxy keeps its settings while its file has a
  /// mistake, so then the keys that lead to it are enough.
  func admin() throws(Failure) -> AdminClient {
    let source = settingsSource
    do { return AdminClient(try settings(), from: source) } catch {
      let client = source.loadAddresses().map { AdminClient($0, from: source) }
      guard let client, client.isListening else { throw error }
      Terminal.printError("warning: \(error)")
      return client
    }
  }

  func settingsOfRunningProxy() throws(Failure) -> Settings { try admin().settings }
}
